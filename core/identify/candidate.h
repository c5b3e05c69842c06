// A stored build, as a vote sees it.
#pragma once

#include <optional>
#include <string>

#include "core/identify/code_map.h"
#include "core/identify/evidence.h"
#include "core/index/index.h"

namespace telesym::identify {

// A function's body, or one contiguous part of it.
struct FunctionPart {
  uint32_t number;  // In the index.
  AddressRange range;
  // Its symbol has no size, so the range may take in other functions.
  bool nearest;
};

struct Candidate {
  Architecture architecture() const { return index->properties().architecture; }

  Location LocationOf(uint64_t address) const;
  std::optional<FunctionPart> FunctionAt(uint64_t address) const;

  // Whether it knows what addresses of this kind stand for.
  bool Takes(AddressKind kind) const;
  // The virtual address, if a segment holds it. `bias` is what loading added to an absolute one.
  std::optional<uint64_t> Translate(uint64_t address, AddressKind kind, uint64_t bias) const;

  std::string id;
  const Index* index;
  std::optional<CodeMap> code;
};

// Whether the two give the same functions, files, lines and columns, and give any.
bool SameFrames(const Candidate& a, uint64_t in_a, const Candidate& b, uint64_t in_b);

}  // namespace telesym::identify
