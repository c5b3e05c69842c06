#include "core/base/sha256.h"

#include <openssl/evp.h>

#include <new>

namespace telesym {

Sha256::Sha256() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  if (!context_ || EVP_DigestInit(context_.get(), EVP_sha256()) != 1) throw std::bad_alloc();
}

Sha256& Sha256::Add(Bytes bytes) {
  EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size());
  return *this;
}

std::string Sha256::Finish() {
  std::string digest(32, '\0');
  EVP_DigestFinal(context_.get(), reinterpret_cast<uint8_t*>(digest.data()), nullptr);
  return digest;
}

}  // namespace telesym
