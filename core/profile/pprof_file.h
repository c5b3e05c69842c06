// Reads and writes pprof files.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "core/base/bytes.h"
#include "core/profile/pprof.pb.h"

namespace telesym::profile {

// The most bytes that a profile may have, inflated.
inline constexpr uint64_t kMaxPprofSize = 1 << 30;
// A record of two bytes takes about a hundred in memory, so records have a limit too: one for
// this many bytes of the limit on size.
inline constexpr uint64_t kBytesPerRecord = 16;

// Reads a pprof file, gzipped or not, and checks it with CheckPprof. Fails with RESOURCE_EXHAUSTED
// past a limit, and otherwise with INVALID_ARGUMENT.
absl::StatusOr<pprof::Profile> ReadPprof(Bytes file, uint64_t max_size = kMaxPprofSize);
// The same, into a message that may be on an arena.
absl::Status ReadPprof(Bytes file, uint64_t max_size, pprof::Profile& profile);

// Passes if IDs are unique and not 0, every ID and string number refers to something, and each
// sample has a value for each sample type. Only a location's mapping may be absent.
absl::Status CheckPprof(const pprof::Profile& profile);

// The gzipped file. The profile must be under protobuf's limit of 2 GiB.
std::string WritePprof(const pprof::Profile& profile);

}  // namespace telesym::profile
