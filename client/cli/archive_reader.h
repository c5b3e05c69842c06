// Reads an archive or a compressed file member by member, through libarchive. It writes nothing
// and starts no program.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "client/cli/decompressor.h"
#include "core/base/bytes.h"
#include "core/base/file.h"

namespace telesym::cli {

class ArchiveReader {
 public:
  enum class Kind {
    // Neither an archive nor compressed.
    kPlain,
    // One file, which is its only member unless it is empty.
    kCompressed,
    kStaticLibrary,
    kDebianPackage,
    kOtherArchive,
  };

  struct Member {
    // Any bytes, with no leading "/" or "./". Never use it as a path.
    std::string name;
    bool directory = false;
    bool regular = false;
    // What the archive claims; 0 if it does not say.
    uint64_t size = 0;
  };

  // Starts at the first member. `file` and `budget` must outlive the reader, which moves the file's
  // position. What is decompressed comes out of `budget`, and once that is spent any call may fail
  // with RESOURCE_EXHAUSTED. An archive in gzip is decompressed twice, first for its checksum.
  static absl::StatusOr<ArchiveReader> Open(const File& file, int max_layers, uint64_t& budget);
  // False if a file that starts with `head` has no members to search.
  static bool MayHoldMembers(Bytes head);

  Kind kind() const { return kind_; }
  // How many times over the file is compressed or wrapped.
  int layers() const { return decompressor_ ? decompressor_->layers() : 0; }
  // The bytes inflated so far, counting the current member as at least the size that it claims.
  uint64_t inflated() const;

  // Nothing at the end.
  const std::optional<Member>& member() const { return member_; }
  // Up to `size` more bytes of the member: fewer only at its end. After a failure, the next member
  // may still be sound.
  absl::StatusOr<std::string> Read(size_t size);
  // A failure is the end.
  absl::Status Next();

 private:
  ArchiveReader();

  absl::Status Start();
  absl::Status Error() const;

  std::unique_ptr<Decompressor> decompressor_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
  Kind kind_ = Kind::kPlain;
  std::optional<Member> member_;
  uint64_t earlier_members_size_ = 0;
  uint64_t read_size_ = 0;
};

}  // namespace telesym::cli
