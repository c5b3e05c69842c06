#include "core/pem/pem.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "core/base/file.h"
#include "core/base/line_decoder.h"
#include "core/base/status_macros.h"

namespace telesym {
namespace {

constexpr uint64_t kMaxSize = 4 << 20;

absl::StatusOr<std::string> ReadText(const std::string& path) {
  if (absl::StrContains(path, "-----BEGIN")) {
    return absl::InvalidArgumentError("a TLS option takes the path of a PEM file, not its text");
  }
  ASSIGN_OR_RETURN(const File file, File::Open(path));
  ASSIGN_OR_RETURN(const std::string bytes, About(path, file.Read(0, kMaxSize)));
  // The TLS libraries take neither UTF-16, nor indented lines, nor a blank line inside a block.
  std::string text;
  DecodeLines(AsBytes(bytes), [&](const TextLine& line) {
    const absl::string_view stripped = absl::StripAsciiWhitespace(line.text);
    if (!stripped.empty()) absl::StrAppend(&text, stripped, "\n");
    return true;
  });
  return text;
}

// The first object of its kind in `text`, or null.
template <typename T>
std::unique_ptr<T, void (*)(T*)> Parse(const std::string& text,
                                       T* (*read)(BIO*, T**, pem_password_cb*, void*),
                                       void (*destroy)(T*)) {
  const std::unique_ptr<BIO, int (*)(BIO*)> input(BIO_new_mem_buf(text.data(), text.size()),
                                                  BIO_free);
  // Without a passphrase, OpenSSL would ask the terminal for one.
  std::string passphrase;
  return {read(input.get(), nullptr, nullptr, passphrase.data()), destroy};
}

absl::Status Refuse(const std::string& path, absl::string_view cause) {
  ERR_clear_error();
  return About(path, absl::InvalidArgumentError(cause));
}

}  // namespace

absl::StatusOr<std::string> ReadCertificates(const std::string& path) {
  if (path.empty()) return "";
  ASSIGN_OR_RETURN(std::string text, ReadText(path));
  if (Parse(text, PEM_read_bio_X509, X509_free)) return text;
  return Refuse(path, "it has no certificate in PEM form");
}

absl::StatusOr<std::string> ReadPrivateKey(const std::string& path,
                                           const std::string& certificates) {
  if (path.empty()) return "";
  ASSIGN_OR_RETURN(std::string text, ReadText(path));
  const auto key = Parse(text, PEM_read_bio_PrivateKey, EVP_PKEY_free);
  if (!key) return Refuse(path, "it has no private key in PEM form without a passphrase");
  const auto certificate = Parse(certificates, PEM_read_bio_X509, X509_free);
  if (certificate && X509_check_private_key(certificate.get(), key.get()) == 1) return text;
  return Refuse(path, "it is not the key of the first certificate of the chain");
}

}  // namespace telesym
