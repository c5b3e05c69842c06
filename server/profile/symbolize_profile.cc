// The handler of SymbolizeProfile.

#include <vector>

#include "absl/strings/str_format.h"
#include "core/base/text.h"
#include "core/profile/pprof_file.h"
#include "server/profile/inference.h"
#include "server/profile/mapping_lookup.h"

namespace telesym::profile {
namespace {

// Those of the lookup engine.
constexpr size_t kMaxMappings = 10'000;
constexpr size_t kMaxLocations = 1'000'000;
// Each kernel's mapping costs a search of its build for a symbol.
constexpr size_t kMaxKernels = 100;
constexpr uint64_t kMaxFrameBytes = 512 << 20;

// Gives each mapping its entry in the reply, as it is before any lookup.
absl::Status ListMappings(const pprof::Profile& profile, std::span<const MappingWork> work,
                          v1::SymbolizeProfileResponse& response) {
  size_t size = 0;
  for (int i = 0; i < profile.mapping_size(); ++i) {
    const pprof::Mapping& mapping = profile.mapping(i);
    v1::ProfileMapping& out = *response.add_mappings();
    out.set_id(mapping.id());
    out.set_filename(ValidUtf8(ShortString(profile, mapping.filename())));
    out.set_build_id(ValidUtf8(ShortString(profile, mapping.build_id())));
    out.mutable_locations()->set_kept(work[i].kept);
    out.mutable_locations()->set_unresolved(work[i].unresolved.size());
    size += sizeof(out) + out.filename().size() + out.build_id().size();
    if (size > kMaxMessageSize) return ReplyTooLarge();
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<MappingLookup>> PlanLookups(pprof::Profile& profile,
                                                       std::span<const MappingWork> work) {
  std::vector<MappingLookup> lookups;
  size_t locations = 0;
  size_t kernels = 0;
  for (int i = 0; i < profile.mapping_size(); ++i) {
    if (work[i].unresolved.empty()) continue;
    const MappingLookup& lookup = lookups.emplace_back(profile, i, work[i].unresolved);
    locations += lookup.locations().size();
    kernels += lookup.placement().kind == Placement::Kind::kKernel &&
               lookup.placement().symbol != "_stext";
    if (lookups.size() > kMaxMappings || locations > kMaxLocations || kernels > kMaxKernels) {
      return absl::ResourceExhaustedError(absl::StrFormat(
          "the profile needs frames for more than the limit of %d locations, %d mappings or %d "
          "kernels; split it",
          kMaxLocations, kMaxMappings, kMaxKernels));
    }
  }
  return lookups;
}

absl::Status FillIn(Library& library, const v1::SymbolizeProfileRequest& request, const Call& call,
                    std::span<const MappingLookup> lookups, pprof::Profile& profile,
                    v1::SymbolizeProfileResponse& response) {
  const google::protobuf::Duration& wait = request.options().max_wait();
  const absl::Time end_of_wait = call.EndOfWait(
      request.options().has_max_wait() ? absl::Seconds(wait.seconds() + wait.nanos() / 1e9)
                                       : Call::kMaxWait);
  Modules modules;
  size_t locations = 0;
  for (const MappingLookup& lookup : lookups) {
    locations += lookup.locations().size();
    if (!lookup.id().empty()) {
      *modules.Add() = lookup.AsModule();
    } else {
      *response.mutable_mappings(lookup.position())->mutable_result() =
          Unsupported(absl::InvalidArgumentError("the profile gives no build ID"));
    }
  }
  ASSIGN_OR_RETURN(const std::vector<ModuleLookup> answers,
                   ModuleLookup::OpenAll(library, modules, request.options(), call));
  FrameWriter writer(profile, {request.options().linkage_names_only(), kMaxFrameBytes});
  writer.Reserve(locations);
  auto answer = answers.begin();
  for (const MappingLookup& lookup : lookups) {
    if (lookup.id().empty()) continue;
    if (call.cancelled()) return CallCancelled();
    RETURN_IF_ERROR(lookup.Fill(*answer++, writer, *response.mutable_mappings(lookup.position())));
  }
  if (request.no_infer()) return absl::OkStatus();
  return InferFrames(library, call, end_of_wait, lookups, profile, writer, response);
}

void Total(const MappingWork& unmapped, v1::SymbolizeProfileResponse& response) {
  v1::LocationCounts& total = *response.mutable_locations();
  total.set_kept(unmapped.kept);
  total.set_unresolved(unmapped.unresolved.size());
  for (const v1::ProfileMapping& mapping : response.mappings()) {
    total.set_kept(total.kept() + mapping.locations().kept());
    total.set_symbolized(total.symbolized() + mapping.locations().symbolized());
    total.set_unresolved(total.unresolved() + mapping.locations().unresolved());
    const v1::ModuleStatus status = mapping.result().status();
    if (status == v1::MODULE_STATUS_PENDING || status == v1::MODULE_STATUS_UNAVAILABLE) {
      response.set_ask_again(true);
    }
  }
}

absl::Status SymbolizeProfile(Library& library, const v1::SymbolizeProfileRequest& request,
                              const Call& call, v1::SymbolizeProfileResponse& response) {
  // Without an arena, a fifth of the call goes on freeing lines one by one.
  google::protobuf::ArenaOptions blocks;
  blocks.max_block_size = 1 << 20;
  google::protobuf::Arena arena(blocks);
  auto& profile = *google::protobuf::Arena::CreateMessage<pprof::Profile>(&arena);
  RETURN_IF_ERROR(ReadPprof(AsBytes(request.profile()), kMaxMessageSize, profile));
  const std::vector<MappingWork> work = FindWork(profile);
  RETURN_IF_ERROR(ListMappings(profile, work, response));
  ASSIGN_OR_RETURN(const std::vector<MappingLookup> lookups, PlanLookups(profile, work));
  RETURN_IF_ERROR(FillIn(library, request, call, lookups, profile, response));
  Total(work.back(), response);
  response.set_profile(WritePprof(profile));
  return response.ByteSizeLong() > kMaxMessageSize ? ReplyTooLarge() : absl::OkStatus();
}

const MethodRegistration kMethods = {Unary(SymbolizeProfile)};

}  // namespace
}  // namespace telesym::profile
