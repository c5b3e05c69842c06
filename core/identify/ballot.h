// The evidence with its repeats taken out, so that a hot loop or a recursion votes once.
#pragma once

#include <compare>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/base/architecture.h"
#include "core/identify/evidence.h"

namespace telesym::identify {

struct Site {
  AddressKind kind;
  uint64_t address;
  Role role;

  // The addresses that the last byte of its call may have, likeliest first. For an exact site, its
  // own.
  absl::InlinedVector<uint64_t, 2> Readings(Architecture architecture) const;

  auto operator<=>(const Site&) const = default;
  template <typename H>
  friend H AbslHashValue(H hash, const Site& site) {
    return H::combine(std::move(hash), site.kind, site.address, site.role);
  }
};

// It points into the evidence.
struct Ballot {
  struct Link {
    uint32_t caller;
    uint32_t callee;
  };
  struct Symbol {
    uint32_t site;
    absl::string_view name;
    uint64_t offset;
  };

  // INVALID_ARGUMENT past a limit, or if absolute addresses are mixed with others.
  static absl::StatusOr<Ballot> Of(const Evidence& evidence);

  bool absolute() const { return !sites.empty() && sites[0].kind == AddressKind::kAbsoluteAddress; }
  uint32_t NumberOf(const Frame& frame) const;

  const Evidence* evidence;
  std::vector<Site> sites;  // Sorted.
  std::vector<Link> links;
  std::vector<Symbol> symbols;
  std::vector<const CodeBytes*> code;
};

}  // namespace telesym::identify
