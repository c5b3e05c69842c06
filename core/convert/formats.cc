#include "core/convert/formats.h"

#include <algorithm>
#include <array>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "core/archive/zip_directory.h"
#include "core/base/status_macros.h"
#include "core/convert/apk_source.h"
#include "core/convert/breakpad_source.h"
#include "core/convert/convert.h"
#include "core/convert/dex_source.h"
#include "core/convert/elf_source.h"
#include "core/convert/go_source.h"
#include "core/convert/gsym_source.h"
#include "core/convert/kallsyms_source.h"
#include "core/convert/mapping_source.h"

namespace telesym {
namespace {

struct Format {
  // Takes the whole file or, for a format that shows in them, its first kHeadSize bytes.
  bool (*recognise)(Bytes);
  absl::StatusOr<std::unique_ptr<Source>> (*open)(Bytes);
  // Gives null if the file has no such tables.
  std::unique_ptr<Source> (*open_inner)(Bytes) = nullptr;
};

constexpr auto kFormats = std::to_array<Format>({
    {IsElf, OpenElf, OpenGoTables},
    {IsGsym, OpenGsym},
    {IsApk, OpenApk},
    {IsDex, OpenDex},
    {IsVdex, OpenVdex},
    {IsBreakpad, OpenBreakpad},
    {IsKallsyms, OpenKallsyms},
    {IsMapping, OpenMapping},
});

const Format* FormatOf(Bytes bytes) {
  const auto* format =
      std::ranges::find_if(kFormats, [&](const Format& f) { return f.recognise(bytes); });
  return format == kFormats.end() ? nullptr : format;
}

}  // namespace

absl::StatusOr<std::vector<std::unique_ptr<Source>>> OpenSources(Bytes bytes) {
  if (bytes.empty()) return absl::InvalidArgumentError("the file is empty");
  const Format* format = FormatOf(bytes);
  if (format == nullptr) {
    return absl::InvalidArgumentError(
        absl::StrCat("not an ELF file, nor Gsym, APK, DEX, vdex, an R8 mapping, Breakpad or "
                     "kallsyms: it starts with \"",
                     absl::CHexEscape(AsText(bytes).substr(0, 8)), "\"",
                     archive::HasZipMagic(bytes)
                         ? ". A ZIP file such as an .aab has no ID; `telesym upload` unpacks it"
                         : ""));
  }
  std::vector<std::unique_ptr<Source>> sources(1);
  ASSIGN_OR_RETURN(sources[0], format->open(bytes));
  if (format->open_inner != nullptr) {
    if (auto inner = format->open_inner(bytes)) sources.push_back(std::move(inner));
  }
  return sources;
}

bool HasKnownFormat(Bytes bytes) {
  return FormatOf(bytes) != nullptr && !IsUnlinkedObject(bytes) && !IsVdexWithoutDex(bytes);
}

}  // namespace telesym
