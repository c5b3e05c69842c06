#include "core/identify/candidate.h"

#include <tuple>
#include <vector>

namespace telesym::identify {
namespace {

auto FramesAt(const Candidate& candidate, uint64_t address) {
  const Index& index = *candidate.index;
  std::vector<std::tuple<absl::string_view, absl::string_view, uint32_t, uint32_t>> frames;
  index.ForEachFrame(candidate.LocationOf(address), [&](uint32_t function, SourcePosition at) {
    frames.emplace_back(index.LinkageName(function), index.FilePath(at.file()), at.line(),
                        at.column());
  });
  return frames;
}

}  // namespace

Location Candidate::LocationOf(uint64_t address) const {
  const VirtualAddress linked{address};
  Location location;
  index->Lookup({&linked, 1}, {&location, 1});
  return location;
}

std::optional<FunctionPart> Candidate::FunctionAt(uint64_t address) const {
  std::optional<uint32_t> outermost;
  index->ForEachFrame(LocationOf(address),
                      [&](uint32_t function, SourcePosition) { outermost = function; });
  if (!outermost) return std::nullopt;
  const index_format::Function record = index->FunctionAt(*outermost);
  return FunctionPart{*outermost,
                      {record.start, record.start + record.size},
                      (record.marks & index_format::kNearest) != 0};
}

bool Candidate::Takes(AddressKind kind) const {
  if (index->properties().address_base == AddressBase::kStext) return false;
  return kind != AddressKind::kFileOffset || !index->segments().empty();
}

std::optional<uint64_t> Candidate::Translate(uint64_t address, AddressKind kind,
                                             uint64_t bias) const {
  if (kind == AddressKind::kVirtualAddress) return address;
  if (kind == AddressKind::kAbsoluteAddress) return address - bias;
  const auto linked = telesym::Translate(index->segments(), FileOffset{address});
  return linked ? std::optional(static_cast<uint64_t>(*linked)) : std::nullopt;
}

bool SameFrames(const Candidate& a, uint64_t in_a, const Candidate& b, uint64_t in_b) {
  const auto frames = FramesAt(a, in_a);
  return !frames.empty() && frames == FramesAt(b, in_b);
}

}  // namespace telesym::identify
