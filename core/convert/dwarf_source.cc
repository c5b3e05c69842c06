#include "core/convert/dwarf_source.h"

#include "absl/strings/str_cat.h"
#include "core/convert/supplement_source.h"
#include "core/dwarf/dwarf.h"
#include "core/elf/inflate.h"

namespace telesym {
namespace {

// Opens .dwo and .dwp files as skeletons ask for them. A file with one unit is closed after use.
class SplitFiles {
 public:
  explicit SplitFiles(const Siblings& siblings) : siblings_(siblings) {}

  absl::StatusOr<dwarf::SplitFile*> Find(uint64_t id) {
    const SupplementSource* source = SupplementSource::Find(siblings_, DwoKey(id));
    if (source == nullptr) return nullptr;
    last_.reset();
    std::unique_ptr<Open>& open = source->has_several_units() ? kept_[source] : last_;
    if (!open) {
      open = std::make_unique<Open>();
      open->file = source->OpenSplitFile(open->inflater);
    }
    if (!open->file.ok()) return open->file.status();
    return open->file->get();
  }

 private:
  struct Open {
    elf::Inflater inflater;
    absl::StatusOr<std::unique_ptr<dwarf::SplitFile>> file;
  };

  const Siblings& siblings_;
  absl::flat_hash_map<const SupplementSource*, std::unique_ptr<Open>> kept_;
  std::unique_ptr<Open> last_;
};

// Damage gives no IDs here. The conversion reports it.
std::vector<uint64_t> SkeletonIdsOf(const elf::ElfFile& file) {
  elf::Inflater inflater;
  const auto read = [&](absl::string_view name) {
    const elf::Section* section = elf::FindDebugSection(file, name);
    return section == nullptr ? Bytes() : inflater.Contents(file, *section).value_or(Bytes());
  };
  dwarf::Sections sections;
  sections.order = file.order();
  sections.abbrev = read("abbrev");
  if (!dwarf::MayHaveSkeletons(sections.abbrev)) return {};
  sections.info = read("info");
  return dwarf::SkeletonIds(sections);
}

}  // namespace

void AddDwarfNeeds(const elf::ElfFile& file, FileFacts& facts) {
  if (std::string key = DwzKey(file); !key.empty()) facts.add_needs(std::move(key));
  for (const uint64_t id : SkeletonIdsOf(file)) facts.add_needs(DwoKey(id));
}

Source::Warnings AddDwarfOf(const elf::ElfFile& file, const AddressSet& code,
                            const Siblings& siblings, IndexBuilder& builder) {
  elf::Inflater inflater;
  const absl::StatusOr<dwarf::Sections> sections = ReadDwarfSections(file, inflater);
  if (!sections.ok()) {
    const bool damaged = !absl::IsUnimplemented(sections.status());
    return {absl::StrCat(damaged ? "DWARF is damaged: " : "DWARF is left out: ",
                         sections.status().message())};
  }

  SplitFiles split_files(siblings);
  dwarf::Supplements supplements;
  supplements.find_split_file = [&](uint64_t id) { return split_files.Find(id); };
  const std::string dwz_key = DwzKey(file);
  absl::Status dwz_status;
  if (const SupplementSource* dwz = SupplementSource::Find(siblings, dwz_key)) {
    const absl::StatusOr<dwarf::Sections> shared = ReadDwarfSections(dwz->file(), inflater);
    if (shared.ok()) supplements.dwz = *shared;
    dwz_status = shared.status();
  }
  supplements.dwz_is_missing = !dwz_key.empty() && !supplements.dwz;

  Source::Warnings warnings =
      dwarf::AddDwarf(*sections, supplements, code, file.architecture(), builder);
  if (!dwz_status.ok()) {
    warnings.push_back(absl::StrCat("its dwz file is damaged: ", dwz_status.message()));
  }
  return warnings;
}

}  // namespace telesym
