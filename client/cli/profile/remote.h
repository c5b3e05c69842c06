// Has the daemon symbolize a profile of any size.
#pragma once

#include "absl/status/statusor.h"
#include "client/cpp/options.h"
#include "core/profile/pprof.pb.h"
#include "telesym/v1/profile.pb.h"

namespace telesym::cli {

// Asks again while builds are being loaded, until the timeout. The reply may list a mapping twice,
// and leave out one that needs no frames. Afterwards `profile` may have some of the frames.
absl::StatusOr<v1::SymbolizeProfileResponse> SymbolizeProfile(const client::ClientOptions& daemon,
                                                              pprof::Profile& profile, bool infer);

// Writes the reply's Summary to standard error.
void PrintSummary(const v1::SymbolizeProfileResponse& response);

}  // namespace telesym::cli
