#include "client/cli/address_source.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <string>
#include <vector>

#include "client/cli/address_parser.h"
#include "client/cli/console.h"
#include "core/base/file.h"
#include "core/base/line_decoder.h"
#include "core/base/status_macros.h"

namespace telesym::cli {
namespace {

constexpr size_t kBatchSize = 10'000;
constexpr size_t kReadSize = 64 << 10;
constexpr size_t kMaxLineMiB = 4;

bool InputIsReady(int timeout_ms) {
  pollfd input = {.fd = STDIN_FILENO, .events = POLLIN, .revents = 0};
  return TEMP_FAILURE_RETRY(poll(&input, 1, timeout_ms)) > 0;
}

// Waits for some input. It is empty at the end.
absl::StatusOr<absl::string_view> ReadSome(std::string& buffer) {
  ssize_t count = 0;
  do {
    count = TEMP_FAILURE_RETRY(read(STDIN_FILENO, buffer.data(), buffer.size()));
    // A parent may have left the pipe non-blocking.
  } while (count < 0 && errno == EAGAIN && InputIsReady(/*timeout_ms=*/-1));
  if (count < 0) return ErrnoError("cannot read standard input");
  return absl::string_view(buffer.data(), count);
}

absl::Status HandleAll(std::span<const uint64_t> addresses, BatchHandler handle) {
  while (!addresses.empty()) {
    const size_t count = std::min(addresses.size(), kBatchSize);
    RETURN_IF_ERROR(handle(addresses.first(count)));
    addresses = addresses.subspan(count);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ForEachBatch(std::span<const uint64_t> arguments, BatchHandler handle) {
  if (!arguments.empty()) return HandleAll(arguments, handle);
  if (isatty(STDIN_FILENO) != 0) Note("Enter hex addresses; Ctrl-D ends.");
  LineDecoder decoder;
  AddressParser parser;
  std::string buffer(kReadSize, '\0');
  std::vector<uint64_t> addresses;
  bool any = false;
  while (true) {
    ASSIGN_OR_RETURN(const absl::string_view bytes, ReadSome(buffer));
    for (const std::string& line : decoder.Feed(bytes)) {
      RETURN_IF_ERROR(parser.ParseLine(line, addresses));
    }
    if (decoder.pending_size() > kMaxLineMiB << 20) {
      return absl::InvalidArgumentError(absl::StrCat("line ", parser.line_count() + 1,
                                                     ": it is longer than ", kMaxLineMiB,
                                                     " MiB; put the addresses on several lines"));
    }
    any |= !addresses.empty();
    if (bytes.empty()) {
      if (!any) Warn("standard input has no addresses");
      return HandleAll(addresses, handle);
    }
    if (addresses.size() >= kBatchSize || !InputIsReady(/*timeout_ms=*/0)) {
      RETURN_IF_ERROR(HandleAll(addresses, handle));
      addresses.clear();
    }
  }
}

}  // namespace telesym::cli
