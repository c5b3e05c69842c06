#include "core/archive/zip_directory.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "core/base/byte_reader.h"
#include "core/base/status_macros.h"
#include "core/base/text.h"

namespace telesym::archive {
namespace {

constexpr uint32_t kRecordMagic = 0x02014b50;
constexpr uint32_t kEndMagic = 0x06054b50;
constexpr uint32_t kEnd64Magic = 0x06064b50;
constexpr uint32_t kLocatorMagic = 0x07064b50;
constexpr uint64_t kEndSize = 22;
constexpr uint64_t kLocatorSize = 20;
constexpr uint16_t kZip64Field = 1;
constexpr size_t kMaxLeadingNames = 32;

// Where the end record says that the directory is.
struct Location {
  uint64_t count = 0;
  uint64_t size = 0;
  uint64_t offset = 0;
};

absl::Status Damaged(absl::string_view cause) {
  return absl::InvalidArgumentError(absl::StrCat("its ZIP directory is damaged: ", cause));
}

std::string Quoted(const ZipEntry& entry) {
  return absl::StrCat("\"", Printable(entry.name.substr(0, 200)), "\"");
}

// The record's comment must run to the end of the file. That tells it from the same four bytes in
// the comment, or in an archive stored inside a truncated one.
std::optional<uint64_t> FindEndRecord(Bytes file) {
  for (uint64_t comment = 0; comment <= UINT16_MAX && comment + kEndSize <= file.size();
       ++comment) {
    ByteReader reader(file.last(comment + kEndSize));
    if (reader.U32() != kEndMagic) continue;
    reader.Skip(16);
    if (reader.U16() == comment) return file.size() - comment - kEndSize;
  }
  return std::nullopt;
}

absl::StatusOr<Location> Locate(Bytes file) {
  const std::optional<uint64_t> end = FindEndRecord(file);
  if (!end) {
    return absl::InvalidArgumentError(
        "it does not end with a ZIP directory, so it is truncated or has bytes appended");
  }
  ByteReader reader(file);
  reader.Seek(*end + 10);
  Location at{.count = reader.U16(), .size = reader.U32(), .offset = reader.U32()};
  // A full field means zip64 only if the locator is there: 65,535 entries fit without it.
  const bool full = at.count == UINT16_MAX || at.size == UINT32_MAX || at.offset == UINT32_MAX;
  reader.Seek(*end - kLocatorSize);
  if (full && reader.U32() == kLocatorMagic) {
    reader.Skip(4);
    reader.Seek(reader.U64());
    const uint32_t magic = reader.U32();
    reader.Skip(28);
    at = {.count = reader.U64(), .size = reader.U64(), .offset = reader.U64()};
    if (!reader.ok() || magic != kEnd64Magic) return Damaged("the zip64 end record is missing");
  }
  if (!Slice(file.first(*end), at.offset, at.size)) return Damaged("it lies outside the file");
  return at;
}

// The zip64 field holds, in this order, just those numbers that the record has as all ones.
void Widen(Bytes extra, ZipEntry& entry) {
  for (ByteReader fields(extra); !fields.AtEnd();) {
    const uint16_t type = fields.U16();
    ByteReader field(fields.Take(fields.U16()));
    if (type != kZip64Field) continue;
    for (uint64_t* number : {&entry.size, &entry.packed_size, &entry.header_offset}) {
      if (*number == UINT32_MAX && field.remaining() >= 8) *number = field.U64();
    }
    return;
  }
}

std::optional<ZipEntry> ReadRecord(ByteReader& reader) {
  if (reader.U32() != kRecordMagic) return std::nullopt;
  ZipEntry entry;
  reader.Skip(4);  // Versions.
  entry.flags = reader.U16();
  entry.method = reader.U16();
  reader.Skip(4);  // Time and date.
  entry.crc = reader.U32();
  entry.packed_size = reader.U32();
  entry.size = reader.U32();
  const uint16_t name_size = reader.U16();
  const uint16_t extra_size = reader.U16();
  const uint16_t comment_size = reader.U16();
  reader.Skip(8);  // Disk and attributes.
  entry.header_offset = reader.U32();
  entry.name = AsText(reader.Take(name_size));
  Widen(reader.Take(extra_size), entry);
  reader.Skip(comment_size);
  return reader.ok() ? std::optional(entry) : std::nullopt;
}

// Gives each entry the bytes up to the next. Entries that share bytes are how a small file inflates
// to terabytes, and would give one offset two meanings.
absl::Status Allot(Bytes body, std::vector<ZipEntry>& entries) {
  std::ranges::stable_sort(entries, {}, &ZipEntry::header_offset);
  const ZipEntry* next = nullptr;
  for (auto entry = entries.rbegin(); entry != entries.rend(); next = &*entry++) {
    const uint64_t header_size = kLocalHeaderSize + entry->name.size();
    if (!Slice(body, entry->header_offset, header_size) ||
        !Slice(body, entry->header_offset + header_size, entry->packed_size)) {
      return Damaged(next == nullptr ? Quoted(*entry) + " lies outside the file's entries"
                                     : Quoted(*entry) + " overlaps " + Quoted(*next));
    }
    entry->room = body.subspan(entry->header_offset);
    body = body.first(entry->header_offset);
  }
  return absl::OkStatus();
}

}  // namespace

bool HasZipMagic(Bytes bytes) { return absl::StartsWith(AsText(bytes), "PK\3\4"); }

absl::StatusOr<ZipDirectory> ReadZipDirectory(Bytes file) {
  ASSIGN_OR_RETURN(const Location at, Locate(file));
  ZipDirectory directory;
  directory.tail = file.subspan(at.offset);
  if (at.count > kMaxZipEntries || directory.tail.size() > kMaxZipTailSize) {
    return absl::ResourceExhaustedError(absl::StrFormat(
        "its ZIP directory has %d entries in %d bytes, and the limits are %d and %d MiB", at.count,
        directory.tail.size(), kMaxZipEntries, kMaxZipTailSize >> 20));
  }
  ByteReader reader(directory.tail.first(at.size));
  for (uint64_t i = 0; i < at.count; ++i) {
    const std::optional<ZipEntry> entry = ReadRecord(reader);
    if (!entry) return Damaged(absl::StrFormat("it ends after %d of %d entries", i, at.count));
    directory.entries.push_back(*entry);
  }
  RETURN_IF_ERROR(Allot(file.first(at.offset), directory.entries));
  return directory;
}

std::optional<bool> ZipDirectoryLists(Bytes file, absl::string_view name) {
  const absl::StatusOr<Location> at = Locate(file);
  if (!at.ok()) return std::nullopt;
  ByteReader reader(file.subspan(at->offset, std::min(at->size, kMaxZipTailSize)));
  for (uint64_t i = 0; i < at->count; ++i) {
    const std::optional<ZipEntry> entry = ReadRecord(reader);
    if (!entry) return std::nullopt;
    if (entry->name == name) return true;
  }
  return false;
}

std::vector<absl::string_view> LeadingZipNames(Bytes file) {
  std::vector<absl::string_view> names;
  ByteReader reader(file);
  while (names.size() < kMaxLeadingNames) {
    const std::optional<LocalHeader> header = ReadLocalHeader(reader);
    if (!header) break;
    names.push_back(header->name);
    reader.Skip(header->packed_size);
  }
  return names;
}

}  // namespace telesym::archive
