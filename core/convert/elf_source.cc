#include "core/convert/elf_source.h"

#include <elf.h>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "core/base/module_id.h"
#include "core/base/sha256.h"
#include "core/base/status_macros.h"
#include "core/base/text.h"
#include "core/convert/dwarf_source.h"
#include "core/convert/supplement_source.h"
#include "core/elf/dynamic.h"
#include "core/elf/elf_file.h"
#include "core/elf/inflate.h"
#include "core/elf/layout.h"
#include "core/elf/links.h"
#include "core/elf/mini_debug_info.h"
#include "core/elf/plt.h"
#include "core/elf/symbols.h"

namespace telesym {
namespace {

bool HasDwarf(const elf::ElfFile& file) { return elf::FindDebugSection(file, "info") != nullptr; }

class ElfSource final : public Source {
 public:
  explicit ElfSource(elf::ElfFile file)
      : file_(std::move(file)), code_(file_.CodeRanges()), mini_(elf::ReadMiniDebugInfo(file_)) {}

  FileFacts Facts() const override {
    FileFacts facts;
    facts.set_format("elf");
    facts.set_architecture(std::string(ArchitectureName(file_.architecture())));
    if (const std::optional<ModuleId> id = BuildId()) facts.set_id(id->ToString());
    facts.set_soname(ValidUtf8(elf::FindSoname(file_)));
    if (file_.HasCode()) {
      facts.add_aliases(ModuleId::OfHeadTailLength(file_.bytes()).ToString());
      facts.add_contents("code");
    }
    if (elf::SymbolTable::Find(file_, SHT_DYNSYM)) facts.add_contents("dynsym");
    if (elf::SymbolTable::Find(file_, SHT_SYMTAB)) facts.add_contents("symtab");
    if (MiniFile() != nullptr) facts.add_contents("minidebuginfo");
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
    if (HasDwarf(DwarfFile())) AddDwarfNeeds(DwarfFile(), facts);
    if (!BuildId()) AddDebugLinks(facts);
  }

  Layout FindLayout() const override {
    if (file_.HasCode()) return {LayoutSource::kBinary, elf::CodeSegments(file_)};
    return {LayoutSource::kInferred, elf::InferCodeSegments(file_)};
  }

  Anchors FindAnchors() const override {
    return {elf::LoadAddress(file_), elf::FindKernelStext(file_)};
  }

  std::vector<AddressRange> LinkedFunctions() const override {
    std::vector<AddressRange> ranges;
    for (const uint32_t type : {SHT_SYMTAB, SHT_DYNSYM}) {
      const std::optional<elf::SymbolTable> table = elf::SymbolTable::Find(file_, type);
      for (size_t i = 1; table && i < table->size(); ++i) {
        const std::optional<elf::SymbolTable::Entry> entry = table->At(i);
        if (!entry || entry->code.size() == 0) continue;
        const uint64_t start = entry->value & CodeAddressMask(file_.architecture());
        ranges.push_back({start, start + entry->size});
      }
    }
    return ranges;
  }

  Richness DebugInfo() const override {
    const elf::Section* info = elf::FindDebugSection(DwarfFile(), "info");
    if (info == nullptr) return {};
    return {SymbolSource::kDwarf, elf::InflatedSize(DwarfFile(), *info)};
  }

  Warnings AddDebugInfo(const Siblings& siblings, IndexBuilder& builder) const override {
    return AddDwarfOf(DwarfFile(), code_, siblings, builder);
  }

  Warnings AddSymbols(const Siblings& /*siblings*/, IndexBuilder& builder) const override {
    builder.SetArchitecture(file_.architecture());
    for (const AddressRange& range : code_.ranges()) builder.AddCode(range);
    Warnings warnings;
    for (const uint32_t type : {SHT_SYMTAB, SHT_DYNSYM}) {
      const std::optional<elf::SymbolTable> table = elf::SymbolTable::Find(file_, type);
      if (!table) continue;
      const absl::Status status = elf::AddSymbols(file_, *table, builder);
      if (!status.ok()) warnings.emplace_back(status.message());
    }
    if (const absl::Status status = AddMiniSymbols(builder); !status.ok()) {
      warnings.push_back(absl::StrCat(".gnu_debugdata is damaged: ", status.message()));
    }
    elf::AddPltStubs(file_, builder);
    return warnings;
  }

 private:
  std::optional<ModuleId> BuildId() const {
    return ModuleId::FromValue(ModuleId::Kind::kGnu, file_.build_id());
  }

  // The file inside .gnu_debugdata, or null.
  const elf::ElfFile* MiniFile() const { return mini_.ok() && *mini_ ? &(*mini_)->file : nullptr; }

  const elf::ElfFile& DwarfFile() const {
    return HasDwarf(file_) || MiniFile() == nullptr ? file_ : *MiniFile();
  }

  absl::Status AddMiniSymbols(IndexBuilder& builder) const {
    const elf::ElfFile* mini = MiniFile();
    if (mini == nullptr) return mini_.status();
    const std::optional<elf::SymbolTable> table = elf::SymbolTable::Find(*mini, SHT_SYMTAB);
    if (!table) return absl::OkStatus();
    return elf::AddSymbols(*mini, *table, builder, elf::SymbolTable::Find(file_, SHT_DYNSYM));
  }

  // A CRC-32 alone would collide in a large store, so the key also has what both files share.
  std::string DebugLinkKey(uint32_t checksum) const {
    std::string shared(ArchitectureName(file_.architecture()));
    for (const AddressRange& range : code_.ranges()) {
      absl::StrAppend(&shared, " ", range.start, "-", range.end);
    }
    return absl::StrCat("debuglink:", absl::Hex(checksum, absl::kZeroPad8),
                        absl::BytesToHexString(Sha256::Of(AsBytes(shared)).substr(0, 12)));
  }

  void AddDebugLinks(FileFacts& facts) const {
    if (const std::optional<uint32_t> link = elf::DebugLink(file_); link && !HasDwarf(file_)) {
      facts.add_needs(DebugLinkKey(*link));
    }
    if (HasDwarf(file_) || elf::SymbolTable::Find(file_, SHT_SYMTAB)) {
      facts.add_provides(DebugLinkKey(elf::DebugLinkChecksum(file_)));
    }
  }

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
  absl::StatusOr<std::unique_ptr<elf::MiniDebugInfo>> mini_;
};

}  // namespace

bool IsElf(Bytes bytes) { return elf::ElfFile::HasMagic(bytes); }

bool IsUnlinkedObject(Bytes whole_file) { return elf::ElfFile::IsUnlinkedObject(whole_file); }

absl::StatusOr<std::unique_ptr<Source>> OpenElf(Bytes bytes) {
  ASSIGN_OR_RETURN(elf::ElfFile file, elf::ElfFile::Open(bytes));
  if (file.kind() == elf::ElfFile::Kind::kDwz || file.kind() == elf::ElfFile::Kind::kSplitDwarf) {
    return SupplementSource::Open(std::move(file));
  }
  return std::make_unique<ElfSource>(std::move(file));
}

}  // namespace telesym
