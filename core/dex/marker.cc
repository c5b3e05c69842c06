#include "core/dex/marker.h"

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace telesym::dex {
namespace {

constexpr size_t kMaxMarkerSize = 1024;

using Ids = absl::flat_hash_set<absl::string_view>;

// A marker is "~~R8" and a flat JSON object with no blanks or escapes. Empty if it lacks the key.
absl::string_view Field(absl::string_view marker, absl::string_view key) {
  const std::string opening = absl::StrCat("\"", key, "\":\"");
  const size_t at = marker.find(opening);
  if (at == absl::string_view::npos) return "";
  marker.remove_prefix(at + opening.size());
  return marker.substr(0, marker.find('"'));
}

std::optional<ModuleId> MappingIdOf(const DexFile& dex) {
  Ids markers;
  Ids source_files;
  for (uint32_t i = 0; i < dex.Count(DexFile::kStrings); ++i) {
    absl::string_view text = dex.String(i, kMaxMarkerSize).value_or("");
    if (absl::ConsumePrefix(&text, "r8-map-id-")) {
      source_files.insert(text);
    } else if (absl::StartsWith(text, "~~R8{") && Field(text, "backend") != "cf") {
      // A library that R8 compiled to class files brings its own marker along.
      markers.insert(Field(text, "pg-map-id"));
    }
  }
  // The source file serves where a tool has removed the marker.
  for (Ids* ids : {&markers, &source_files}) {
    ids->erase("");
    if (ids->size() == 1) return ModuleId::FromValue(ModuleId::Kind::kR8, *ids->begin());
  }
  return std::nullopt;
}

}  // namespace

std::optional<ModuleId> FindMappingId(std::span<const DexFile> files) {
  // The files of a container share their strings, which must not be searched a thousand times.
  const uint8_t* searched = nullptr;
  for (const DexFile& dex : files) {
    if (dex.data().data() < searched) continue;
    searched = dex.data().data() + dex.data().size();
    if (std::optional<ModuleId> id = MappingIdOf(dex)) return id;
  }
  return std::nullopt;
}

}  // namespace telesym::dex
