#include "core/convert/gsym_source.h"

#include "core/base/module_id.h"
#include "core/base/status_macros.h"
#include "core/gsym/gsym_file.h"
#include "core/gsym/reader.h"

namespace telesym {
namespace {

class GsymSource final : public Source {
 public:
  explicit GsymSource(const gsym::GsymFile& file)
      : file_(file), starts_(gsym::FunctionStarts(file)) {}

  FileFacts Facts() const override {
    FileFacts facts;
    facts.set_format("gsym");
    facts.add_contents("gsym");
    if (const auto id = ModuleId::FromValue(ModuleId::Kind::kGnu, file_.uuid())) {
      facts.set_id(id->ToString());
    }
    return facts;
  }

  bool ContentIsAnId() const override { return false; }

  // One with only names must not hide a poorer format that has lines.
  Richness DebugInfo() const override {
    return starts_.empty() ? Richness{} : Richness{SymbolSource::kGsym, file_.size()};
  }

  Warnings AddDebugInfo(const Siblings& siblings, IndexBuilder& builder) const override {
    if (siblings.outline.Judge(starts_).TooManyOf(starts_.size())) return {kMisfitWarning};
    return gsym::AddFunctions(file_, !siblings.architecture.empty(), builder);
  }

  // `llvm-gsymutil --segment-size` spreads a build over several files, so each of them is read.
  // Beside DWARF, one would only add guesses about the code that its symbols leave unnamed.
  bool FillsIn(SymbolSource richest) const override { return richest != SymbolSource::kDwarf; }

 private:
  gsym::GsymFile file_;
  std::vector<uint64_t> starts_;
};

}  // namespace

bool IsGsym(Bytes bytes) { return gsym::GsymFile::HasMagic(bytes); }

absl::StatusOr<std::unique_ptr<Source>> OpenGsym(Bytes bytes) {
  ASSIGN_OR_RETURN(const gsym::GsymFile file, gsym::GsymFile::Open(bytes));
  return std::make_unique<GsymSource>(file);
}

}  // namespace telesym
