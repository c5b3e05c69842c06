#include "core/convert/elf_source.h"

#include <elf.h>

#include "core/base/module_id.h"
#include "core/base/sha256.h"
#include "core/base/status_macros.h"
#include "core/dwarf/dwarf.h"
#include "core/elf/elf_file.h"
#include "core/elf/inflate.h"
#include "core/elf/layout.h"
#include "core/elf/plt.h"
#include "core/elf/symbols.h"

namespace telesym {
namespace {

class ElfSource final : public Source {
 public:
  explicit ElfSource(elf::ElfFile file) : file_(std::move(file)), code_(file_.CodeRanges()) {}

  FileFacts Facts() const override {
    FileFacts facts;
    facts.set_format("elf");
    facts.set_architecture(std::string(ArchitectureName(file_.architecture())));
    if (const auto id = ModuleId::FromValue(ModuleId::Kind::kGnu, file_.build_id())) {
      facts.set_id(id->ToString());
    }
    if (file_.HasCode()) {
      facts.add_aliases(ModuleId::OfHeadTailLength(file_.bytes()).ToString());
      facts.add_contents("code");
    }
    if (elf::SymbolTable::Find(file_, SHT_DYNSYM)) facts.add_contents("dynsym");
    if (elf::SymbolTable::Find(file_, SHT_SYMTAB)) facts.add_contents("symtab");
    if (DebugInfo().size != 0) facts.add_contents("dwarf");
    for (const AddressRange& range : code_.ranges()) {
      CodeRange& out = *facts.add_code_ranges();
      out.set_start(range.start);
      out.set_end(range.end);
    }
    facts.set_coarse_code_ranges(file_.sections().empty());
    return facts;
  }

  void AddDigests(FileFacts& facts) const override {
    if (file_.HasCode()) facts.set_code_sha256(CodeDigest());
  }

  Layout FindLayout() const override {
    if (file_.HasCode()) return {LayoutSource::kBinary, elf::CodeSegments(file_)};
    return {LayoutSource::kInferred, elf::InferCodeSegments(file_)};
  }

  Richness DebugInfo() const override {
    const elf::Section* info = elf::FindDebugSection(file_, "info");
    if (info == nullptr) return {};
    return {SymbolSource::kDwarf, elf::InflatedSize(file_, *info)};
  }

  std::vector<std::string> AddDebugInfo(const Siblings& /*siblings*/,
                                        IndexBuilder& builder) const override {
    elf::Inflater inflater;
    dwarf::Sections sections;
    sections.order = file_.order();
    for (const auto& [name, member] : dwarf::kSectionNames) {
      const elf::Section* section = elf::FindDebugSection(file_, name);
      if (section == nullptr) continue;
      const absl::StatusOr<Bytes> contents = inflater.Contents(file_, *section);
      if (!contents.ok()) return {absl::StrCat("DWARF is damaged: ", contents.status().message())};
      sections.*member = *contents;
    }
    return dwarf::AddDwarf(sections, code_, file_.architecture(), builder);
  }

  std::vector<std::string> AddSymbols(const Siblings& /*siblings*/,
                                      IndexBuilder& builder) const override {
    builder.SetArchitecture(file_.architecture());
    for (const AddressRange& range : code_.ranges()) builder.AddCode(range);
    std::vector<std::string> warnings;
    for (const uint32_t type : {SHT_SYMTAB, SHT_DYNSYM}) {
      const std::optional<elf::SymbolTable> table = elf::SymbolTable::Find(file_, type);
      if (!table) continue;
      const absl::Status status = elf::AddSymbols(file_, *table, builder);
      if (!status.ok()) warnings.emplace_back(status.message());
    }
    elf::AddPltStubs(file_, builder);
    return warnings;
  }

 private:
  std::string CodeDigest() const {
    Sha256 hash;
    for (const elf::Section& section : file_.sections()) {
      if (section.IsCode()) hash.Add(section.data);
    }
    // Without sections the code cannot be told from the headers, which tools rewrite.
    return file_.sections().empty() ? "" : hash.Finish();
  }

  elf::ElfFile file_;
  AddressSet code_;
};

}  // namespace

bool IsElf(Bytes bytes) { return elf::ElfFile::HasMagic(bytes); }

absl::StatusOr<std::unique_ptr<Source>> OpenElf(Bytes bytes) {
  ASSIGN_OR_RETURN(elf::ElfFile file, elf::ElfFile::Open(bytes));
  return std::make_unique<ElfSource>(std::move(file));
}

}  // namespace telesym
