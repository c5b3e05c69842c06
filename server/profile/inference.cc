#include "server/profile/inference.h"

#include <map>
#include <tuple>
#include <vector>

#include "absl/time/clock.h"
#include "core/base/text.h"
#include "server/identify/identifier.h"

namespace telesym::profile {
namespace {

// Each costs a search of the store.
constexpr size_t kMaxVotes = 1000;

// The mappings that share one vote.
using Pool = std::vector<const MappingLookup*>;

// Processes map one file alike. Another build at the same path, in a container or after an update,
// mostly differs in size, and then must not be outvoted.
std::vector<Pool> PoolMappings(std::span<const MappingLookup> lookups) {
  std::map<std::tuple<absl::string_view, uint64_t, uint64_t>, Pool> by_file;
  for (const MappingLookup& lookup : lookups) {
    const pprof::Mapping& mapping = lookup.mapping();
    if (!lookup.id().empty() || !NamesFile(lookup.filename()) || mapping.has_functions() ||
        lookup.placement().kind == Placement::Kind::kKernel) {
      continue;
    }
    const uint64_t size = mapping.memory_limit() - mapping.memory_start();
    by_file[{lookup.filename(), mapping.file_offset(), size}].push_back(&lookup);
  }
  std::vector<Pool> pools;
  pools.reserve(by_file.size());
  for (auto& [file, pool] : by_file) pools.push_back(std::move(pool));
  return pools;
}

// One stack for each location, in order. It ends with that location.
identify::Evidence GatherEvidence(const pprof::Profile& profile, std::span<const int> callees,
                                  const Pool& pool) {
  identify::Evidence evidence = {.stacks = {}, .links_in_doubt = true};
  for (const MappingLookup* lookup : pool) {
    const auto frame = [&](int location, bool calls_previous) {
      return identify::Frame{
          .address = profile.location(location).address() - lookup->placement().origin,
          .kind = lookup->placement().kind == Placement::Kind::kFile
                      ? identify::AddressKind::kFileOffset
                      : identify::AddressKind::kVirtualAddress,
          .role = callees[location] == kCallsNothing ? identify::Role::kExact
                                                     : identify::Role::kProfileCaller,
          .calls_previous = calls_previous};
    };
    for (const int location : lookup->locations()) {
      identify::Stack& stack = evidence.stacks.emplace_back();
      const int callee = callees[location];
      if (callee >= 0 && profile.location(callee).mapping_id() == lookup->mapping().id()) {
        stack.push_back(frame(callee, false));
      }
      stack.push_back(frame(location, !stack.empty()));
    }
  }
  return evidence;
}

v1::ModuleResult ResultOfVote(const Identification& found) {
  if (found.verdict.outcome == identify::Outcome::kOk) return ResultOf(found.build);
  v1::ModuleResult result;
  result.set_message("the profile gives no build ID; " + ValidUtf8(found.verdict.message));
  switch (found.verdict.outcome) {
    case identify::Outcome::kAmbiguous:
      result.set_status(v1::MODULE_STATUS_AMBIGUOUS);
      break;
    case identify::Outcome::kPending:
      result.set_status(v1::MODULE_STATUS_PENDING);
      break;
    case identify::Outcome::kUnavailable:
      result.set_status(v1::MODULE_STATUS_UNAVAILABLE);
      break;
    default:
      result.set_status(v1::MODULE_STATUS_NOT_FOUND);
  }
  return result;
}

absl::Status WriteAnswers(const Identification& found, const Pool& pool, pprof::Profile& profile,
                          FrameWriter& writer, v1::SymbolizeProfileResponse& response) {
  auto stack = found.verdict.answers.begin();
  for (const MappingLookup* lookup : pool) {
    Resolution resolution;
    for (const int position : lookup->locations()) {
      const std::optional<VirtualAddress>& address = stack++->back();
      if (!address) continue;
      Location location;
      found.build->index.Lookup({&*address, 1}, {&location, 1});
      RETURN_IF_ERROR(writer.Write(found.build->index, location, /*inferred=*/true,
                                   *profile.mutable_location(position), resolution));
    }
    v1::ProfileMapping& out = *response.mutable_mappings(lookup->position());
    *out.mutable_result() = ResultOfVote(found);
    out.set_inferred(resolution.locations > 0);
    lookup->Conclude(resolution, out);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status InferFrames(Library& library, const Call& call, absl::Time end_of_wait,
                         std::span<const MappingLookup> lookups, pprof::Profile& profile,
                         FrameWriter& writer, v1::SymbolizeProfileResponse& response) {
  const std::vector<Pool> pools = PoolMappings(lookups);
  if (pools.empty()) return absl::OkStatus();
  if (pools.size() > kMaxVotes) {
    return absl::ResourceExhaustedError(
        absl::StrCat("more files than the limit of ", kMaxVotes,
                     " have no build ID; split it, or set no_infer"));
  }
  const std::vector<int> callees = FindCallees(profile);
  // The writer tells indexes apart by their addresses, so none may be freed while it is in use.
  std::vector<std::shared_ptr<const OpenBuild>> builds;
  for (const Pool& pool : pools) {
    const absl::StatusOr<Identification> found =
        Identify(library, call, {.name = std::string(ModuleName(pool[0]->filename()))},
                 GatherEvidence(profile, callees, pool),
                 std::max(end_of_wait - absl::Now(), absl::ZeroDuration()));
    if (absl::IsInvalidArgument(found.status())) {
      for (const MappingLookup* lookup : pool) {
        *response.mutable_mappings(lookup->position())->mutable_result() =
            Unsupported(About("the profile gives no build ID", found.status()));
      }
      continue;
    }
    RETURN_IF_ERROR(found.status());
    builds.push_back(found->build);
    RETURN_IF_ERROR(WriteAnswers(*found, pool, profile, writer, response));
  }
  return absl::OkStatus();
}

}  // namespace telesym::profile
