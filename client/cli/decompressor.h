// Takes a file's layers of compression off. libarchive would stack its filters itself, but then an
// inner one can swallow the output of the others for hours without once returning.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/bytes.h"
#include "core/base/file.h"

struct archive;

namespace telesym::cli {

// It fails with RESOURCE_EXHAUSTED once `budget` is spent, DATA_LOSS if gzip's data is wrong, and
// INVALID_ARGUMENT for other damage. A message gives only the cause.
class Decompressor {
 public:
  class Layer;

  static bool IsCompressed(Bytes head);

  // It takes off up to `max_layers`, and takes what each of them puts out from `budget`. `file` and
  // `budget` must outlive it.
  static std::unique_ptr<Decompressor> Open(const File& file, int max_layers, uint64_t& budget);
  ~Decompressor();

  // Opens `reader` on what is inside the layers, and returns libarchive's result.
  int Feed(archive* reader);
  // Reads to the end, where the checksums are.
  absl::Status Drain();

  // Why the reader was given no more.
  const absl::Status& fault() const;
  int layers() const { return static_cast<int>(layers_.size()) - 1; }
  // Whether a layer has this ARCHIVE_FILTER code.
  bool Has(int filter) const;
  // The bytes that all layers have put out.
  uint64_t inflated() const;

 private:
  Decompressor();

  // The file itself comes first.
  std::vector<std::unique_ptr<Layer>> layers_;
};

}  // namespace telesym::cli
