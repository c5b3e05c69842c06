#include "server/catalog/keys.h"

#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "core/base/sha256.h"
#include "core/base/status_macros.h"

namespace telesym {
namespace {

constexpr char kFormatKey[] = "telesym.format";
constexpr char kFormat[] = "1";

// Hex keeps any ID's text out of the key. The middle part keeps a directory small.
std::string PathOf(const ModuleId& id) {
  const std::string hex = absl::BytesToHexString(id.value());
  return absl::StrCat(id.kind_name(), "/", hex.substr(0, 2), "/", hex, "/");
}

// Only for the kinds that name builds, whose text form is hex too.
std::optional<ModuleId> BuildId(absl::string_view kind, absl::string_view hex) {
  const absl::StatusOr<ModuleId> id =
      ModuleId::Parse(kind == "gnu" ? std::string(hex) : absl::StrCat(kind, ":", hex));
  return id.ok() ? std::optional(*id) : std::nullopt;
}

std::string PointerTo(const ModuleId& build) {
  return absl::StrCat(build.kind_name(), "-", absl::BytesToHexString(build.value()));
}

absl::string_view LastPart(absl::string_view key) { return key.substr(key.rfind('/') + 1); }

}  // namespace

absl::Status CheckStoreFormat(ObjectStore& store) {
  absl::StatusOr<std::string> marker = store.Read(kFormatKey, 0, 100);
  if (absl::IsNotFound(marker.status())) {
    const absl::Status put = PutBytesIfAbsent(store, kFormatKey, absl::StrCat(kFormat, "\n"));
    if (!absl::IsAlreadyExists(put)) return put;
    marker = store.Read(kFormatKey, 0, 100);
  }
  RETURN_IF_ERROR(marker.status());
  const absl::string_view format = absl::StripAsciiWhitespace(*marker);
  if (format == kFormat) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrFormat(
      "the store's %s says \"%s\", and this release reads format %s; use a later telesymd",
      kFormatKey, absl::CHexEscape(format), kFormat));
}

std::string Keys::Under(absl::string_view path) const { return absl::StrCat(tenant_, "/", path); }

std::string Keys::Blob(absl::string_view name) const {
  return absl::StrCat(tenant_, "/blobs/", name.substr(0, 2), "/", name);
}

std::string Keys::BuildsFolder() const { return tenant_ + "/builds/"; }

std::string Keys::LogFolder(const ModuleId& build) const { return BuildsFolder() + PathOf(build); }

std::string Keys::LogEntry(const ModuleId& build, uint64_t number) const {
  return absl::StrFormat("%s%010d", LogFolder(build), number);
}

std::string Keys::AliasFolder(const ModuleId& alias) const {
  return absl::StrCat(tenant_, "/aliases/", PathOf(alias));
}

std::string Keys::Alias(const ModuleId& alias, const ModuleId& build) const {
  return AliasFolder(alias) + PointerTo(build);
}

std::string Keys::ProviderFolder(absl::string_view key) const {
  const std::pair<absl::string_view, absl::string_view> parts = absl::StrSplit(key, ':');
  return absl::StrCat(tenant_, "/supplements/", parts.first, "/", parts.second.substr(0, 2), "/",
                      parts.second, "/");
}

std::string Keys::Provider(absl::string_view key, const ModuleId& build) const {
  return ProviderFolder(key) + PointerTo(build);
}

std::string Keys::NameFolder(absl::string_view name) const {
  const std::string hex = absl::BytesToHexString(Sha256::Of(AsBytes(name)).substr(0, 16));
  return absl::StrCat(tenant_, "/names/", hex.substr(0, 2), "/", hex, "/");
}

std::string Keys::Name(absl::string_view name, const ModuleId& build) const {
  return NameFolder(name) + PointerTo(build);
}

std::string Keys::IndexFolder(const ModuleId& build) const {
  return absl::StrCat(tenant_, "/indexes/", PathOf(build));
}

std::string Keys::Index(const ModuleId& build, absl::string_view generation) const {
  return absl::StrCat(IndexFolder(build), generation);
}

std::string Keys::CodeMapFolder(const ModuleId& build) const {
  return absl::StrCat(tenant_, "/code/", PathOf(build));
}

std::string Keys::CodeMap(const ModuleId& build, absl::string_view sha256,
                          int converter_version) const {
  return absl::StrCat(CodeMapFolder(build), sha256, "-", converter_version);
}

std::string Keys::UseFolder(const ModuleId& build) const {
  return absl::StrCat(tenant_, "/used/", PathOf(build));
}

std::string Keys::UploadFolder(absl::string_view sha256) const {
  return absl::StrCat(tenant_, "/uploads/", sha256, "/");
}

std::string Keys::UploadChunk(absl::string_view sha256, uint64_t offset) const {
  return absl::StrFormat("%s%016x", UploadFolder(sha256), offset);
}

std::optional<EntryName> Keys::ParseLogEntry(absl::string_view key) const {
  const std::optional<ModuleId> id = BuildOf(key);
  uint64_t number = 0;
  if (!id || !absl::SimpleAtoi(LastPart(key), &number) || LogEntry(*id, number) != key) {
    return std::nullopt;
  }
  return EntryName{*id, number};
}

std::optional<ModuleId> Keys::BuildOf(absl::string_view key) {
  const std::vector<absl::string_view> parts = absl::StrSplit(key, '/');
  return parts.size() == 6 ? BuildId(parts[2], parts[4]) : std::nullopt;
}

std::optional<ModuleId> Keys::BuildOfPointer(absl::string_view key) {
  const std::pair<absl::string_view, absl::string_view> name = absl::StrSplit(LastPart(key), '-');
  return BuildId(name.first, name.second);
}

}  // namespace telesym
