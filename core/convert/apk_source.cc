#include "core/convert/apk_source.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "core/archive/page_releaser.h"
#include "core/archive/zip_directory.h"
#include "core/base/module_id.h"
#include "core/base/sha256.h"
#include "core/base/status_macros.h"
#include "core/base/text.h"
#include "core/convert/convert.h"
#include "core/convert/facts.h"

namespace telesym {
namespace {

using archive::ZipContents;
using archive::ZipEntry;

constexpr absl::string_view kManifest = "AndroidManifest.xml";
constexpr absl::string_view kFirstDex = "classes.dex";
// For one deflated member.
constexpr uint64_t kMaxInflatedSize = uint64_t{2} << 30;
// Every name goes into the APK's manifest in the store.
constexpr size_t kMaxNameSize = 512;

// Gradle writes the manifest after the code, so a truncated APK may have only the others.
bool OnlyAnApkHas(absl::string_view name) {
  return name == kManifest || name == kFirstDex || name == "resources.arsc" ||
         name == "META-INF/com/android/build/gradle/app-metadata.properties";
}

bool IsNamedLikeCode(const ZipEntry& entry) {
  return absl::EndsWith(entry.name, ".so") || absl::EndsWith(entry.name, ".dex") ||
         absl::EndsWith(entry.name, ".gsym");
}

struct Found {
  const ZipEntry* entry;
  absl::StatusOr<ZipContents> contents;
};

// Nothing if the entry is no member.
std::optional<Found> Examine(const ZipEntry& entry) {
  absl::StatusOr<ZipContents> contents = ZipContents::Open(entry);
  const absl::StatusOr<std::string> head =
      contents.ok() ? contents->Head(kHeadSize) : contents.status();
  if (!head.ok()) {
    return IsNamedLikeCode(entry) ? std::optional(Found{&entry, head.status()}) : std::nullopt;
  }
  if (archive::HasZipMagic(AsBytes(*head)) || !HasKnownFormat(AsBytes(*head))) return std::nullopt;
  return Found{&entry, std::move(contents)};
}

// Takes a member's size from what is left of the total.
absl::Status Charge(uint64_t size, uint64_t& left) {
  if (size > std::min(kMaxInflatedSize, left)) {
    return absl::ResourceExhaustedError(absl::StrFormat(
        "it inflates to %d bytes, and the limits are %d GiB for a member and %d GiB for them all",
        size, kMaxInflatedSize >> 30, kMaxInflatedTotal >> 30));
  }
  left -= size;
  return absl::OkStatus();
}

class ApkSource final : public Source {
 public:
  explicit ApkSource(archive::ZipDirectory directory) : directory_(std::move(directory)) {
    // If there are too many members, those with code are the ones to keep.
    std::ranges::stable_partition(directory_.entries, IsNamedLikeCode);
  }

  FileFacts Facts() const override {
    FileFacts facts;
    const bool has_manifest =
        std::ranges::count(directory_.entries, kManifest, &ZipEntry::name) != 0;
    facts.set_format(has_manifest ? "apk" : "jar");
    const std::string digest = Sha256::Of(directory_.tail).substr(0, 16);
    if (const auto id = ModuleId::FromValue(ModuleId::Kind::kApk, digest)) {
      facts.set_id(id->ToString());
    }
    return facts;
  }

  // Finding the members reads the head of every entry, which a conversion can do without.
  void AddDigests(FileFacts& facts) const override {
    std::vector<Found> found = FindMembers();
    if (found.size() > kMaxMembers) {
      found.pop_back();
      found.back().contents = absl::ResourceExhaustedError(absl::StrFormat(
          "it and all later members are left out: the APK passes the limit of %d", kMaxMembers));
    }
    for (const auto& [entry, contents] : found) {
      Member& member = *facts.add_members();
      member.set_name(ValidUtf8(entry->name.substr(0, kMaxNameSize)));
      member.set_entry(entry - directory_.entries.data());
      member.set_size(entry->size);
      if (!contents.ok()) {
        member.set_error(std::string(contents.status().message()));
      } else if (const std::optional<uint64_t> offset = contents->file_offset()) {
        member.set_file_offset(*offset);
      }
    }
  }

  absl::Status WriteMember(int entry, const File& out) const override {
    if (static_cast<size_t>(entry) >= directory_.entries.size()) {
      return absl::InvalidArgumentError("it has no such entry");
    }
    ASSIGN_OR_RETURN(ZipContents contents, ZipContents::Open(directory_.entries[entry]));
    return contents.WriteTo(out);
  }

 private:
  // At most one more than the limit.
  std::vector<Found> FindMembers() const {
    std::vector<Found> members;
    uint64_t bytes_left = kMaxInflatedTotal;
    archive::PageReleaser pages;
    for (const ZipEntry& entry : directory_.entries) {
      if (members.size() > kMaxMembers) break;
      pages.Reach(entry.room.data());
      std::optional<Found> found = Examine(entry);
      if (!found) continue;
      if (found->contents.ok() && !found->contents->file_offset()) {
        if (absl::Status status = Charge(entry.size, bytes_left); !status.ok()) {
          found->contents = std::move(status);
        }
      }
      members.push_back(*std::move(found));
    }
    return members;
  }

  archive::ZipDirectory directory_;
};

}  // namespace

bool IsApk(Bytes bytes) {
  if (!archive::HasZipMagic(bytes)) return false;
  const std::optional<bool> listed = archive::ZipDirectoryLists(bytes, kManifest);
  if (!listed) return std::ranges::any_of(archive::LeadingZipNames(bytes), OnlyAnApkHas);
  return *listed || archive::ZipDirectoryLists(bytes, kFirstDex).value_or(false);
}

absl::StatusOr<std::unique_ptr<Source>> OpenApk(Bytes bytes) {
  ASSIGN_OR_RETURN(archive::ZipDirectory directory, archive::ReadZipDirectory(bytes));
  return std::make_unique<ApkSource>(std::move(directory));
}

}  // namespace telesym
