#include "core/convert/dex_source.h"

#include "core/base/status_macros.h"
#include "core/dex/marker.h"
#include "core/dex/methods.h"
#include "core/dex/vdex.h"

namespace telesym {
namespace {

class DexSource final : public Source {
 public:
  DexSource(const char* format, Bytes bytes, std::vector<dex::DexFile> files, Warnings warnings)
      : format_(format), bytes_(bytes), files_(std::move(files)), warnings_(std::move(warnings)) {}

  FileFacts Facts() const override {
    FileFacts facts;
    facts.set_format(format_);
    if (!files_.empty()) facts.add_contents("dex");
    return facts;
  }

  // Setting the ID here keeps --id from merging the file into a build of other code.
  void AddDigests(FileFacts& facts) const override {
    facts.set_id(ModuleId::OfContent(bytes_).ToString());
    if (const auto mapping = dex::FindMappingId(files_)) facts.set_mapping_id(mapping->ToString());
  }

  Layout FindLayout() const override {
    return {LayoutSource::kBinary, {{FileOffset{0}, VirtualAddress{0}, bytes_.size()}}};
  }

  Richness DebugInfo() const override { return {SymbolSource::kDex, bytes_.size()}; }

  Warnings AddDebugInfo(const Siblings& /*siblings*/, IndexBuilder& builder) const override {
    builder.NoteSource(SymbolSource::kDex);
    builder.AddCode({0, bytes_.size()});
    Warnings warnings = dex::AddMethods(files_, bytes_.size(), builder);
    warnings.insert(warnings.begin(), warnings_.begin(), warnings_.end());
    return warnings;
  }

 private:
  const char* format_;
  Bytes bytes_;
  std::vector<dex::DexFile> files_;
  Warnings warnings_;
};

}  // namespace

bool IsDex(Bytes bytes) {
  return dex::HasMagic(bytes, dex::kStandardMagic) || dex::HasMagic(bytes, dex::kCompactMagic);
}

absl::StatusOr<std::unique_ptr<Source>> OpenDex(Bytes bytes) {
  ASSIGN_OR_RETURN(std::vector<dex::DexFile> files, dex::ReadDexFiles(bytes));
  return std::make_unique<DexSource>("dex", bytes, std::move(files), Source::Warnings());
}

bool IsVdex(Bytes bytes) { return dex::HasMagic(bytes, dex::kVdexMagic); }

bool IsVdexWithoutDex(Bytes bytes) { return IsVdex(bytes) && dex::HasNoDexSection(bytes); }

absl::StatusOr<std::unique_ptr<Source>> OpenVdex(Bytes bytes) {
  ASSIGN_OR_RETURN(dex::Vdex vdex, dex::ReadVdex(bytes));
  return std::make_unique<DexSource>("vdex", bytes, std::move(vdex.files),
                                     std::move(vdex.warnings));
}

}  // namespace telesym
