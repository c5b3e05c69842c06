#include "core/elf/elf_file.h"

#include <gelf.h>

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "core/base/byte_reader.h"
#include "core/base/status_macros.h"
#include "core/elf/module.h"

namespace telesym::elf {
namespace {

Elf* Begin(Bytes bytes) {
  static const unsigned version = elf_version(EV_CURRENT);
  if (version == EV_NONE) return nullptr;
  // libelf writes to the image only when asked to change the file.
  return elf_memory(const_cast<char*>(AsText(bytes).data()), bytes.size());
}

absl::Status Corrupt(absl::string_view part) {
  return absl::InvalidArgumentError(
      absl::StrFormat("corrupt ELF file: cannot read %s (%s)", part, elf_errmsg(-1)));
}

absl::Status NotLinked(absl::string_view what) {
  return absl::InvalidArgumentError(
      absl::StrFormat("this ELF file is %s; upload the linked program or library", what));
}

absl::Status CheckInFile(Bytes file, absl::string_view part, uint64_t offset, uint64_t size) {
  if (size == 0 || Slice(file, offset, size)) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrFormat(
      "truncated or corrupt ELF file: it has %d bytes, but %s takes %d bytes from offset %d",
      file.size(), part, size, offset));
}

// Many headers can name the same bytes, and each would cost a pass over them. Sound files share
// only the tails of names.
class OverlapBudget {
 public:
  OverlapBudget(Bytes file, absl::string_view parts) : left_(4 * file.size()), parts_(parts) {}

  absl::Status Charge(uint64_t size) {
    if (size > left_) {
      return absl::InvalidArgumentError(
          absl::StrFormat("corrupt ELF file: its %s overlap many times over", parts_));
    }
    left_ -= size;
    return absl::OkStatus();
  }

 private:
  uint64_t left_;
  absl::string_view parts_;
};

Architecture ArchitectureOf(uint16_t machine, bool is_64_bit) {
  switch (machine) {
    case EM_386:
      return Architecture::kX86;
    case EM_X86_64:
      return Architecture::kX86_64;
    case EM_ARM:
      return Architecture::kArm;
    case EM_AARCH64:
      return Architecture::kArm64;
    case EM_RISCV:
      return is_64_bit ? Architecture::kRiscv64 : Architecture::kRiscv32;
    default:
      return Architecture::kOther;
  }
}

}  // namespace

bool Section::IsCode() const { return (flags & SHF_EXECINSTR) != 0 && (flags & SHF_ALLOC) != 0; }

bool ElfFile::HasMagic(Bytes bytes) { return absl::StartsWith(AsText(bytes), ELFMAG); }

ElfFile::ElfFile(Bytes bytes) : bytes_(bytes), handle_(Begin(bytes), elf_end) {}

bool ElfFile::IsUnlinkedObject(Bytes bytes) {
  if (!HasMagic(bytes)) return false;
  const absl::StatusOr<ElfFile> file = OpenAnyKind(bytes);
  return file.ok() && file->kind() == Kind::kObject;
}

absl::StatusOr<ElfFile> ElfFile::Open(Bytes bytes) {
  ASSIGN_OR_RETURN(ElfFile file, OpenAnyKind(bytes));
  if (file.kind() == Kind::kObject) return NotLinked("an unlinked object");
  if (file.kind() == Kind::kModule) RETURN_IF_ERROR(PlaceModuleCode(file.sections_));
  if (file.kind() == Kind::kLinked) RETURN_IF_ERROR(file.ReadSegments());
  return file;
}

absl::StatusOr<ElfFile> ElfFile::OpenAnyKind(Bytes bytes) {
  RETURN_IF_ERROR(CheckInFile(bytes, "the ELF header", 0, sizeof(Elf64_Ehdr)));
  ElfFile file(bytes);
  RETURN_IF_ERROR(file.ReadHeader());
  RETURN_IF_ERROR(file.ReadSections());
  if (file.kind_ == Kind::kObject) file.kind_ = file.KindOfRelocatable();
  return file;
}

ElfFile::Kind ElfFile::KindOfRelocatable() const {
  const auto any = [&](auto test) { return std::ranges::any_of(sections_, test); };
  // The .mod.o file that goes into a module has this section too, but no code or build ID.
  if (FindSection(".gnu.linkonce.this_module") != nullptr &&
      (!build_id_.empty() || !CodeRanges().ranges().empty())) {
    return Kind::kModule;
  }
  if (any([](const Section& s) { return absl::EndsWith(s.name, ".dwo"); }))
    return Kind::kSplitDwarf;
  if (any([](const Section& s) { return s.IsCode(); })) return Kind::kObject;
  if (any([&](const Section& s) {
        return absl::EndsWith(s.name, "debug_sup") ||
               (!build_id_.empty() && absl::StrContains(s.name, "debug_"));
      })) {
    return Kind::kDwz;
  }
  // For a source file that defines nothing, Clang writes a .dwo file with only a string table.
  return sections_.size() == 1 && sections_[0].type == SHT_STRTAB ? Kind::kSplitDwarf
                                                                  : Kind::kObject;
}

