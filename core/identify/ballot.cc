#include "core/identify/ballot.h"

#include <algorithm>
#include <tuple>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_format.h"
#include "core/base/status_macros.h"

namespace telesym::identify {
namespace {

absl::Status CheckLimit(size_t count, size_t limit, absl::string_view what) {
  if (count <= limit) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrFormat("the evidence has more %s than the limit of %d", what, limit));
}

absl::StatusOr<std::vector<Site>> SitesOf(const Evidence& evidence) {
  absl::flat_hash_set<Site> distinct;
  for (const Stack& stack : evidence.stacks) {
    for (const Frame& frame : stack) {
      distinct.insert({frame.kind, frame.address, frame.role});
      RETURN_IF_ERROR(CheckLimit(distinct.size(), kMaxAddresses, "distinct addresses"));
    }
  }
  std::vector<Site> sites(distinct.begin(), distinct.end());
  std::ranges::sort(sites);
  const size_t absolute = std::ranges::count(sites, AddressKind::kAbsoluteAddress, &Site::kind);
  if (absolute != 0 && absolute != sites.size()) {
    return absl::InvalidArgumentError("absolute addresses cannot be mixed with other kinds");
  }
  RETURN_IF_ERROR(CheckLimit(absolute, kMaxAbsoluteAddresses, "distinct absolute addresses"));
  return sites;
}

absl::Status AddCode(Ballot& ballot) {
  absl::flat_hash_set<std::tuple<AddressKind, uint64_t, absl::string_view>> seen;
  size_t size = 0;
  for (const CodeBytes& code : ballot.evidence->code) {
    if ((code.kind == AddressKind::kAbsoluteAddress) != ballot.absolute()) {
      return absl::InvalidArgumentError(
          "code bytes have an absolute address if and only if the frames do");
    }
    if (code.bytes.empty() || !seen.emplace(code.kind, code.address, code.bytes).second) continue;
    size += code.bytes.size();
    RETURN_IF_ERROR(CheckLimit(size, kMaxCodeBytes, "bytes of code"));
    ballot.code.push_back(&code);
  }
  return absl::OkStatus();
}

}  // namespace

absl::InlinedVector<uint64_t, 2> Site::Readings(Architecture architecture) const {
  const uint64_t mask = CodeAddressMask(architecture);
  const uint64_t step = ReturnAddressStep(architecture);
  const uint64_t at = address & mask;
  switch (role) {
    case Role::kExact:
      return {at};
    case Role::kReturnAddress:
      return {at - 1};
    case Role::kSteppedBack:
      if (architecture == Architecture::kArm) return {at + 3, at + 1};
      return {at + step - 1};
    case Role::kProfileCaller:
      if (step == 1) return {at, at - 1};
      return {((address + 1) & ~(step - 1)) - 1};
  }
  return {};
}

uint32_t Ballot::NumberOf(const Frame& frame) const {
  return std::ranges::lower_bound(sites, Site{frame.kind, frame.address, frame.role}) -
         sites.begin();
}

absl::StatusOr<Ballot> Ballot::Of(const Evidence& evidence) {
  Ballot ballot = {&evidence, {}, {}, {}, {}};
  ASSIGN_OR_RETURN(ballot.sites, SitesOf(evidence));
  absl::flat_hash_set<std::pair<uint32_t, uint32_t>> links;
  absl::flat_hash_set<uint32_t> named;
  for (const Stack& stack : evidence.stacks) {
    std::optional<uint32_t> previous;
    for (const Frame& frame : stack) {
      const uint32_t site = ballot.NumberOf(frame);
      if (previous && frame.calls_previous && frame.role != Role::kExact &&
          links.emplace(site, *previous).second) {
        RETURN_IF_ERROR(CheckLimit(links.size(), kMaxLinks, "distinct pairs of frames"));
        ballot.links.push_back({site, *previous});
      }
      if (!frame.symbol.empty() && frame.symbol_offset && named.insert(site).second) {
        ballot.symbols.push_back({site, frame.symbol, *frame.symbol_offset});
      }
      previous = site;
    }
  }
  RETURN_IF_ERROR(AddCode(ballot));
  return ballot;
}

}  // namespace telesym::identify
