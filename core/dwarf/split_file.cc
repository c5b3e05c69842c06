#include "core/dwarf/split_file.h"

#include <dwarf.h>

#include <algorithm>

#include "core/base/sha256.h"
#include "core/base/status_macros.h"
#include "core/dwarf/unit.h"

namespace telesym::dwarf {

bool MayHaveSkeletons(Bytes abbrev) {
  return MayHaveAttribute(abbrev, [](uint64_t name, uint64_t /*form*/) {
    return name == DW_AT_dwo_name || name == DW_AT_GNU_dwo_name;
  });
}

std::vector<uint64_t> SkeletonIds(const Sections& sections) {
  DebugInfo file(sections);
  std::vector<uint64_t> ids;
  for (const UnitHeader& header : file.headers()) {
    if (header.encoding.version >= 5 && header.type != DW_UT_skeleton) continue;
    const std::unique_ptr<Unit> unit = Unit::Open(file, header).value_or(nullptr);
    if (unit && unit->IsSkeleton() && unit->HasCode()) ids.push_back(unit->DwoId());
  }
  std::ranges::sort(ids);
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
  return ids;
}

SplitFile::SplitFile() = default;
SplitFile::~SplitFile() = default;

absl::StatusOr<std::unique_ptr<SplitFile>> SplitFile::OfDwo(Sections sections,
                                                            std::span<const Bytes> infos) {
  std::unique_ptr<SplitFile> file(new SplitFile);
  for (const Bytes info : infos) {
    sections.info = info;
    RETURN_IF_ERROR(file->AddPart(sections));
  }
  return file;
}

std::unique_ptr<SplitFile> SplitFile::OfPackage(const Sections& sections, PackageIndex index) {
  std::unique_ptr<SplitFile> file(new SplitFile);
  file->package_ = sections;
  file->index_ = std::move(index);
  return file;
}

absl::Status SplitFile::AddPart(const Sections& sections) {
  DebugInfo& part = *parts_.emplace_back(std::make_unique<DebugInfo>(sections));
  for (const UnitHeader& header : part.headers()) {
    if (header.type == DW_UT_type || header.type == DW_UT_split_type) continue;
    ASSIGN_OR_RETURN(const std::unique_ptr<Unit> unit, Unit::Open(part, header));
    units_.try_emplace(unit->DwoId(), Place{&part, &header});
  }
  return part.status();
}

std::vector<uint64_t> SplitFile::SortedIds() const {
  std::vector<uint64_t> ids = index_.SortedIds();
  if (!ids.empty()) return ids;
  for (const auto& [id, place] : units_) ids.push_back(id);
  std::ranges::sort(ids);
  return ids;
}

absl::StatusOr<SplitFile::Place> SplitFile::Find(uint64_t id) {
  if (index_.Contains(id)) {
    units_.clear();
    parts_.clear();
    ASSIGN_OR_RETURN(const Sections own, index_.SectionsOf(id, package_));
    RETURN_IF_ERROR(AddPart(own));
  }
  const auto place = units_.find(id);
  if (place != units_.end()) return place->second;
  return absl::DataLossError("the package's index leads to another unit");
}

uint64_t SplitFile::DigestOf(uint64_t id) {
  const absl::StatusOr<Place> place = Find(id);
  if (!place.ok()) return 0;
  const Sections& own = place->part->sections();
  const Bytes unit = own.info.first(place->header->end).subspan(place->header->offset);
  const std::string digest = Sha256().Add(unit).Add(own.abbrev).Add(own.rnglists).Finish();
  return ByteReader(AsBytes(digest)).U64();
}

absl::StatusOr<std::unique_ptr<Unit>> SplitFile::OpenUnit(const Unit& skeleton) {
  ASSIGN_OR_RETURN(const Place place, Find(skeleton.DwoId()));
  return Unit::Open(*place.part, *place.header, &skeleton);
}

}  // namespace telesym::dwarf