absl::Status ElfFile::ReadHeader() {
  GElf_Ehdr header;
  if (gelf_getehdr(handle(), &header) == nullptr) return Corrupt("its header");
  if (header.e_type == ET_REL) {
    kind_ = Kind::kObject;
  } else if (header.e_type != ET_EXEC && header.e_type != ET_DYN) {
    return NotLinked(header.e_type == ET_CORE ? "a core dump" : "of an unknown type");
  }
  is_64_bit_ = header.e_ident[EI_CLASS] == ELFCLASS64;
  order_ = header.e_ident[EI_DATA] == ELFDATA2MSB ? std::endian::big : std::endian::little;
  architecture_ = ArchitectureOf(header.e_machine, is_64_bit_);
  // libelf takes a table that is cut off for an empty or a shorter one.
  RETURN_IF_ERROR(CheckInFile(bytes_, "the program header table", header.e_phoff,
                              header.e_phnum * gelf_fsize(handle(), ELF_T_PHDR, 1, EV_CURRENT)));
  const uint64_t section_count = header.e_shoff == 0 ? 0 : std::max<uint64_t>(header.e_shnum, 1);
  return CheckInFile(bytes_, "the section header table", header.e_shoff,
                     section_count * gelf_fsize(handle(), ELF_T_SHDR, 1, EV_CURRENT));
}

absl::Status ElfFile::ReadSections() {
  size_t names = 0;
  if (elf_getshdrstrndx(handle(), &names) != 0) return Corrupt("its section names");
  OverlapBudget budget(bytes_, "sections");
  for (Elf_Scn* scn = elf_nextscn(handle(), nullptr); scn != nullptr;
       scn = elf_nextscn(handle(), scn)) {
    GElf_Shdr header;
    if (gelf_getshdr(scn, &header) == nullptr) return Corrupt("a section header");
    const char* name = elf_strptr(handle(), names, header.sh_name);
    if (name == nullptr && names != SHN_UNDEF) return Corrupt("a section's name");
    Section section = {elf_ndxscn(scn),
                       absl::NullSafeStringView(name),
                       header.sh_type,
                       header.sh_flags,
                       {header.sh_addr, header.sh_addr + header.sh_size},
                       header.sh_link,
                       header.sh_info,
                       header.sh_addralign,
                       header.sh_entsize,
                       {}};
    if (header.sh_type != SHT_NOBITS && header.sh_type != SHT_NULL && header.sh_size != 0) {
      RETURN_IF_ERROR(CheckInFile(bytes_, absl::StrCat("section ", section.name.substr(0, 100)),
                                  header.sh_offset, header.sh_size));
      section.data = bytes_.subspan(header.sh_offset, header.sh_size);
    }
    RETURN_IF_ERROR(budget.Charge(section.name.size() + section.data.size()));
    if (header.sh_type == SHT_NOTE)
      FindBuildId(header.sh_offset, header.sh_size, header.sh_addralign);
    sections_.push_back(section);
  }
  return absl::OkStatus();
}

absl::Status ElfFile::ReadSegments() {
  size_t count = 0;
  if (elf_getphdrnum(handle(), &count) != 0) return Corrupt("its program headers");
  // A debug-only file's program headers describe bytes that it no longer has.
  const bool has_code = HasCode();
  OverlapBudget budget(bytes_, "note segments");
  for (size_t i = 0; i < count; ++i) {
    GElf_Phdr header;
    if (gelf_getphdr(handle(), i, &header) == nullptr) return Corrupt("a program header");
    if (header.p_type == PT_NOTE && has_code) {
      RETURN_IF_ERROR(budget.Charge(std::min<uint64_t>(header.p_filesz, bytes_.size())));
      FindBuildId(header.p_offset, header.p_filesz, header.p_align);
    }
    if (header.p_type == PT_DYNAMIC && has_code) {
      dynamic_segment_ = Slice(bytes_, header.p_offset, header.p_filesz).value_or(Bytes());
    }
    if (header.p_type != PT_LOAD) continue;
    if (has_code) {
      RETURN_IF_ERROR(CheckInFile(bytes_, "a load segment", header.p_offset, header.p_filesz));
    }
    segments_.push_back({header.p_offset, header.p_vaddr, header.p_filesz, header.p_memsz,
                         header.p_align, (header.p_flags & PF_X) != 0,
                         (header.p_flags & PF_W) != 0});
  }
  return absl::OkStatus();
}

void ElfFile::FindBuildId(uint64_t offset, uint64_t size, uint64_t alignment) {
  ByteReader notes(Slice(bytes_, offset, size).value_or(Bytes()), order_);
  const uint64_t mask = alignment == 8 ? 7 : 3;
  while (build_id_.empty() && !notes.AtEnd()) {
    const uint32_t name_size = notes.U32();
    const uint32_t value_size = notes.U32();
    const uint32_t type = notes.U32();
    const absl::string_view name = AsText(notes.Take(name_size));
    notes.Skip(-notes.offset() & mask);
    const absl::string_view value = AsText(notes.Take(value_size));
    if (type == NT_GNU_BUILD_ID && name == absl::string_view("GNU", 4)) build_id_ = value;
    notes.Skip(-notes.offset() & mask);
  }
}

const Section* ElfFile::FindSection(absl::string_view name) const {
  const auto section = std::ranges::find(sections_, name, &Section::name);
  return section == sections_.end() ? nullptr : &*section;
}

bool ElfFile::HasCode() const {
  return std::ranges::none_of(sections_, [&](const Section& section) {
    return section.IsCode() && section.type == SHT_NOBITS && (section.flags & SHF_WRITE) == 0 &&
           section.range.size() != 0 && !(kind_ == Kind::kModule && IsSizedByLoader(section));
  });
}

AddressSet ElfFile::CodeRanges() const {
  std::vector<AddressRange> ranges;
  for (const Section& section : sections_) {
    if (section.IsCode()) ranges.push_back(section.range);
  }
  for (const LoadSegment& segment : segments_) {
    if (sections_.empty() && segment.executable) {
      ranges.push_back({segment.address, segment.address + segment.file_size});
    }
  }
  return AddressSet(std::move(ranges));
}

}  // namespace telesym::elf
