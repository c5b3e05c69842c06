#include "client/cli/address_source.h"

#include <unistd.h>

#include <algorithm>
#include <string>
#include <vector>

#include "client/cli/address_parser.h"
#include "client/cli/console.h"
#include "client/cli/input.h"
#include "core/base/line_decoder.h"
#include "core/base/status_macros.h"

namespace telesym::cli {
namespace {

constexpr size_t kBatchSize = 10'000;
constexpr size_t kMaxLineMiB = 4;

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
  std::vector<uint64_t> addresses;
  bool any = false;
  while (true) {
    ASSIGN_OR_RETURN(const std::string bytes, About("standard input", ReadSome(STDIN_FILENO)));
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
    if (addresses.size() >= kBatchSize || !InputIsReady(STDIN_FILENO, absl::ZeroDuration())) {
      RETURN_IF_ERROR(HandleAll(addresses, handle));
      addresses.clear();
    }
  }
}

absl::StatusOr<v1::AddressKind> ParseAddressKind(const std::string& text) {
  if (text == "file-offset") return v1::ADDRESS_KIND_FILE_OFFSET;
  if (text == "virtual-address") return v1::ADDRESS_KIND_VIRTUAL_ADDRESS;
  if (text == "absolute-address") return v1::ADDRESS_KIND_ABSOLUTE_ADDRESS;
  return absl::InvalidArgumentError("\"" + text +
                                    "\" is not file-offset, virtual-address or absolute-address");
}

}  // namespace telesym::cli
