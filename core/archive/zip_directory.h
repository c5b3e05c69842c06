// A ZIP file's central directory. libarchive does not say where an entry's bytes lie, and a device
// names code by just that.
#pragma once

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "core/archive/zip_entry.h"
#include "core/base/bytes.h"

namespace telesym::archive {

inline constexpr uint64_t kMaxZipEntries = 200'000;
// The agent library has the same limit.
inline constexpr uint64_t kMaxZipTailSize = 64 << 20;

struct ZipDirectory {
  // The file from the start of the directory to its end.
  Bytes tail;
  // In the order of the file, whatever the directory's. None overlap, but names may repeat.
  std::vector<ZipEntry> entries;
};

// Whether the bytes start with an entry, as Android requires of an archive.
bool HasZipMagic(Bytes bytes);

// Touches only the tail. The result points into `file`.
absl::StatusOr<ZipDirectory> ReadZipDirectory(Bytes file);

// These two tell what a file is meant to be, even if ReadZipDirectory refuses it.

// Nothing if the directory is lost, or breaks off without the name.
std::optional<bool> ZipDirectoryLists(Bytes file, absl::string_view name);
// The names of the first entries, from their local headers.
std::vector<absl::string_view> LeadingZipNames(Bytes file);

}  // namespace telesym::archive
