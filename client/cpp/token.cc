#include "client/cpp/token.h"

#include <algorithm>
#include <fstream>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "core/base/file.h"
#include "core/base/line_decoder.h"
#include "core/base/status_macros.h"

namespace telesym::client {
namespace {

// gRPC refuses a call with over 8 KiB of headers.
constexpr size_t kMaxTokenSize = 4096;
constexpr size_t kMaxFileSize = 4 * kMaxTokenSize;

}  // namespace

absl::StatusOr<std::string> ParseToken(absl::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  if (!std::ranges::all_of(text, absl::ascii_isgraph)) {
    return absl::InvalidArgumentError(
        "the token has a blank, a line break or a character that is not printable ASCII; give it "
        "alone, as `telesymd token` printed it");
  }
  if (text.size() <= kMaxTokenSize) return std::string(text);
  return absl::InvalidArgumentError(absl::StrCat("the token is over ", kMaxTokenSize, " bytes"));
}

absl::StatusOr<std::string> ReadToken(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file && absl::StrContains(path, "tsym_")) {
    return absl::InvalidArgumentError("this takes the path of a file, not the token itself");
  }
  std::string bytes(kMaxFileSize, '\0');
  if (!file || file.read(bytes.data(), bytes.size()).bad()) return ErrnoError(path);
  bytes.resize(file.gcount());
  std::string text;
  DecodeLines(AsBytes(bytes), [&](const TextLine& line) {
    absl::StrAppend(&text, line.text, "\n");
    return true;
  });
  ASSIGN_OR_RETURN(std::string token, About(path, ParseToken(text)));
  if (token.empty()) return absl::InvalidArgumentError(path + ": it has no token");
  return token;
}

}  // namespace telesym::client
