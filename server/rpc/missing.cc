// The handlers of FindMissing and ListWanted.

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "core/base/status_macros.h"
#include "server/rpc/method.h"
#include "telesym/v1/artifacts.pb.h"

namespace telesym {
namespace {

constexpr int kMaxIds = 10'000;
constexpr int kDefaultLimit = 100;
// Once a request has had this much of its files hashed, the others are checked by their sizes.
constexpr uint64_t kMaxHashedSize = 1 << 30;

// Whether uploading a file again could add to the store, by restoring or retrying its members.
absl::StatusOr<bool> LacksMembers(const Catalog& catalog, const BuildRecord& build,
                                  std::optional<BlobCheck> check) {
  for (const FileRecord& file : build.files) {
    for (const Member& member : file.facts().members()) {
      const absl::StatusOr<ModuleId> id = ModuleId::Parse(member.facts().id());
      if (!id.ok()) return true;
      const absl::StatusOr<BuildRecord> holder = catalog.Read(*id);
      if (absl::IsUnavailable(holder.status())) return holder.status();
      if (!holder.ok() || !holder->Holds(member.sha256()) ||
          (holder->IsContributed() && !build.IsContributed()))
        return true;
      if (!check) continue;
      const auto copy = std::ranges::find(holder->files, member.sha256(), &FileRecord::sha256);
      if (!catalog.HasSoundBlob(*copy, *check)) return true;
    }
  }
  return false;
}

// For one who would upload the build, neither a contribution nor a shared build will do: either may
// go away without their knowing.
absl::StatusOr<bool> IsMissing(Library& library, const ModuleId& id, bool to_upload,
                               uint64_t& hashed) {
  const absl::StatusOr<Library::Found> found = library.Find(id);
  if (absl::IsUnavailable(found.status())) return found.status();
  if (!found.ok()) return !absl::IsFailedPrecondition(found.status());
  const BuildRecord& build = found->build;
  if (to_upload && (found->holder != &library || build.IsContributed())) return true;
  if (id.kind() != ModuleId::Kind::kSha256) return false;
  // Other files may have been given this one's digest as their ID.
  const auto held =
      std::ranges::find(build.files, absl::BytesToHexString(id.value()), &FileRecord::sha256);
  if (held == build.files.end()) return true;
  std::optional<BlobCheck> check;
  if (to_upload) {
    check = hashed < kMaxHashedSize ? BlobCheck::kDigest : BlobCheck::kSize;
    hashed += held->size();
    // The answer stands for an upload, so it must not lose a race with the build's expiry.
    FileRecord file = *held;
    file.clear_blob();
    const absl::Status kept =
        library.catalog().Add(build.id, file, /*replace=*/false, *check).status();
    if (absl::IsAborted(kept)) return true;
    RETURN_IF_ERROR(kept);
  }
  return LacksMembers(found->holder->catalog(), build, check);
}

absl::Status FindMissing(Library& library, const v1::FindMissingRequest& request, const Call& call,
                         v1::FindMissingResponse& response) {
  if (request.ids_size() > kMaxIds) {
    return absl::InvalidArgumentError(
        absl::StrFormat("the request has more IDs than the limit of %d; split it", kMaxIds));
  }
  std::vector<std::pair<const std::string*, ModuleId>> absent;
  uint64_t hashed = 0;
  for (const std::string& text : request.ids()) {
    if (call.cancelled()) return CallCancelled();
    ASSIGN_OR_RETURN(const ModuleId id, ModuleId::Parse(text));
    ASSIGN_OR_RETURN(
        const bool missing,
        IsMissing(library, id, call.caller.May(kUploadScope) && !request.claim(), hashed));
    if (missing) absent.emplace_back(&text, id);
  }
  // Only a call that succeeds may claim, or nobody would send the build.
  absl::flat_hash_set<std::string> won;  // A request may name one build twice.
  for (const auto& [text, id] : absent) {
    if (request.claim() && library.wanted().Claim(id, absl::Now())) won.insert(id.ToString());
    const bool taken = request.claim() && !won.contains(id.ToString());
    *(taken ? response.add_claimed_ids() : response.add_missing_ids()) = *text;
  }
  return absl::OkStatus();
}

absl::Status ListWanted(Library& library, const v1::ListWantedRequest& request, const Call& call,
                        v1::ListWantedResponse& response) {
  const int64_t limit = request.limit() == 0 ? kDefaultLimit : request.limit();
  for (const WantedBuilds::Entry& entry : library.wanted().ByCost()) {
    if (response.builds_size() == limit) break;
    if (call.cancelled()) return CallCancelled();
    // It may have come since, and through another daemon.
    const absl::Status found = library.Find(entry.id).status();
    if (absl::IsUnavailable(found)) return found;
    // Unlike in FindMissing, any build will do for a `sha256:` ID, as it does for a lookup.
    if (!absl::IsNotFound(found)) {
      library.wanted().Forget(entry.id);
      continue;
    }
    v1::WantedBuild& build = *response.add_builds();
    build.set_id(entry.id.ToString());
    build.set_name(entry.name);
    build.set_address_count(entry.addresses);
    build.mutable_last_time()->set_seconds(absl::ToUnixSeconds(entry.last_time));
  }
  return absl::OkStatus();
}

const MethodRegistration kMethods = {Unary(FindMissing), Unary(ListWanted)};

}  // namespace
}  // namespace telesym
