#include "core/convert/source.h"

#include <algorithm>
#include <array>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "core/convert/convert.h"
#include "core/convert/elf_source.h"

namespace telesym {
namespace {

struct Format {
  bool (*recognise)(Bytes);
  absl::StatusOr<std::unique_ptr<Source>> (*open)(Bytes);
};

constexpr auto kFormats = std::to_array<Format>({
    {IsElf, OpenElf},
});

const Format* FormatOf(Bytes bytes) {
  const auto* format =
      std::ranges::find_if(kFormats, [&](const Format& f) { return f.recognise(bytes); });
  return format == kFormats.end() ? nullptr : format;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Source>> OpenSource(Bytes bytes) {
  if (bytes.empty()) return absl::InvalidArgumentError("the file is empty");
  if (const Format* format = FormatOf(bytes)) return format->open(bytes);
  return absl::InvalidArgumentError(absl::StrCat(
      "not an ELF file: it starts with \"", absl::CHexEscape(AsText(bytes).substr(0, 8)), "\""));
}

bool HasKnownFormat(Bytes bytes) { return FormatOf(bytes) != nullptr; }

}  // namespace telesym
