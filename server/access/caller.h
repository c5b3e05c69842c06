// Who is calling, and what they may do.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace telesym {

inline constexpr char kDefaultTenant[] = "default";

enum Scope : uint8_t {
  kSymbolizeScope = 1,
  kContributeScope = 2,
  kUploadScope = 4,
  kDownloadScope = 8,
  kAdminScope = 16,
};
// A sum of Scope values.
using Scopes = uint8_t;

struct Caller {
  // Whether it has any of `wanted`. An administrator has them all.
  bool May(Scopes wanted) const { return (scopes & (wanted | kAdminScope)) != 0; }

  std::string tenant = kDefaultTenant;
  Scopes scopes = kAdminScope;
  std::string name = {};  // The token's. It is no secret, and may be empty.
};

// Takes names such as "symbolize,contribute", in any letter case.
absl::StatusOr<Scopes> ParseScopes(absl::string_view text);
std::string ScopeNames(Scopes scopes, absl::string_view separator = ",");

// In lower case. The result is safe in a store's key, a metric's label and a log.
absl::StatusOr<std::string> ParseTenant(absl::string_view text);

}  // namespace telesym
