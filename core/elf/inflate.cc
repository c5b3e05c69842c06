#include "core/elf/inflate.h"

#include <elf.h>
#include <isa-l/igzip_lib.h>
#include <libdeflate.h>
#include <zstd.h>

#include <algorithm>
#include <memory>
#include <new>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/base/byte_reader.h"
#include "core/base/status_macros.h"
#include "core/elf/relocate.h"

namespace telesym::elf {
namespace {

constexpr uint32_t kZlib = ELFCOMPRESS_ZLIB;
constexpr uint32_t kZstd = 2;

struct Compressed {
  uint32_t method;
  uint64_t size;
  Bytes data;
};

bool IsCompressed(const Section& section) {
  return (section.flags & SHF_COMPRESSED) != 0 || absl::StartsWith(section.name, ".zdebug_");
}

Compressed ReadHeader(const ElfFile& file, const Section& section) {
  if ((section.flags & SHF_COMPRESSED) == 0) {
    ByteReader reader(section.data, std::endian::big);
    const uint32_t method = AsText(reader.Take(4)) == "ZLIB" ? kZlib : 0;
    const uint64_t size = reader.U64();
    return {method, size, reader.Take(reader.remaining())};
  }
  ByteReader reader(section.data, file.order());
  const int word = file.is_64_bit() ? 8 : 4;
  const uint32_t method = reader.U32();
  reader.Skip(word - 4);
  const uint64_t size = reader.Unsigned(word);
  reader.Skip(word);
  return {method, size, reader.Take(reader.remaining())};
}

absl::Status Damaged(absl::string_view section, absl::string_view cause) {
  return absl::DataLossError(absl::StrCat(section, " ", cause));
}

absl::StatusOr<Compressed> ReadCheckedHeader(const ElfFile& file, const Section& section) {
  const Compressed in = ReadHeader(file, section);
  if (in.method != kZlib && in.method != kZstd) {
    return Damaged(section.name, "is compressed in an unknown way");
  }
  // Deflate cannot shrink data more than 1,032 times, nor zstd more than 32,768.
  if (in.size / (in.method == kZlib ? 1032 : 32768) > in.data.size()) {
    return Damaged(section.name, "claims a size that its bytes cannot inflate to");
  }
  return in;
}

// libdeflate is a sixth faster than ISA-L, but cannot stop part of the way.
bool Inflate(const Compressed& in, std::span<uint8_t> out) {
  if (in.method == kZstd) {
    return ZSTD_decompress(out.data(), out.size(), in.data.data(), in.data.size()) == out.size();
  }
  const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> inflater(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!inflater) throw std::bad_alloc();
  return libdeflate_zlib_decompress(inflater.get(), in.data.data(), in.data.size(), out.data(),
                                    out.size(), nullptr) == LIBDEFLATE_SUCCESS;
}

}  // namespace

bool IsDebugSection(const Section& section, absl::string_view name) {
  absl::string_view rest = section.name;
  return (absl::ConsumePrefix(&rest, ".debug_") || absl::ConsumePrefix(&rest, ".zdebug_")) &&
         rest == name && !section.data.empty();
}

const Section* FindDebugSection(const ElfFile& file, absl::string_view name) {
  const auto section = std::ranges::find_if(
      file.sections(), [&](const Section& s) { return IsDebugSection(s, name); });
  return section == file.sections().end() ? nullptr : &*section;
}

uint64_t AddressBias(const ElfFile& file) {
  return file.kind() == ElfFile::Kind::kModule ? kRelocationBias : 0;
}

uint64_t InflatedSize(const ElfFile& file, const Section& section) {
  return IsCompressed(section) ? ReadHeader(file, section).size : section.data.size();
}

absl::StatusOr<Bytes> Inflater::Contents(const ElfFile& file, const Section& section) {
  const bool is_module = file.kind() == ElfFile::Kind::kModule;
  if (!IsCompressed(section) && !is_module) return section.data;
  ASSIGN_OR_RETURN(const std::span<uint8_t> contents, Copy(file, section));
  const absl::Status status = is_module ? Relocate(file, section, contents) : absl::OkStatus();
  if (status.ok()) return Bytes(contents);
  return absl::Status(status.code(), absl::StrCat(section.name, " ", status.message()));
}

absl::StatusOr<std::span<uint8_t>> Inflater::Copy(const ElfFile& file, const Section& section) {
  if (!IsCompressed(section)) {
    MappedMemory& buffer = buffers_.emplace_back(MappedMemory::Allocate(section.data.size()));
    std::ranges::copy(section.data, buffer.writable().begin());
    return buffer.writable();
  }
  ASSIGN_OR_RETURN(const Compressed in, ReadCheckedHeader(file, section));
  MappedMemory& buffer = buffers_.emplace_back(MappedMemory::Allocate(in.size));
  if (!Inflate(in, buffer.writable())) return Damaged(section.name, "does not inflate");
  MappedMemory::DropFilePages(in.data);
  return buffer.writable();
}

bool InflatingStream::CanRead(const ElfFile& file, const Section& section) {
  return file.kind() != ElfFile::Kind::kModule && IsCompressed(section) &&
         ReadHeader(file, section).method == kZlib;
}

absl::StatusOr<std::unique_ptr<InflatingStream>> InflatingStream::Open(const ElfFile& file,
                                                                       const Section& section) {
  ASSIGN_OR_RETURN(const Compressed in, ReadCheckedHeader(file, section));
  return std::unique_ptr<InflatingStream>(new InflatingStream(section.name, in.data, in.size));
}

InflatingStream::InflatingStream(absl::string_view name, Bytes input, uint64_t size)
    : name_(name),
      input_(input),
      output_(MappedMemory::Allocate(size)),
      state_(std::make_unique<inflate_state>()) {
  isal_inflate_init(state_.get());
  state_->crc_flag = ISAL_ZLIB;
}

InflatingStream::~InflatingStream() = default;

void InflatingStream::InflateMore() {
  // Small enough to be in the cache still when it is read. Each call copies 64 KiB of history.
  constexpr uint64_t kStep = 512 << 10;
  const uint64_t in = std::min(input_.size() - consumed_, 2 * kStep);
  const uint64_t out = std::min(bytes().size() - inflated_, kStep);
  state_->next_in = const_cast<uint8_t*>(input_.data() + consumed_);
  state_->avail_in = in;
  state_->next_out = output_.writable().data() + inflated_;
  state_->avail_out = out;
  const bool ended = state_->block_state == ISAL_BLOCK_FINISH;
  damaged_ = ended || isal_inflate(state_.get()) != ISAL_DECOMP_OK ||
             (state_->avail_in == in && state_->avail_out == out &&
              state_->block_state != ISAL_BLOCK_FINISH);
  consumed_ += in - state_->avail_in;
  inflated_ += out - state_->avail_out;
  MappedMemory::DropFilePages(TakeHugePages(input_.first(consumed_), dropped_));
}

bool InflatingStream::Reach(uint64_t end) {
  while (!damaged_ && inflated_ < std::min<uint64_t>(end, bytes().size())) InflateMore();
  return !damaged_;
}

void InflatingStream::Discard(uint64_t end) {
  MappedMemory::Discard(TakeHugePages(output_.writable().first(end), discarded_));
}

absl::Status InflatingStream::Finish() {
  while (!damaged_ && state_->block_state != ISAL_BLOCK_FINISH) {
    Discard(inflated_);
    InflateMore();
  }
  if (damaged_ || inflated_ != bytes().size()) return Damaged(name_, "does not inflate");
  return absl::OkStatus();
}

}  // namespace telesym::elf
