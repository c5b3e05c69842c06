#include "core/convert/conflict.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "core/base/address.h"

namespace telesym {
namespace {

AddressSet CodeOf(const FileFacts& facts) {
  std::vector<AddressRange> ranges;
  for (const CodeRange& range : facts.code_ranges()) ranges.push_back({range.start(), range.end()});
  return AddressSet(std::move(ranges));
}

bool Covers(const AddressSet& outer, const AddressSet& inner) {
  return std::ranges::all_of(inner.ranges(), [&](AddressRange r) { return outer.Covers(r); });
}

bool RangesAgree(const FileFacts& a, const FileFacts& b) {
  if (a.code_ranges().empty() || b.code_ranges().empty()) return true;
  return CodeOf(a) == CodeOf(b) || (a.coarse_code_ranges() && Covers(CodeOf(a), CodeOf(b))) ||
         (b.coarse_code_ranges() && Covers(CodeOf(b), CodeOf(a)));
}

bool BothSayAndDiffer(const std::string& a, const std::string& b) {
  return !a.empty() && !b.empty() && a != b;
}

}  // namespace

FileFacts CodeFacts(const FileFacts& facts) {
  FileFacts code;
  code.set_id(facts.id());
  code.set_architecture(facts.architecture());
  *code.mutable_code_ranges() = facts.code_ranges();
  code.set_coarse_code_ranges(facts.coarse_code_ranges());
  code.set_code_sha256(facts.code_sha256());
  *code.mutable_code_segments() = facts.code_segments();
  code.set_soname(facts.soname());
  code.set_mapping_id(facts.mapping_id());
  return code;
}

std::optional<std::string> FindConflict(const FileFacts& a, const FileFacts& b) {
  if (BothSayAndDiffer(a.architecture(), b.architecture())) {
    return absl::StrCat("one is for ", a.architecture(), " and the other for ", b.architecture());
  }
  if (!RangesAgree(a, b)) return "their executable ranges differ";
  if (BothSayAndDiffer(a.code_sha256(), b.code_sha256())) return "their code differs";
  return std::nullopt;
}

}  // namespace telesym
