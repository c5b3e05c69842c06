#include "client/cli/profile/remote.h"

#include <algorithm>

#include "absl/time/clock.h"
#include "client/cli/console.h"
#include "client/cli/format.h"
#include "client/cli/profile/summary.h"
#include "client/cpp/client.h"
#include "core/base/status_macros.h"
#include "core/profile/part.h"
#include "core/profile/placement.h"
#include "core/profile/pprof_file.h"

namespace telesym::cli {
namespace {

// A profile above either is sent in parts, without the samples that make up most of it.
constexpr size_t kMaxWholeSize = 32 << 20;
constexpr size_t kMaxLocationsPerCall = 250'000;

class Caller {
 public:
  Caller(client::Client client, absl::Duration timeout, bool infer)
      : client_(std::move(client)), end_(absl::Now() + timeout), infer_(infer) {}

  absl::StatusOr<v1::SymbolizeProfileResponse> Whole(const pprof::Profile& profile) const {
    v1::SymbolizeProfileRequest request;
    request.set_profile(profile.SerializeAsString());
    request.set_no_infer(!infer_);
    for (absl::Duration pause = absl::Milliseconds(100);;
         pause = std::min(2 * pause, absl::Seconds(5))) {
      const absl::Duration wait = std::clamp(end_ - absl::Now(), {}, absl::Minutes(1));
      auto& max_wait = *request.mutable_options()->mutable_max_wait();
      max_wait.set_seconds(absl::ToInt64Seconds(wait));
      max_wait.set_nanos(absl::ToInt64Nanoseconds(wait % absl::Seconds(1)));
      ASSIGN_OR_RETURN(auto response, client_.Call<v1::SymbolizeProfileResponse>(request));
      if (!response.ask_again() || absl::Now() + pause >= end_) return response;
      absl::SleepFor(pause);
    }
  }

  absl::StatusOr<v1::SymbolizeProfileResponse> InParts(pprof::Profile& profile) const {
    const std::vector<int> locations = profile::LocationsByFile(profile);
    profile::Parts parts(profile);
    v1::SymbolizeProfileResponse all;
    size_t size = kMaxLocationsPerCall;
    for (std::span rest(locations); !rest.empty();) {
      size = std::min(size, rest.size());
      const auto response = Whole(parts.Cut(rest.first(size), infer_));
      if (absl::IsResourceExhausted(response.status()) && size > 1) {
        size /= 2;
        continue;
      }
      RETURN_IF_ERROR(response.status());
      ASSIGN_OR_RETURN(const pprof::Profile part, profile::ReadPprof(AsBytes(response->profile())));
      RETURN_IF_ERROR(parts.Merge(part));
      all.mutable_mappings()->MergeFrom(response->mappings());
      all.mutable_locations()->set_symbolized(all.locations().symbolized() +
                                              response->locations().symbolized());
      rest = rest.subspan(size);
    }
    v1::LocationCounts& counts = *all.mutable_locations();
    for (const profile::MappingWork& work : profile::FindWork(profile)) {
      counts.set_unresolved(counts.unresolved() + work.unresolved.size());
    }
    counts.set_kept(profile.location_size() - counts.symbolized() - counts.unresolved());
    if (profile.ByteSizeLong() > profile::kMaxPprofSize) {
      return absl::ResourceExhaustedError(absl::StrCat(
          "with its frames, the profile passes the limit of ", ByteSize(profile::kMaxPprofSize)));
    }
    all.set_profile(profile::WritePprof(profile));
    return all;
  }

 private:
  const client::Client client_;
  const absl::Time end_;
  const bool infer_;
};

}  // namespace

absl::StatusOr<v1::SymbolizeProfileResponse> SymbolizeProfile(const client::ClientOptions& daemon,
                                                              pprof::Profile& profile, bool infer) {
  ASSIGN_OR_RETURN(client::Client client, client::Client::Create(daemon));
  const Caller caller(std::move(client), daemon.timeout, infer);
  if (static_cast<size_t>(profile.location_size()) <= kMaxLocationsPerCall &&
      profile.ByteSizeLong() <= kMaxWholeSize) {
    absl::StatusOr<v1::SymbolizeProfileResponse> response = caller.Whole(profile);
    if (!absl::IsResourceExhausted(response.status())) return response;
  }
  return caller.InParts(profile);
}

void PrintSummary(const v1::SymbolizeProfileResponse& response) {
  for (const std::string& line : Summary(response, /*max_modules=*/50)) Note(line);
}

}  // namespace telesym::cli
