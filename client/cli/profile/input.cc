#include "client/cli/profile/input.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/cli/console.h"
#include "client/cli/spool.h"
#include "core/base/mapped_memory.h"
#include "core/base/status_macros.h"
#include "core/perf/perf_data.h"
#include "core/profile/pprof_file.h"

namespace telesym::cli {
namespace {

constexpr uint64_t kMaxStreamSize = uint64_t{16} << 30;

absl::StatusOr<MappedMemory> MapInput(const std::string& path) {
  if (path == "-" && isatty(STDIN_FILENO) != 0) {
    return absl::InvalidArgumentError("it is a terminal; name a file, or pipe a profile in");
  }
  const File file(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat info = {};
  if (file.fd() < 0 || fstat(file.fd(), &info) != 0) return ErrnoError("cannot read");
  if (S_ISREG(info.st_mode)) return MappedMemory::OfFile(file);
  ASSIGN_OR_RETURN(const File spool, NewSpool());
  std::string chunk(1 << 20, '\0');
  for (uint64_t size = 0; size <= kMaxStreamSize;) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(file.fd(), chunk.data(), chunk.size()));
    if (count < 0) return ErrnoError("cannot read");
    if (count == 0) return MappedMemory::OfFile(spool);
    RETURN_IF_ERROR(AppendToSpool(spool, absl::string_view(chunk).substr(0, count)));
    size += count;
  }
  return absl::ResourceExhaustedError(
      absl::StrCat("the stream passes the limit of ", kMaxStreamSize >> 30, " GiB"));
}

absl::StatusOr<pprof::Profile> Read(const std::string& path) {
  ASSIGN_OR_RETURN(const MappedMemory file, MapInput(path));
  if (!IsPerfData(file.bytes())) return profile::ReadPprof(file.bytes());
  ASSIGN_OR_RETURN(PerfData data, ReadPerfData(file.bytes()));
  for (const std::string& warning : data.warnings) Warn(InputName(path) + ": " + warning);
  RETURN_IF_ERROR(profile::CheckPprof(data.profile));
  return std::move(data.profile);
}

}  // namespace

absl::StatusOr<pprof::Profile> ReadProfile(const std::string& path) {
  return About(InputName(path), Read(path));
}

}  // namespace telesym::cli
