#include "client/cli/decompressor.h"

#include <archive.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <new>
#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "core/base/status_macros.h"

namespace telesym::cli {
namespace {

constexpr size_t kBlockSize = 64 << 10;
constexpr size_t kSignatureSize = 16;
// No compressor makes its input twice as large. This much more leaves room for a package's headers.
constexpr uint64_t kMaxPadding = 64 << 20;

// libarchive tells a filter only by running it, with every other that then fits. `compress` is left
// out because 3.6 crashes when it is chosen by hand.
int FilterOf(absl::string_view head) {
  const auto has = [head](absl::string_view bytes, size_t offset = 0) {
    return head.size() >= offset && absl::StartsWith(head.substr(offset), bytes);
  };
  if (has("\x1f\x8b\x08")) return ARCHIVE_FILTER_GZIP;
  if (has("BZh") && (has("1AY&SY", 4) || has("\x17\x72\x45\x38\x50\x90", 4))) {
    return ARCHIVE_FILTER_BZIP2;
  }
  if (has({"\xfd\x37zXZ\0", 6})) return ARCHIVE_FILTER_XZ;
  // The second is a skippable frame, as pzstd starts with.
  if (has("\x28\xb5\x2f\xfd") || (has("\x2a\x4d\x18", 1) && (head[0] & 0xf0) == 0x50)) {
    return ARCHIVE_FILTER_ZSTD;
  }
  if (has("\x04\x22\x4d\x18") || has("\x02\x21\x4c\x18")) return ARCHIVE_FILTER_LZ4;
  if (has("LZIP\x01")) return ARCHIVE_FILTER_LZIP;
  // It has no signature: these are the usual properties, and the top of a size that may be unknown.
  if (has({"\x5d\0\0", 3}) && (has("\xff\xff", 11) || has({"\0\0", 2}, 11)) &&
      !has({"\0\0", 2}, 3)) {
    return ARCHIVE_FILTER_LZMA;
  }
  return has("\xed\xab\xee\xdb") ? ARCHIVE_FILTER_RPM : ARCHIVE_FILTER_NONE;
}

}  // namespace

class Decompressor::Layer {
 public:
  // The file itself has no source, and no budget.
  Layer(int filter, Layer* source, uint64_t* budget)
      : source_(source), filter_(filter), budget_(budget) {}
  Layer(const Layer&) = delete;
  Layer& operator=(const Layer&) = delete;
  virtual ~Layer() = default;

  // The next bytes, which last until the next call. It is empty at the end.
  absl::StatusOr<absl::string_view> Next() {
    if (std::exchange(peeked_, false) && !head_.empty()) return head_;
    RETURN_IF_ERROR(fault_);
    absl::StatusOr<absl::string_view> block = Produce();
    fault_ = block.ok() ? Charge(block->size()) : block.status();
    RETURN_IF_ERROR(fault_);
    return block;
  }

  // Enough of the start to tell a format by. It comes before Next, which gives any failure.
  absl::string_view Peek() {
    while (head_.size() < kSignatureSize) {
      const absl::string_view block = Next().value_or("");
      if (block.empty()) break;
      head_.append(block.data(), block.size());
    }
    peeked_ = true;
    return head_;
  }

  int Feed(archive* reader) {
    const auto read = [](archive*, void* self, const void** data) -> la_ssize_t {
      const absl::StatusOr<absl::string_view> block = static_cast<Layer*>(self)->Next();
      if (!block.ok()) return ARCHIVE_FATAL;
      *data = block->data();
      return static_cast<la_ssize_t>(block->size());
    };
    return archive_read_open(reader, this, nullptr, read, nullptr);
  }

  int filter() const { return filter_; }
  uint64_t produced() const { return produced_; }
  const absl::Status& fault() const { return fault_; }
  void set_sink(const Layer* sink) { sink_ = sink; }

 protected:
  virtual absl::StatusOr<absl::string_view> Produce() = 0;

  Layer* const source_;

 private:
  absl::Status Charge(uint64_t size) {
    produced_ += size;
    if (budget_ == nullptr) return absl::OkStatus();
    if (size > *budget_) return absl::ResourceExhaustedError("it inflates to too much");
    *budget_ -= size;
    if (sink_ == nullptr || produced_ / 2 <= sink_->produced_ + kMaxPadding / 2) {
      return absl::OkStatus();
    }
    return absl::InvalidArgumentError(
        absl::StrCat("an inner layer of compression has more padding than the limit of ",
                     kMaxPadding >> 20, " MiB"));
  }

  const int filter_;
  uint64_t* const budget_;
  const Layer* sink_ = nullptr;  // The layer that reads this one.
  std::string head_;
  bool peeked_ = false;
  uint64_t produced_ = 0;
  absl::Status fault_;
};

namespace {

using Layer = Decompressor::Layer;

class FileLayer final : public Layer {
 public:
  explicit FileLayer(const File& file)
      : Layer(ARCHIVE_FILTER_NONE, nullptr, nullptr), file_(file) {}

 private:
  absl::StatusOr<absl::string_view> Produce() override {
    ASSIGN_OR_RETURN(block_, file_.Read(produced(), kBlockSize));
    return block_;
  }

  const File& file_;
  std::string block_;
};

// Through zlib, since libarchive 3.6 does not check gzip's CRC.
class GzipLayer final : public Layer {
 public:
  GzipLayer(Layer& source, uint64_t& budget) : Layer(ARCHIVE_FILTER_GZIP, &source, &budget) {
    constexpr int kExpectGzip = 16;
    if (inflateInit2(&stream_, MAX_WBITS + kExpectGzip) != Z_OK) throw std::bad_alloc();
  }
  ~GzipLayer() override { inflateEnd(&stream_); }

