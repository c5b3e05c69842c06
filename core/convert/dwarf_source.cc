#include "core/convert/dwarf_source.h"

#include "absl/strings/str_cat.h"
#include "core/base/parallel.h"
#include "core/base/status_macros.h"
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

// The sections of the file being converted. A compressed .debug_info, by far the largest, is a
// stream if its units stand alone.
class OwnSections final : public dwarf::InfoStream {
 public:
  explicit OwnSections(const elf::ElfFile& file) : file_(file) {
    sections_.order = file.order();
    sections_.address_bias = elf::AddressBias(file);
  }
  OwnSections(const OwnSections&) = delete;
  OwnSections& operator=(const OwnSections&) = delete;
  ~OwnSections() override { MappedMemory::DropFilePages(file_.bytes()); }

  absl::Status Read(int threads) {
    RETURN_IF_ERROR(ReadWhole(kAbbrev));
    const elf::Section* info = elf::FindDebugSection(file_, "info");
    if (info != nullptr && elf::InflatingStream::CanRead(file_, *info) &&
        !dwarf::MayReferAcrossUnits(sections_.abbrev)) {
      ASSIGN_OR_RETURN(stream_, elf::InflatingStream::Open(file_, *info));
      sections_.info = stream_->bytes();
      sections_.info_stream = this;
    }
    std::array<absl::Status, kCount> statuses;
    // Relocating goes through libelf, which is not thread-safe.
    ParallelFor(file_.kind() == elf::ElfFile::Kind::kModule ? 1 : threads, kCount, [&](size_t i) {
      if (i != kAbbrev && !(i == kInfo && stream_)) statuses[i] = ReadWhole(i);
    });
    for (const absl::Status& status : statuses) RETURN_IF_ERROR(status);
    return absl::OkStatus();
  }

  const dwarf::Sections& sections() const { return sections_; }
  // Whether what was read from them was sound.
  absl::Status Finish() { return stream_ ? stream_->Finish() : absl::OkStatus(); }

  bool Reach(uint64_t end) override { return stream_->Reach(end); }
  void Leave(uint64_t end) override { stream_->Discard(end); }

 private:
  static constexpr size_t kCount = dwarf::kSectionNames.size();
  static constexpr size_t kInfo = 0;
  static constexpr size_t kAbbrev = 1;
  static_assert(dwarf::kSectionNames[kInfo].second == &dwarf::Sections::info &&
                dwarf::kSectionNames[kAbbrev].second == &dwarf::Sections::abbrev);

  absl::Status ReadWhole(size_t i) {
    const auto& [name, member] = dwarf::kSectionNames[i];
    if (const elf::Section* section = elf::FindDebugSection(file_, name)) {
      ASSIGN_OR_RETURN(sections_.*member, inflaters_[i].Contents(file_, *section));
    }
    return absl::OkStatus();
  }

  const elf::ElfFile& file_;
  dwarf::Sections sections_;
  std::array<elf::Inflater, kCount> inflaters_;
  std::unique_ptr<elf::InflatingStream> stream_;
};

Source::Warnings LeftOut(const absl::Status& cause) {
  return {absl::StrCat(absl::IsUnimplemented(cause) ? "DWARF is left out: " : "DWARF is damaged: ",
                       cause.message())};
}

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
  OwnSections own(file);
  if (const absl::Status status = own.Read(siblings.threads); !status.ok()) return LeftOut(status);

  elf::Inflater inflater;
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

  IndexBuilder::Savepoint before = builder.Save();
  Source::Warnings warnings = dwarf::AddDwarf(own.sections(), supplements, code,
                                              file.architecture(), builder, siblings.threads);
  if (const absl::Status status = own.Finish(); !status.ok()) {
    builder.RollBack(std::move(before));
    return LeftOut(status);
  }
  if (!dwz_status.ok()) {
    warnings.push_back(absl::StrCat("its dwz file is damaged: ", dwz_status.message()));
  }
  return warnings;
}

}  // namespace telesym
