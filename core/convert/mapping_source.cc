#include "core/convert/mapping_source.h"

#include "core/base/status_macros.h"
#include "core/r8/compiler.h"

namespace telesym {
namespace {

class MappingSource final : public Source {
 public:
  explicit MappingSource(Bytes bytes) : bytes_(bytes) {}

  FileFacts Facts() const override {
    FileFacts facts;
    facts.set_format("mapping");
    if (const std::optional<ModuleId> id = r8::ReadMapId(bytes_)) {
      facts.set_mapping_id(id->ToString());
      facts.add_aliases(id->ToString());
    }
    return facts;
  }

  // Copies that were saved in other ways join one build, so that its alias stays unambiguous.
  void AddDigests(FileFacts& facts) const override {
    facts.set_id(r8::ContentId(bytes_).ToString());
  }

  Richness DebugInfo() const override { return {SymbolSource::kR8Mapping, 0}; }

  Warnings AddDebugInfo(const Siblings& /*siblings*/, IndexBuilder& builder) const override {
    // Another copy would only repeat the warnings.
    if (builder.richest_source() == SymbolSource::kR8Mapping) return {};
    absl::StatusOr<r8::CompiledMapping> compiled = r8::CompileMapping(bytes_);
    if (!compiled.ok()) return {absl::StrCat("left out: ", compiled.status().message())};
    builder.NoteSource(SymbolSource::kR8Mapping);
    builder.Attach(Attachment::kMapping, std::move(compiled->bytes));
    return std::move(compiled->warnings);
  }

 private:
  Bytes bytes_;
};

}  // namespace

bool IsMapping(Bytes bytes) { return r8::LooksLikeMapping(bytes); }

absl::StatusOr<std::unique_ptr<Source>> OpenMapping(Bytes bytes) {
  RETURN_IF_ERROR(r8::CheckMapping(bytes));
  return std::make_unique<MappingSource>(bytes);
}

}  // namespace telesym
