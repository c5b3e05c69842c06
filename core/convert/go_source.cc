#include "core/convert/go_source.h"

#include <elf.h>

#include <algorithm>

#include "core/base/module_id.h"
#include "core/elf/elf_file.h"
#include "core/golang/functions.h"

namespace telesym {
namespace {

// The text in .note.go.buildid. It is found by its content, since LLVM's strip garbles the section
// names of programs from older releases.
std::optional<absl::string_view> GoNote(const elf::ElfFile& file) {
  constexpr uint32_t kNoteType = 4;
  for (const elf::Section& section : file.sections()) {
    if (section.type != SHT_NOTE) continue;
    ByteReader note(section.data, file.order());
    note.Skip(4);  // The size of the name, which is padded to 4 bytes.
    const uint32_t value_size = note.U32();
    if (note.U32() == kNoteType && AsText(note.Take(4)) == absl::string_view("Go\0\0", 4)) {
      return AsText(note.Take(value_size));
    }
  }
  return std::nullopt;
}

std::optional<ModuleId> GoBuildId(const elf::ElfFile& file) {
  const absl::string_view value = GoNote(file).value_or("");
  // Bazel's rules give every program this one.
  if (value == "redacted") return std::nullopt;
  return ModuleId::FromValue(ModuleId::Kind::kGo, value);
}

// A relocation with no symbol sets a pointer to its addend. REL and RELR keep the addend in place.
void AddRelocations(const elf::ElfFile& file, golang::Image& image) {
  const uint64_t word = image.pointer_size;
  uint64_t address = 0;
  uint64_t size = 0;
  for (ByteReader dynamic(file.dynamic_segment(), file.order()); !dynamic.AtEnd();) {
    const uint64_t tag = dynamic.Unsigned(word);
    const uint64_t value = dynamic.Unsigned(word);
    if (tag == DT_NULL) break;
    if (tag == DT_RELA) address = value;
    if (tag == DT_RELASZ) size = value;
  }
  ByteReader table(Slice(image.From(address), 0, size).value_or(Bytes()), file.order());
  while (!table.AtEnd()) {
    const uint64_t place = table.Unsigned(word);
    const uint64_t info = table.Unsigned(word);
    const uint64_t addend = table.Unsigned(word);
    if (info >> (file.is_64_bit() ? 32 : 8) == 0) image.relocated[place] = addend;
  }
}

golang::Image ImageOf(const elf::ElfFile& file) {
  golang::Image image;
  image.code = file.CodeRanges();
  image.order = file.order();
  image.pointer_size = file.is_64_bit() ? 8 : 4;
  uint64_t room = file.bytes().size();
  for (const elf::LoadSegment& load : file.segments()) {
    const std::optional<Bytes> bytes = Slice(file.bytes(), load.offset, load.file_size);
    if (!bytes || bytes->empty() || bytes->size() > room) continue;
    room -= bytes->size();
    image.parts.push_back({load.address, *bytes, load.writable});
  }
  std::ranges::stable_sort(image.parts, {}, &golang::Image::Part::address);
  AddRelocations(file, image);
  return image;
}

// An external linker merges the second into .data.rel.ro.
std::optional<uint64_t> TableAddress(const elf::ElfFile& file) {
  for (const absl::string_view name : {".gopclntab", ".data.rel.ro.gopclntab"}) {
    const elf::Section* section = file.FindSection(name);
    if (section != nullptr && !section->data.empty()) return section->range.start;
  }
  return std::nullopt;
}

class GoSource final : public Source {
 public:
  explicit GoSource(const elf::ElfFile& file) {
    // A debug file with no GNU build ID is a build of its own, and would make the alias ambiguous.
    if (file.HasCode() || !file.build_id().empty()) id_ = GoBuildId(file);
    if (!file.HasCode()) return;
    image_ = ImageOf(file);
    absl::StatusOr<golang::Table> table = golang::Table::Find(image_, TableAddress(file));
    if (table.ok()) {
      table_ = *std::move(table);
    } else {
      warnings_.emplace_back(table.status().message());
    }
  }

  // The table points at the image.
  GoSource(const GoSource&) = delete;
  GoSource& operator=(const GoSource&) = delete;

  bool has_table() const { return table_.has_value(); }

  FileFacts Facts() const override {
    FileFacts facts;
    if (id_) facts.add_aliases(id_->ToString());
    if (table_) facts.add_contents("gopclntab");
    return facts;
  }

  // Only DWARF says more: a symbol file may lack the inlined calls.
  Richness DebugInfo() const override {
    return table_ ? Richness{SymbolSource::kGsym, ~uint64_t{0}} : Richness{};
  }

  // The table is read even beside DWARF, which may describe only the C code of a cgo program.
  bool FillsIn(SymbolSource /*richest*/) const override { return true; }

  Warnings AddDebugInfo(const Siblings& /*siblings*/, IndexBuilder& builder) const override {
    return table_ ? golang::AddFunctions(*table_, builder) : warnings_;
  }

 private:
  std::optional<ModuleId> id_;
  golang::Image image_;
  std::optional<golang::Table> table_;
  Warnings warnings_;
};

}  // namespace

std::unique_ptr<Source> OpenGoTables(Bytes bytes) {
  const absl::StatusOr<elf::ElfFile> file = elf::ElfFile::Open(bytes);
  if (!file.ok() || file->kind() != elf::ElfFile::Kind::kLinked) return nullptr;
  // Only Go's linker makes .noptrdata, and it always does.
  const bool is_go =
      file->FindSection(".noptrdata") != nullptr || TableAddress(*file) || GoNote(*file);
  if (!is_go && !file->sections().empty()) return nullptr;
  auto source = std::make_unique<GoSource>(*file);
  if (!is_go && !source->has_table()) return nullptr;
  return source;
}

}  // namespace telesym
