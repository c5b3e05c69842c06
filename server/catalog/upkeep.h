// What uploads and housekeeping tell each other through the store: marks, records of use, pointers.
//
// A collector marks what it means to remove, reads the catalog again, and removes what is still
// unwanted. An upload writes its manifest or a record of use, and then looks for marks. Each writes
// before it reads, so one of them sees the other, however slow either is.
#pragma once

#include <string>
#include <vector>

#include "server/catalog/build_record.h"
#include "server/catalog/keys.h"

namespace telesym {

// Ends the name of a contribution's blob, so that a listing tells the two kinds apart.
inline constexpr absl::string_view kContributedSuffix = "-contributed";
// A record of use that is younger than this is not written again.
inline constexpr absl::Duration kUseInterval = absl::Hours(6);

// The mark on a blob or a log entry, or the folder of the marks on a folder's objects. A blob's
// mark must stay until the blob is gone, and an entry's until the log has a later one.
std::string MarkOf(const std::string& key);
std::string MarkedBy(const std::string& mark);

// Whether the blob is there, and no collector may be about to remove it.
absl::StatusOr<bool> IsBlobSafe(ObjectStore& store, const Keys& keys, const FileRecord& file);
// Whether a collector may be ending the log after entry `number`, or that is no longer the last.
absl::StatusOr<bool> IsContested(ObjectStore& store, const Keys& keys, const ModuleId& build,
                                 uint64_t number);

// The record is empty: the store's time for it is the time of use.
absl::Status RecordUse(ObjectStore& store, const Keys& keys, const ModuleId& build);

// The keys of the pointers that lead to `build` for the sake of `file`.
std::vector<std::string> PointersOf(const Keys& keys, const ModuleId& build,
                                    const FileRecord& file);
// Writes pointers that were found to be lost. The build counts as just used: one that came from a
// backup without its pointers has lost its record of use too.
absl::Status RestorePointers(ObjectStore& store, const Keys& keys, const ModuleId& build,
                             const std::vector<std::string>& pointers);
// Has every daemon look for the providers of split DWARF units again.
absl::Status ChangeUnitStamp(ObjectStore& store, const Keys& keys);

}  // namespace telesym
