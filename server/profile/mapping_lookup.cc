#include "server/profile/mapping_lookup.h"

#include <vector>

#include "absl/strings/match.h"
#include "core/base/text.h"
#include "core/index/find.h"

namespace telesym::profile {
namespace {

std::string IdText(absl::string_view build_id) {
  if (IsAbsentId(build_id)) return "";
  // Some profilers write Go's own build ID where there is no GNU one.
  const bool is_go = absl::StrContains(build_id, '/') && !absl::StrContains(build_id, ':');
  return absl::StrCat(is_go ? "go:" : "", ValidUtf8(build_id));
}

// How far the symbol that places a kernel lies past `_stext`, which the engine took it for.
absl::StatusOr<uint64_t> DistanceFromStext(const Index& index, const Placement& placement) {
  const index_format::Properties& properties = index.properties();
  uint64_t linked = properties.kernel_stext;
  if (placement.symbol != "_stext") {
    const std::vector<FoundFunction> found = FindFunctions(index, placement.symbol, 2);
    if (found.size() != 1) {
      return absl::NotFoundError(absl::StrCat("the profile places the kernel by ", placement.symbol,
                                              ", which the stored build lacks; upload vmlinux"));
    }
    linked = static_cast<uint64_t>(found[0].address);
  }
  // KASLR moves a kernel by whole pages.
  constexpr uint64_t kPageSize = 4096;
  if (properties.address_base == AddressBase::kLinked &&
      (placement.origin - linked) % kPageSize != 0) {
    return absl::InvalidArgumentError(absl::StrCat("the mapping's address cannot be that of ",
                                                   placement.symbol, " in the stored kernel"));
  }
  return linked - properties.kernel_stext;
}

}  // namespace

absl::string_view ShortString(const pprof::Profile& profile, int64_t number) {
  constexpr size_t kMaxSize = 4096;
  return absl::string_view(profile.string_table(number)).substr(0, kMaxSize);
}

MappingLookup::MappingLookup(pprof::Profile& profile, int mapping, std::span<const int> locations)
    : profile_(&profile),
      position_(mapping),
      locations_(locations),
      filename_(ShortString(profile, this->mapping().filename())),
      placement_(PlacementOf(this->mapping(), filename_)),
      id_(IdText(ShortString(profile, this->mapping().build_id()))) {}

v1::Module MappingLookup::AsModule() const {
  v1::Module module;
  module.set_id(id_);
  module.set_name(ValidUtf8(ModuleName(filename_)));
  module.set_address_kind(v1::ADDRESS_KIND_ABSOLUTE_ADDRESS);
  uint64_t origin = 0;
  if (placement_.kind == Placement::Kind::kKernel) {
    module.set_kernel_stext(placement_.origin);
  } else if (placement_.kind == Placement::Kind::kFile) {
    v1::Mapping& window = *module.mutable_mapping();
    window.set_start(mapping().memory_start());
    window.set_limit(mapping().memory_limit());
    window.set_file_offset(window.start() - placement_.origin);
  } else {
    // An APK has no addresses but its offsets.
    module.set_address_kind(absl::StartsWithIgnoreCase(id_, "apk:")
                                ? v1::ADDRESS_KIND_FILE_OFFSET
                                : v1::ADDRESS_KIND_VIRTUAL_ADDRESS);
    origin = placement_.origin;
  }
  module.mutable_addresses()->Reserve(locations_.size());
  for (const int i : locations_) module.add_addresses(profile_->location(i).address() - origin);
  return module;
}

absl::Status MappingLookup::Fill(const ModuleLookup& answers, FrameWriter& writer,
                                 v1::ProfileMapping& out) const {
  *out.mutable_result() = answers.result();
  if (!answers.ok()) return absl::OkStatus();
  Resolution resolution;
  absl::StatusOr<uint64_t> shift = 0;
  std::vector<VirtualAddress> shifted;
  std::vector<Location> found;
  size_t next = 0;
  RETURN_IF_ERROR(answers.ForEachGroup([&](const ModuleLookup::Group& group) {
    const size_t first = std::exchange(next, next + group.addresses.size());
    if (group.target == nullptr) return absl::OkStatus();
    const Index& index = group.target->index();
    if (first == 0 && placement_.kind == Placement::Kind::kKernel) {
      shift = DistanceFromStext(index, placement_);
    }
    if (!shift.ok()) return absl::OkStatus();
    found.assign(group.locations.begin(), group.locations.end());
    if (*shift != 0) {
      shifted.clear();
      for (const VirtualAddress address : group.addresses) {
        shifted.push_back(VirtualAddress{static_cast<uint64_t>(address) + *shift});
      }
      index.Lookup(shifted, found);
    }
    for (size_t i = 0; i < found.size(); ++i) {
      RETURN_IF_ERROR(writer.Write(index, found[i], /*inferred=*/false,
                                   *profile_->mutable_location(locations_[first + i]), resolution));
    }
    return absl::OkStatus();
  }));
  if (!shift.ok()) {
    *out.mutable_result() = Unsupported(About(ModuleName(filename_), shift.status()));
  }
  Conclude(resolution, out);
  return absl::OkStatus();
}

void MappingLookup::Conclude(const Resolution& resolution, v1::ProfileMapping& out) const {
  resolution.SetFlags(locations_.size(), *profile_->mutable_mapping(position_));
  out.mutable_locations()->set_symbolized(resolution.locations);
  out.mutable_locations()->set_unresolved(locations_.size() - resolution.locations);
}

}  // namespace telesym::profile
