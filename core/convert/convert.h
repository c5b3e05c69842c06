// What is done to untrusted files: finding out what one is, taking it apart, and indexing a
// build's.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/bytes.h"
#include "core/base/file.h"
#include "core/base/module_id.h"
#include "core/convert/file_facts.pb.h"

namespace telesym {

// Part of each stored index's name. Raise it whenever the same files would give other bytes.
inline constexpr int kConverterVersion = 3;

// Every format but APK shows in this many leading bytes.
inline constexpr size_t kHeadSize = 4096;

// Whether a file, or its head, is of a format that Inspect knows, damaged or not. It takes the
// whole file to tell an unlinked object, which is not.
bool HasKnownFormat(Bytes bytes);

// `given_id` is for a file that carries no ID. Fails with INVALID_ARGUMENT if the file is
// truncated, corrupt or of no known format, or if it has another ID, or needs one.
absl::StatusOr<FileFacts> Inspect(Bytes file, const std::optional<ModuleId>& given_id = {});

// Each writes to an empty file: one of the facts' `members`, by its `entry`, or the file in the
// form to store if the facts say `needs_rewriting`.
absl::Status WriteMember(Bytes file, int entry, const File& out);
absl::Status Rewrite(Bytes file, const File& out);

struct NamedBytes {
  std::string name;
  Bytes bytes;
  // The keys under which the other files may ask for this one.
  std::vector<std::string> provides = {};
  // It needs a supplement that is not among the files.
  bool incomplete = false;
};

struct ConvertOptions {
  // For a build whose DWARF does not fit in memory: symbol tables and other formats answer instead.
  // It is an error if there is no DWARF, or no other source of names.
  bool without_dwarf = false;
  // With the caller's. The index is the same for any number.
  int threads = 1;
};

// Merges one build's files and their supplements into an index, written to the empty file `out`.
// Damage that leaves something sound becomes a warning in the index. Ties go to the file that comes
// first.
absl::Status Convert(std::span<const NamedBytes> files, const File& out,
                     const ConvertOptions& options = {});

}  // namespace telesym
