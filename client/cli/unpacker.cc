#include "client/cli/unpacker.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/match.h"
#include "client/cli/archive_reader.h"
#include "client/cli/format.h"
#include "client/cli/spool.h"
#include "core/base/mapped_memory.h"
#include "core/base/status_macros.h"
#include "core/convert/convert.h"

namespace telesym::cli {
namespace {

using Kind = ArchiveReader::Kind;

constexpr size_t kChunkSize = 64 << 10;
static_assert(kChunkSize >= kHeadSize);

// Only the pages that decide are read.
absl::StatusOr<bool> IsKnown(const File& file) {
  ASSIGN_OR_RETURN(const MappedMemory memory, MappedMemory::OfFile(file));
  return HasKnownFormat(memory.bytes());
}

// An ELF file's head does not show whether it is only an unlinked object. An APK passes as a zip.
bool IsWorthSpooling(absl::string_view head) {
  return absl::StartsWith(head, "\177ELF") || HasKnownFormat(AsBytes(head)) ||
         ArchiveReader::MayHoldMembers(AsBytes(head));
}

struct OpenArchive {
  const FoundFile& found;
  ArchiveReader reader;
  int depth;
  // How much of what the reader has inflated is in the total.
  uint64_t charged = 0;
};

class Unpacker {
 public:
  Unpacker(const std::string& path, const UnpackLimits& limits, FileSink& sink)
      : path_(path),
        limits_(limits),
        sink_(sink),
        budget_(2 * std::min(limits.total_size, UINT64_MAX / 2)) {}

  // `depth` is the number of archives around the file.
  absl::Status AddFile(const FoundFile& found, IfUnknown if_unknown, int depth) {
    const absl::StatusOr<bool> known = IsKnown(found.file);
    if (!known.ok()) return Report(found.path, known.status());
    if (*known) return sink_.Take(found);

    absl::StatusOr<ArchiveReader> reader =
        ArchiveReader::Open(found.file, UnpackLimits::kMaxDepth + 1, budget_);
    if (!reader.ok()) return ReportUnread(found.path, reader.status());
    if (reader->kind() == Kind::kPlain && if_unknown == IfUnknown::kTake) return sink_.Take(found);
    if (reader->kind() == Kind::kPlain || reader->kind() == Kind::kStaticLibrary) {
      sink_.Skip();
      return absl::OkStatus();
    }
    depth += std::max(1, reader->layers());
    if (depth > UnpackLimits::kMaxDepth) {
      return Report(found.path,
                    absl::ResourceExhaustedError(absl::StrCat(
                        "archives are nested deeper than the limit of ", UnpackLimits::kMaxDepth)));
    }
    OpenArchive archive{found, *std::move(reader), depth};
    return AddMembers(archive);
  }

 private:
  absl::Status Report(const std::string& path, const absl::Status& error) {
    sink_.Fail(About(path, error));
    return absl::OkStatus();
  }

  // For a failure of an ArchiveReader.
  absl::Status ReportUnread(const std::string& path, const absl::Status& error) {
    if (!absl::IsResourceExhausted(error)) return Report(path, error);
    Exhaust(InflatesTooFar());
    return absl::OkStatus();
  }

  std::string InflatesTooFar() const {
    return absl::StrCat("it inflates to more than the limit of ", ByteSize(limits_.total_size),
                        " (--max-inflated-size)");
  }

  void Exhaust(const std::string& excess) {
    if (std::exchange(exhausted_, true)) return;
    sink_.Fail(About(path_, absl::ResourceExhaustedError(excess + "; the rest was not read")));
  }

  // Adds what the archive has inflated to the total. Passing a limit is reported once, and ends
  // the outermost archive.
  bool WithinLimits(OpenArchive& archive) {
    if (exhausted_) return false;
    const uint64_t inflated = archive.reader.inflated();
    const uint64_t more = inflated - std::exchange(archive.charged, inflated);
    std::string excess;
    if (members_ > limits_.members) {
      excess = absl::StrCat("it has more members than the limit of ", limits_.members,
                            " (--max-members)");
    } else if (more > limits_.total_size - inflated_) {
      excess = InflatesTooFar();
    } else {
      inflated_ += more;
      return true;
    }
    Exhaust(excess);
    return false;
  }

