// Turns one FUNC record, with its line and INLINE records, into the index's rows.
#pragma once

#include <optional>
#include <vector>

#include "core/index/builder.h"

namespace telesym::breakpad {

// Files are the builder's numbers, and every range lies within the function's.
struct Function {
  struct SourceLine {
    AddressRange range;
    SourcePosition position;
  };
  struct Call {
    IndexBuilder::NameId callee;
    uint64_t line;
    // The older form of INLINE has no file for the call, but its origin has one for the callee.
    std::optional<uint32_t> file;
    uint32_t callee_file;
  };
  struct InlinedRange {
    AddressRange range;
    uint32_t depth;  // 0 for a call in the function's own code; below kMaxInlineDepth - 1.
    uint32_t call;
  };

  IndexBuilder::NameId name;
  AddressRange range;
  std::vector<SourceLine> lines;
  std::vector<Call> calls;
  std::vector<InlinedRange> inlined;
};

// Returns false if records contradict each other. The addresses where they do get no line.
bool AddFunction(const Function& function, IndexBuilder& builder);

}  // namespace telesym::breakpad
