#include "core/elf/mini_debug_info.h"

#include <lzma.h>

#include <algorithm>
#include <new>

#include "absl/cleanup/cleanup.h"
#include "core/base/status_macros.h"

namespace telesym::elf {
namespace {

constexpr size_t kMaxSize = 256 << 20;
// Enough for the dictionary of `xz -9`.
constexpr uint64_t kMaxDecoderMemory = 128 << 20;

absl::StatusOr<std::vector<uint8_t>> InflateXz(Bytes in) {
  lzma_stream stream = LZMA_STREAM_INIT;
  const absl::Cleanup end = [&] { lzma_end(&stream); };
  lzma_ret result = lzma_stream_decoder(&stream, kMaxDecoderMemory, LZMA_CONCATENATED);
  stream.next_in = in.data();
  stream.avail_in = in.size();
  std::vector<uint8_t> out;
  while (result == LZMA_OK && stream.total_out < kMaxSize) {
    if (stream.avail_out == 0) {
      out.resize(std::clamp<size_t>(out.size() * 2, 64 << 10, kMaxSize));
      stream.next_out = out.data() + stream.total_out;
      stream.avail_out = out.size() - stream.total_out;
    }
    result = lzma_code(&stream, LZMA_FINISH);
  }
  switch (result) {
    case LZMA_STREAM_END:
      out.resize(stream.total_out);
      return out;
    case LZMA_OK:
      return absl::DataLossError("it inflates past the limit of 256 MiB");
    case LZMA_MEMLIMIT_ERROR:
      return absl::DataLossError("its xz dictionary passes the limit of 128 MiB");
    case LZMA_MEM_ERROR:
      throw std::bad_alloc();
    default:
      return absl::DataLossError("its xz data is cut short or corrupt");
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<MiniDebugInfo>> ReadMiniDebugInfo(const ElfFile& binary) {
  const Section* section = binary.FindSection(".gnu_debugdata");
  if (section == nullptr || section->data.empty()) return nullptr;
  ASSIGN_OR_RETURN(std::vector<uint8_t> bytes, InflateXz(section->data));
  ASSIGN_OR_RETURN(ElfFile file, ElfFile::Open(bytes));
  const AddressSet code = binary.CodeRanges();
  const AddressSet described = file.CodeRanges();
  if (file.kind() != binary.kind() || file.architecture() != binary.architecture() ||
      !std::ranges::all_of(described.ranges(), [&](AddressRange r) { return code.Covers(r); })) {
    return absl::DataLossError("it describes other code than this file's");
  }
  return std::make_unique<MiniDebugInfo>(MiniDebugInfo{std::move(bytes), std::move(file)});
}

}  // namespace telesym::elf
