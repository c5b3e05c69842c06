#include "core/crash/fields.h"

#include <algorithm>
#include <charconv>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "core/base/module_id.h"
#include "core/crash/pattern.h"

namespace telesym::crash {
namespace {

std::optional<uint64_t> Number(absl::string_view text, int base) {
  uint64_t value = 0;
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, value, base);
  if (result.ec != std::errc() || result.ptr != end) return std::nullopt;
  return value;
}

bool NamesFile(absl::string_view name) {
  return !name.empty() && name.front() != '<' && name.front() != '[' && name != "???" &&
         !absl::StartsWith(name, "/memfd:") && !absl::StartsWith(name, "/dev/");
}

}  // namespace

std::optional<uint64_t> Decimal(absl::string_view text) { return Number(text, 10); }

std::optional<uint64_t> Hex(absl::string_view text) {
  if (absl::StartsWithIgnoreCase(text, "0x")) text.remove_prefix(2);
  return Number(text, 16);
}

std::string BuildId(absl::string_view text) {
  const bool sound = text.size() % 2 == 0 && text.size() <= 2 * ModuleId::kMaxSize &&
                     std::all_of(text.begin(), text.end(), absl::ascii_isxdigit);
  return sound ? absl::AsciiStrToLower(text) : "";
}

void SetFingerprint(absl::string_view fingerprint, Crash& crash) {
  // brand/product/device:version/id/incremental:type/tags
  static const Pattern kVersion(R"(^[^:]*:(\d\d?)[\d.]*L?/)");
  crash.build_fingerprint = std::string(fingerprint);
  crash.android_version.reset();
  if (const auto match = kVersion.Find(fingerprint)) crash.android_version = Decimal((*match)[1]);
}

void SetMapping(absl::string_view name, NativeFrame& frame) {
  constexpr absl::string_view kExtracted = " extracted in memory from ";
  frame.deleted = absl::ConsumeSuffix(&name, " (deleted)");
  frame.backing = NamesFile(name) ? Backing::kFile : Backing::kNone;
  if (const size_t at = name.find(kExtracted); at != name.npos) {
    frame.backing = Backing::kExtractedDex;
    name = absl::StripSuffix(name.substr(at + kExtracted.size()), "]");
  }
  if (const size_t at = name.rfind('!'); at != name.npos && frame.backing != Backing::kNone) {
    const absl::string_view outer = name.substr(0, at);
    const absl::string_view inner = name.substr(at + 1);
    // A folder's name may hold a `!` too.
    if (!absl::StrContains(inner, '/') || absl::EndsWith(outer, ".apk") ||
        absl::EndsWith(outer, ".jar") || absl::EndsWith(outer, ".zip")) {
      frame.member = std::string(absl::StripPrefix(inner, "/"));
      name = outer;
    }
  }
  frame.path = std::string(name);
}

}  // namespace telesym::crash
