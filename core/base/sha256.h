// SHA-256, through OpenSSL.
#pragma once

#include <memory>
#include <string>

#include "core/base/bytes.h"

struct evp_md_ctx_st;

namespace telesym {

class Sha256 {
 public:
  static std::string Of(Bytes bytes) { return Sha256().Add(bytes).Finish(); }

  Sha256();
  Sha256& Add(Bytes bytes);
  // The 32 raw bytes. Call it once.
  std::string Finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

}  // namespace telesym
