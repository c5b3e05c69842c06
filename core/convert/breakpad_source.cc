#include "core/convert/breakpad_source.h"

#include <algorithm>

#include "core/base/status_macros.h"
#include "core/breakpad/header.h"
#include "core/breakpad/records.h"
#include "core/convert/convert.h"

namespace telesym {
namespace {

class BreakpadSource final : public Source {
 public:
  BreakpadSource(Bytes bytes, breakpad::Header header)
      : bytes_(bytes),
        header_(std::move(header)),
        symbols_size_(std::min(bytes.size(), AsText(bytes).find("\nSTACK "))) {}

  FileFacts Facts() const override {
    FileFacts facts;
    facts.set_format("breakpad");
    facts.add_contents("breakpad");
    if (header_.architecture) {
      facts.set_architecture(std::string(ArchitectureName(*header_.architecture)));
    }
    if (header_.code_id) {
      facts.set_id(header_.code_id->ToString());
    } else if (header_.module_id) {
      facts.add_aliases(header_.module_id->ToString());
    }
    return facts;
  }

  // A minidump's reader asks by the MODULE record's ID, which leads to the file as an alias.
  bool ContentIsAnId() const override { return header_.module_id.has_value(); }

  Richness DebugInfo() const override { return {SymbolSource::kBreakpad, symbols_size_}; }

  Warnings AddDebugInfo(const Siblings& siblings, IndexBuilder& builder) const override {
    const uint64_t load_address = siblings.load_address.value_or(0);
    if (siblings.formats.contains("elf")) {
      const std::vector<uint64_t> starts = breakpad::FunctionStarts(bytes_, header_, load_address);
      const CodeOutline::Misfits misfits = siblings.outline.Judge(starts);
      // A wrong load address moves only the outermost functions out of the code.
      if (misfits.TooManyOf(starts.size()) || (load_address != 0 && misfits.outside != 0)) {
        return {kMisfitWarning};
      }
    } else if (siblings.formats.contains("gsym")) {
      return {"left out: beside a Gsym file it needs the binary, for its load address"};
    } else {
      builder.SetAddressBase(AddressBase::kLoadAddress);
    }
    return breakpad::AddRecords(bytes_, header_, load_address, builder);
  }

  // A Go table or a Gsym segment may describe only a part of the code.
  bool FillsIn(SymbolSource richest) const override {
    return richest != SymbolSource::kDwarf && richest != SymbolSource::kBreakpad;
  }

  Warnings AddSymbols(const Siblings& /*siblings*/, IndexBuilder& builder) const override {
    if (header_.architecture) builder.SetArchitecture(*header_.architecture);
    return {};
  }

 private:
  Bytes bytes_;
  breakpad::Header header_;
  // Without the unwinding rules, which come last and can be most of a file.
  uint64_t symbols_size_;
};

}  // namespace

bool IsBreakpad(Bytes bytes) {
  return breakpad::HasModuleRecord(bytes.first(std::min(bytes.size(), kHeadSize)));
}

absl::StatusOr<std::unique_ptr<Source>> OpenBreakpad(Bytes bytes) {
  ASSIGN_OR_RETURN(breakpad::Header header, breakpad::ReadHeader(bytes));
  return std::make_unique<BreakpadSource>(bytes, std::move(header));
}

}  // namespace telesym
