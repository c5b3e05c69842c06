#include "server/access/caller.h"

#include <algorithm>
#include <array>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace telesym {
namespace {

// In the order of their bits.
constexpr auto kNames =
    std::to_array<absl::string_view>({"symbolize", "contribute", "upload", "download", "admin"});

}  // namespace

absl::StatusOr<Scopes> ParseScopes(absl::string_view text) {
  Scopes scopes = 0;
  for (const absl::string_view word : absl::StrSplit(text, ',')) {
    const auto* name = std::ranges::find(kNames, absl::AsciiStrToLower(word));
    // The word is not quoted: it may be a token that was pasted in the wrong place.
    if (name == kNames.end()) {
      return absl::InvalidArgumentError(absl::StrCat(
          "the scopes must be among ", absl::StrJoin(kNames, ", "), ", with commas and no blanks"));
    }
    scopes |= 1 << (name - kNames.begin());
  }
  return scopes;
}

std::string ScopeNames(Scopes scopes, absl::string_view separator) {
  std::vector<absl::string_view> names;
  for (size_t bit = 0; bit < kNames.size(); ++bit) {
    if ((scopes >> bit & 1) != 0) names.push_back(kNames[bit]);
  }
  return absl::StrJoin(names, separator);
}

absl::StatusOr<std::string> ParseTenant(absl::string_view text) {
  const auto allowed = [](char c) { return absl::ascii_isalnum(c) || c == '-' || c == '_'; };
  if (text.empty() || text.size() > 32 || !std::ranges::all_of(text, allowed)) {
    return absl::InvalidArgumentError("a tenant's name is 1 to 32 ASCII letters, digits, - and _");
  }
  return absl::AsciiStrToLower(text);
}

}  // namespace telesym
