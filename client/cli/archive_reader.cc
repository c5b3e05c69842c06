#include "client/cli/archive_reader.h"

#include <archive.h>
#include <archive_entry.h>
#include <unistd.h>

#include <algorithm>
#include <clocale>
#include <new>

#include "absl/strings/strip.h"
#include "core/base/status_macros.h"

namespace telesym::cli {
namespace {

constexpr size_t kBlockSize = 64 << 10;
constexpr size_t kMaxNameSize = 1024;

constexpr char kDamaged[] = "cannot unpack: it is truncated, damaged or unsupported";

absl::Status ErrorOf(const absl::Status& fault) {
  if (fault.ok() || absl::IsResourceExhausted(fault)) return fault;
  return absl::InvalidArgumentError(absl::StrCat(kDamaged, " (", fault.message(), ")"));
}

int FormatOf(archive* reader) { return archive_format(reader) & ARCHIVE_FORMAT_BASE_MASK; }

std::string NameOf(archive_entry* entry) {
  const char* path = archive_entry_pathname(entry);
  absl::string_view name = path == nullptr ? "" : path;
  while (absl::ConsumePrefix(&name, "./") || absl::ConsumePrefix(&name, "/")) {
  }
  if (name.size() <= kMaxNameSize) return name.empty() ? "(unnamed)" : std::string(name);
  return absl::StrCat("...", name.substr(name.size() - kMaxNameSize));
}

}  // namespace

ArchiveReader::ArchiveReader() : archive_(archive_read_new(), archive_read_free) {
  if (archive_ == nullptr) throw std::bad_alloc();
  // libarchive gives names in the thread's encoding, and drops those that it cannot hold.
  static const auto utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  uselocale(utf8);
  archive_read_support_format_ar(archive_.get());
  archive_read_support_format_cpio(archive_.get());
  archive_read_support_format_tar(archive_.get());
  archive_read_support_format_zip(archive_.get());
  archive_read_support_format_raw(archive_.get());
  archive_read_support_format_empty(archive_.get());
}

absl::StatusOr<ArchiveReader> ArchiveReader::Open(const File& file, int max_layers,
                                                  uint64_t& budget) {
  if (lseek(file.fd(), 0, SEEK_SET) != 0) return ErrnoError("cannot read");
  ArchiveReader reader;
  reader.decompressor_ = Decompressor::Open(file, max_layers, budget);
  // With a descriptor, libarchive can seek to a zip's directory.
  const int result = reader.layers() == 0
                         ? archive_read_open_fd(reader.archive_.get(), file.fd(), kBlockSize)
                         : reader.decompressor_->Feed(reader.archive_.get());
  if (result != ARCHIVE_OK) return reader.Error();
  RETURN_IF_ERROR(reader.Start());
  // Damage in gzip seldom shows before the CRC at the very end, when the members would be sent.
  if ((reader.kind_ == Kind::kOtherArchive || reader.kind_ == Kind::kDebianPackage) &&
      reader.decompressor_->Has(ARCHIVE_FILTER_GZIP)) {
    const absl::Status whole = Decompressor::Open(file, max_layers, budget)->Drain();
    // What comes before a cut is sound.
    if (!absl::IsInvalidArgument(whole)) RETURN_IF_ERROR(ErrorOf(whole));
  }
  return reader;
}

bool ArchiveReader::MayHoldMembers(Bytes head) {
  if (Decompressor::IsCompressed(head)) return true;
  ArchiveReader reader;
  // A failure may only mean that the head is too short.
  if (archive_read_open_memory(reader.archive_.get(), head.data(), head.size()) != ARCHIVE_OK ||
      !reader.Start().ok()) {
    return true;
  }
  return reader.kind() != Kind::kPlain && reader.kind() != Kind::kStaticLibrary;
}

absl::Status ArchiveReader::Start() {
  RETURN_IF_ERROR(Next());
  const int format = FormatOf(archive_.get());
  if (format == ARCHIVE_FORMAT_AR) {
    const bool package = member_ && member_->name == "debian-binary";
    kind_ = package ? Kind::kDebianPackage : Kind::kStaticLibrary;
  } else if (member_ && format != ARCHIVE_FORMAT_RAW) {
    // It must have a member, as any file that starts with enough zeros passes for an empty tar.
    kind_ = Kind::kOtherArchive;
  } else if (layers() > 0) {
    kind_ = Kind::kCompressed;
  }
  // A package with a file of 4 GiB has a payload format of rpm's own.
  if (layers() > 0 && decompressor_->Has(ARCHIVE_FILTER_RPM) && format != ARCHIVE_FORMAT_CPIO) {
    return absl::InvalidArgumentError(
        "the package is cut short, or its payload is not cpio; rpm2archive converts it");
  }
  return absl::OkStatus();
}

uint64_t ArchiveReader::inflated() const {
  // The filters see headers and inner layers; only the members show a zip's data and a tar's holes.
  return std::max(decompressor_->inflated(),
                  earlier_members_size_ + std::max(read_size_, member_ ? member_->size : 0));
}

absl::StatusOr<std::string> ArchiveReader::Read(size_t size) {
  std::string data(size, '\0');
  size_t done = 0;
  while (done < size) {
    const la_ssize_t count = archive_read_data(archive_.get(), data.data() + done, size - done);
    // Even a warning, since that is what a wrong checksum is.
    if (count < 0) return Error();
    if (count == 0) break;
    done += count;
    read_size_ += count;
  }
  data.resize(done);
  return data;
}

absl::Status ArchiveReader::Next() {
  const bool first = !member_;
  if (!first) earlier_members_size_ += std::max(read_size_, member_->size);
  read_size_ = 0;
  member_.reset();
  archive_entry* entry = nullptr;
  const int result = archive_read_next_header(archive_.get(), &entry);
  if (result == ARCHIVE_EOF) {
    // libarchive accepts a tar that stops between two members, without its closing blocks.
    if (!first && FormatOf(archive_.get()) == ARCHIVE_FORMAT_TAR &&
        archive_read_header_position(archive_.get()) == archive_filter_bytes(archive_.get(), 0)) {
      return absl::InvalidArgumentError("cannot unpack: the archive is truncated");
    }
    if (layers() == 0) return absl::OkStatus();
    // A source that fails while formats are being tried passes for an empty file.
    return ErrorOf(first ? decompressor_->fault() : decompressor_->Drain());
  }
  // A warning is about what does not matter here, such as an owner or a name's encoding.
  if (result != ARCHIVE_OK && result != ARCHIVE_WARN) return Error();
  member_ = {
      .name = NameOf(entry),
      .directory = archive_entry_filetype(entry) == AE_IFDIR,
      .regular = archive_entry_filetype(entry) == AE_IFREG,
      .size = static_cast<uint64_t>(std::max<la_int64_t>(archive_entry_size(entry), 0)),
  };
  return absl::OkStatus();
}

absl::Status ArchiveReader::Error() const {
  if (decompressor_) RETURN_IF_ERROR(ErrorOf(decompressor_->fault()));
  const char* cause = archive_error_string(archive_.get());
  const bool encrypted = archive_read_has_encrypted_entries(archive_.get()) > 0;
  std::string text = encrypted ? "cannot unpack: it is encrypted" : kDamaged;
  if (cause != nullptr) absl::StrAppend(&text, " (", cause, ")");
  return absl::InvalidArgumentError(text);
}

}  // namespace telesym::cli
