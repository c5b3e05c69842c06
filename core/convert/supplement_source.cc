#include "core/convert/supplement_source.h"

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "core/base/module_id.h"
#include "core/base/status_macros.h"
#include "core/elf/links.h"

namespace telesym {
namespace {

absl::StatusOr<dwarf::PackageIndex> ReadIndex(const elf::ElfFile& file,
                                              const elf::Section& section) {
  elf::Inflater inflater;
  ASSIGN_OR_RETURN(const Bytes index, inflater.Contents(file, section));
  return dwarf::PackageIndex::Parse(index, file.order());
}

}  // namespace

std::string DwzKey(const elf::ElfFile& file) {
  const std::string id = elf::DwzId(file);
  if (id.empty() || id.size() > ModuleId::kMaxSize) return "";
  return absl::StrCat("dwz:", absl::BytesToHexString(id));
}

std::string DwoKey(uint64_t id) { return absl::StrCat("dwo:", absl::Hex(id, absl::kZeroPad16)); }

absl::StatusOr<dwarf::Sections> ReadDwarfSections(const elf::ElfFile& file, elf::Inflater& inflater,
                                                  absl::string_view suffix) {
  dwarf::Sections sections;
  sections.order = file.order();
  sections.is_split = !suffix.empty();
  sections.address_bias = elf::AddressBias(file);
  for (const auto& [name, member] : dwarf::kSectionNames) {
    const elf::Section* section = elf::FindDebugSection(file, absl::StrCat(name, suffix));
    if (section == nullptr) continue;
    ASSIGN_OR_RETURN(sections.*member, inflater.Contents(file, *section));
  }
  return sections;
}

absl::StatusOr<std::unique_ptr<Source>> SupplementSource::Open(elf::ElfFile file) {
  std::unique_ptr<SupplementSource> source(new SupplementSource(std::move(file)));
  source->facts_.set_format("elf");
  source->facts_.set_architecture(std::string(ArchitectureName(source->file_.architecture())));
  source->facts_.set_supplement(true);
  const bool is_dwz = source->file_.kind() == elf::ElfFile::Kind::kDwz;
  const absl::Status status = is_dwz ? source->DescribeDwz() : source->DescribeSplitFile();
  if (status.ok()) return source;
  return absl::InvalidArgumentError(
      absl::StrCat("corrupt ", is_dwz ? "dwz" : "split DWARF", " file: ", status.message()));
}

const SupplementSource* SupplementSource::Find(const Siblings& siblings, const std::string& key) {
  const auto provider = siblings.providers.find(key);
  if (provider == siblings.providers.end()) return nullptr;
  return dynamic_cast<const SupplementSource*>(provider->second);
}

absl::Status SupplementSource::DescribeDwz() {
  std::string key = DwzKey(file_);
  if (key.empty()) return absl::DataLossError("it has no ID by which other files could name it");
  if (const auto id = ModuleId::FromValue(ModuleId::Kind::kGnu, file_.build_id())) {
    facts_.set_id(id->ToString());
  }
  facts_.add_contents("dwz");
  facts_.add_provides(std::move(key));
  return absl::OkStatus();
}

absl::Status SupplementSource::DescribeSplitFile() {
  std::vector<uint64_t> ids;
  if (const elf::Section* section = elf::FindDebugSection(file_, "cu_index")) {
    ASSIGN_OR_RETURN(const dwarf::PackageIndex index, ReadIndex(file_, *section));
    ids = index.SortedIds();
    facts_.add_contents("dwp");
  } else {
    elf::Inflater inflater;
    ASSIGN_OR_RETURN(const auto split, OpenSplitFile(inflater));
    ids = split->SortedIds();
    facts_.add_contents("dwo");
  }
  for (const uint64_t id : ids) facts_.add_provides(DwoKey(id));
  return absl::OkStatus();
}

void SupplementSource::AddDigests(FileFacts& facts) const {
  if (file_.kind() == elf::ElfFile::Kind::kDwz) return;
  elf::Inflater inflater;
  const auto split = OpenSplitFile(inflater);
  if (!split.ok()) return;
  for (const uint64_t id : (*split)->SortedIds())
    facts.add_provided_digests((*split)->DigestOf(id));
}

absl::StatusOr<std::unique_ptr<dwarf::SplitFile>> SupplementSource::OpenSplitFile(
    elf::Inflater& inflater) const {
  ASSIGN_OR_RETURN(const dwarf::Sections sections, ReadDwarfSections(file_, inflater, ".dwo"));
  if (const elf::Section* section = elf::FindDebugSection(file_, "cu_index")) {
    ASSIGN_OR_RETURN(dwarf::PackageIndex index, ReadIndex(file_, *section));
    return dwarf::SplitFile::OfPackage(sections, std::move(index));
  }
  const elf::Section* first = elf::FindDebugSection(file_, "info.dwo");
  std::vector<Bytes> infos = {sections.info};
  for (const elf::Section& section : file_.sections()) {
    if (&section == first || !elf::IsDebugSection(section, "info.dwo")) continue;
    ASSIGN_OR_RETURN(infos.emplace_back(), inflater.Contents(file_, section));
  }
  return dwarf::SplitFile::OfDwo(sections, infos);
}

}  // namespace telesym