 private:
  absl::StatusOr<absl::string_view> Produce() override {
    stream_.next_out = block_.data();
    stream_.avail_out = block_.size();
    while (!ended_ && stream_.avail_out == block_.size()) {
      if (stream_.avail_in == 0) {
        ASSIGN_OR_RETURN(const absl::string_view input, source_->Next());
        stream_.next_in = const_cast<uint8_t*>(AsBytes(input).data());
        stream_.avail_in = input.size();
      }
      if (std::exchange(between_members_, false)) {
        // As gzip does, it ignores what follows the last member, such as a tape's zeros.
        ended_ = stream_.avail_in == 0 || *stream_.next_in != 0x1f;
        if (ended_) break;
        inflateReset(&stream_);
      }
      const int result = inflate(&stream_, Z_NO_FLUSH);
      between_members_ = result == Z_STREAM_END;
      if (result == Z_BUF_ERROR) return absl::InvalidArgumentError("truncated gzip input");
      if (result != Z_OK && result != Z_STREAM_END) {
        return absl::DataLossError(
            absl::StrCat("gzip: ", stream_.msg != nullptr ? stream_.msg : zError(result)));
      }
    }
    return AsText(Bytes(block_).first(block_.size() - stream_.avail_out));
  }

  z_stream stream_ = {};
  std::array<uint8_t, kBlockSize> block_ = {};
  bool between_members_ = false;
  bool ended_ = false;
};

// Exactly one of libarchive's filters.
class FilterLayer final : public Layer {
 public:
  FilterLayer(int filter, Layer& source, uint64_t& budget)
      : Layer(filter, &source, &budget), reader_(archive_read_new(), archive_read_free) {
    if (reader_ == nullptr) throw std::bad_alloc();
  }

 private:
  absl::StatusOr<absl::string_view> Produce() override {
    if (ended_) return absl::string_view();
    if (!std::exchange(started_, true)) RETURN_IF_ERROR(Start());
    const void* data = nullptr;
    size_t size = 0;
    la_int64_t offset = 0;
    const int result = archive_read_data_block(reader_.get(), &data, &size, &offset);
    if (result != ARCHIVE_OK && result != ARCHIVE_EOF) return Error();
    // To some filters, a source that fails looks like one that has ended.
    ended_ = size == 0;
    if (ended_) RETURN_IF_ERROR(source_->fault());
    return absl::string_view(static_cast<const char*>(data), size);
  }

  absl::Status Start() {
    // For a filter that it was built without, libarchive warns and would run a program instead.
    if (archive_read_support_filter_by_code(reader_.get(), filter()) != ARCHIVE_OK) {
      return absl::InvalidArgumentError("libarchive was built without its compression");
    }
    archive_entry* entry = nullptr;
    const bool open = archive_read_append_filter(reader_.get(), filter()) == ARCHIVE_OK &&
                      archive_read_support_format_raw(reader_.get()) == ARCHIVE_OK &&
                      source_->Feed(reader_.get()) == ARCHIVE_OK &&
                      archive_read_next_header(reader_.get(), &entry) == ARCHIVE_OK;
    return open ? absl::OkStatus() : Error();
  }

  absl::Status Error() const {
    RETURN_IF_ERROR(source_->fault());
    const char* cause = archive_error_string(reader_.get());
    return absl::InvalidArgumentError(cause != nullptr ? cause : "decompression failed");
  }

  const std::unique_ptr<archive, int (*)(archive*)> reader_;
  bool started_ = false;
  bool ended_ = false;
};

}  // namespace

Decompressor::Decompressor() = default;
Decompressor::~Decompressor() = default;

bool Decompressor::IsCompressed(Bytes head) {
  return FilterOf(AsText(head)) != ARCHIVE_FILTER_NONE;
}

std::unique_ptr<Decompressor> Decompressor::Open(const File& file, int max_layers,
                                                 uint64_t& budget) {
  std::unique_ptr<Decompressor> all(new Decompressor);
  all->layers_.push_back(std::make_unique<FileLayer>(file));
  while (all->layers() < max_layers) {
    Layer& source = *all->layers_.back();
    const int filter = FilterOf(source.Peek());
    if (filter == ARCHIVE_FILTER_NONE) break;
    if (filter == ARCHIVE_FILTER_GZIP) {
      all->layers_.push_back(std::make_unique<GzipLayer>(source, budget));
    } else {
      all->layers_.push_back(std::make_unique<FilterLayer>(filter, source, budget));
    }
    source.set_sink(all->layers_.back().get());
  }
  return all;
}

int Decompressor::Feed(archive* reader) { return layers_.back()->Feed(reader); }

absl::Status Decompressor::Drain() {
  // An inner layer may end before the one around it.
  for (size_t i = layers_.size() - 1; i > 0; --i) {
    for (bool more = true; more;) {
      ASSIGN_OR_RETURN(const absl::string_view block, layers_[i]->Next());
      more = !block.empty();
    }
  }
  return absl::OkStatus();
}

const absl::Status& Decompressor::fault() const { return layers_.back()->fault(); }

bool Decompressor::Has(int filter) const {
  return std::ranges::any_of(layers_, [&](const auto& layer) { return layer->filter() == filter; });
}

uint64_t Decompressor::inflated() const {
  uint64_t total = 0;
  for (size_t i = 1; i < layers_.size(); ++i) total += layers_[i]->produced();
  return total;
}

}  // namespace telesym::cli