  absl::Status AddMembers(OpenArchive& archive) {
    ArchiveReader& reader = archive.reader;
    bool lacks_payload = reader.kind() == Kind::kDebianPackage;
    while (reader.member()) {
      ++members_;
      if (!WithinLimits(archive)) return absl::OkStatus();
      if (IsPayload(reader)) lacks_payload = false;
      const std::string suffix = Suffix(reader);
      const std::string path = archive.found.path + suffix;
      const absl::StatusOr<std::optional<File>> spool = Spool(archive);
      if (!spool.ok()) sink_.Fail(About(path, spool.status()));
      if (spool.ok() && *spool) {
        RETURN_IF_ERROR(
            AddFile({**spool, path, archive.found.name + suffix}, IfUnknown::kSkip, archive.depth));
      }
      // Nothing bounds the cost of stepping over a member that is larger than it claims.
      const bool unbounded =
          absl::IsOutOfRange(spool.status()) && reader.member()->size <= limits_.member_size;
      if (exhausted_ || unbounded) return absl::OkStatus();
      if (const absl::Status next = reader.Next(); !next.ok()) {
        // A member that was cut short has said so already.
        return absl::IsInvalidArgument(spool.status()) ? absl::OkStatus()
                                                       : ReportUnread(archive.found.path, next);
      }
    }
    if (!lacks_payload) return absl::OkStatus();
    return Report(archive.found.path,
                  absl::InvalidArgumentError("the package is truncated: it has no data.tar"));
  }

  // A Debian package's files are in its data.tar, under any compression.
  static bool IsPayload(const ArchiveReader& reader) {
    return reader.kind() == Kind::kDebianPackage &&
           absl::StartsWith(reader.member()->name, "data.tar");
  }

  // What the member adds to its archive's name.
  static std::string Suffix(const ArchiveReader& reader) {
    if (reader.kind() == Kind::kCompressed || IsPayload(reader)) return "";
    return "!/" + reader.member()->name;
  }

  // Reads the member to its end, and keeps it if it may be wanted.
  absl::StatusOr<std::optional<File>> Spool(OpenArchive& archive) {
    ArchiveReader& reader = archive.reader;
    const ArchiveReader::Member& member = *reader.member();
    if (member.size > limits_.member_size) return MemberTooLarge(limits_);
    const bool packaging = reader.kind() == Kind::kDebianPackage && !IsPayload(reader);
    std::optional<File> spool;
    for (uint64_t size = 0;;) {
      absl::StatusOr<std::string> read = reader.Read(kChunkSize);
      if (absl::IsResourceExhausted(read.status())) {
        Exhaust(InflatesTooFar());
        return std::nullopt;
      }
      ASSIGN_OR_RETURN(const std::string chunk, std::move(read));
      if (size == 0 && member.regular && !packaging && IsWorthSpooling(chunk)) {
        ASSIGN_OR_RETURN(spool, NewSpool());
      }
      size += chunk.size();
      if (size > limits_.member_size) return MemberTooLarge(limits_);
      if (!WithinLimits(archive)) return std::nullopt;
      if (spool) RETURN_IF_ERROR(AppendToSpool(*spool, chunk));
      if (chunk.size() < kChunkSize) break;
    }
    if (!spool && !member.directory && !packaging) sink_.Skip();
    return spool;
  }

  const std::string& path_;
  const UnpackLimits& limits_;
  FileSink& sink_;
  // Ends the work that a reader does without returning. It allows for reading gzip twice.
  uint64_t budget_;
  uint64_t members_ = 0;
  uint64_t inflated_ = 0;
  bool exhausted_ = false;
};

}  // namespace

absl::Status MemberTooLarge(const UnpackLimits& limits) {
  return absl::OutOfRangeError(absl::StrCat("it is larger than the limit of ",
                                            ByteSize(limits.member_size), " (--max-member-size)"));
}

absl::Status Unpack(const FoundFile& found, IfUnknown if_unknown, const UnpackLimits& limits,
                    FileSink& sink) {
  return Unpacker(found.path, limits, sink).AddFile(found, if_unknown, 0);
}

}  // namespace telesym::cli
