// Where a store is, and how to reach it.
#pragma once

#include <cstdint>
#include <string>

#include "absl/time/time.h"

namespace telesym {

// What is empty comes from the AWS variables and files.
struct S3Options {
  enum class Addressing { kAuto, kPath, kVirtualHost };

  std::string endpoint;
  std::string region;
  std::string ca_file;
  Addressing addressing = Addressing::kAuto;
  // How long S3 may be silent during a read. A write may take several times as long.
  absl::Duration timeout = absl::Seconds(5);
};

struct StoreOptions {
  // A directory, or s3://BUCKET[/PREFIX].
  std::string location;

  // The rest is only for S3.
  S3Options s3;
  // If empty, a folder in the user's cache directory.
  std::string disk_cache;
  uint64_t disk_cache_size = uint64_t{20} << 30;
};

}  // namespace telesym
