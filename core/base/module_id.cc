#include "core/base/module_id.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "core/base/sha256.h"

namespace telesym {
namespace {

struct Syntax {
  absl::string_view name;
  bool hex;
  size_t size;  // 0 for any.
};

// In the order of ModuleId::Kind.
constexpr auto kSyntax = std::to_array<Syntax>({
    {"gnu", true, 0},
    {"sha256", true, 32},
    {"apk", true, 16},
    {"go", false, 0},
    {"htl", true, 16},
    {"r8", false, 0},
});

const Syntax& SyntaxOf(ModuleId::Kind kind) { return kSyntax[static_cast<size_t>(kind)]; }

absl::Status NotAnId(absl::string_view text, absl::string_view cause) {
  return absl::InvalidArgumentError(
      absl::StrCat("\"", absl::CHexEscape(text.substr(0, 100)), "\" is not a module ID: ", cause));
}

std::string GnuDigits(absl::string_view text) {
  if (absl::StartsWithIgnoreCase(text, "0x")) text.remove_prefix(2);
  std::string digits = absl::StrReplaceAll(text, {{"-", ""}});
  // Breakpad appends an age to its 32 digits. For ELF it is always 0.
  if (digits.size() == 33 && digits.back() == '0') digits.pop_back();
  return digits;
}

}  // namespace

absl::StatusOr<ModuleId> ModuleId::Parse(absl::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  Kind kind = Kind::kGnu;
  std::string value = GnuDigits(text);
  if (const size_t colon = text.find(':'); colon != absl::string_view::npos) {
    const auto* syntax = std::find_if(kSyntax.begin() + 1, kSyntax.end(), [&](const Syntax& s) {
      return absl::EqualsIgnoreCase(s.name, text.substr(0, colon));
    });
    if (syntax == kSyntax.end()) {
      return NotAnId(text, "the prefixes are sha256:, htl:, apk:, go: and r8:");
    }
    kind = static_cast<Kind>(syntax - kSyntax.begin());
    value = std::string(text.substr(colon + 1));
  }
  const Syntax& syntax = SyntaxOf(kind);
  if (value.empty()) return NotAnId(text, "it is empty");
  if (syntax.hex) {
    if (value.size() % 2 != 0 || !std::ranges::all_of(value, absl::ascii_isxdigit)) {
      return NotAnId(text, "expected pairs of hex digits; `telesym id FILE` prints a file's ID");
    }
    value = absl::HexStringToBytes(value);
  }
  if (auto id = FromValue(kind, value)) return *std::move(id);
  if (syntax.size != 0 && value.size() != syntax.size) {
    return NotAnId(text, absl::StrCat("expected ", syntax.size * 2, " hex digits"));
  }
  if (value.size() > kMaxSize) return NotAnId(text, absl::StrCat("over ", kMaxSize, " bytes"));
  return NotAnId(text, syntax.hex ? "all zeros means that the module has no ID"
                                  : "expected printable ASCII without blanks");
}

std::optional<ModuleId> ModuleId::FromValue(Kind kind, absl::string_view value) {
  const Syntax& syntax = SyntaxOf(kind);
  if (value.size() > kMaxSize || (syntax.size != 0 && value.size() != syntax.size) ||
      value.find_first_not_of('\0') == absl::string_view::npos ||
      (!syntax.hex && !std::ranges::all_of(value, absl::ascii_isgraph))) {
    return std::nullopt;
  }
  return ModuleId(kind, kind == Kind::kR8 ? absl::AsciiStrToLower(value) : std::string(value));
}

ModuleId ModuleId::OfContent(Bytes file) { return {Kind::kSha256, Sha256::Of(file)}; }

ModuleId ModuleId::OfHeadTailLength(Bytes file) {
  const size_t part = std::min<size_t>(file.size(), 4096);
  const uint64_t big_endian_size = __builtin_bswap64(file.size());
  Sha256 hash;
  hash.Add(file.first(part)).Add(file.last(part));
  hash.Add({reinterpret_cast<const uint8_t*>(&big_endian_size), sizeof big_endian_size});
  return {Kind::kHtl, hash.Finish().substr(0, 16)};
}

absl::string_view ModuleId::kind_name() const { return SyntaxOf(kind_).name; }

std::string ModuleId::ToString() const {
  if (kind_ == Kind::kGnu) return absl::BytesToHexString(value_);
  return absl::StrCat(kind_name(), ":",
                      SyntaxOf(kind_).hex ? absl::BytesToHexString(value_) : value_);
}

std::optional<ModuleId> PaddedSpelling(const ModuleId& gnu) {
  std::string value = gnu.value();
  value.resize(std::max<size_t>(value.size(), 20));
  return ModuleId::FromValue(ModuleId::Kind::kGnu, value);
}

std::optional<ModuleId> BreakpadSpelling(const ModuleId& gnu) {
  std::string value = gnu.value();
  value.resize(16);
  std::reverse(value.begin(), value.begin() + 4);
  std::reverse(value.begin() + 4, value.begin() + 6);
  std::reverse(value.begin() + 6, value.begin() + 8);
  return ModuleId::FromValue(ModuleId::Kind::kGnu, value);
}

std::optional<ModuleId> MappingTiedTo(const ModuleId& apk) {
  if (apk.kind() != ModuleId::Kind::kApk) return std::nullopt;
  return ModuleId::FromValue(ModuleId::Kind::kR8, absl::BytesToHexString(apk.value()));
}

}  // namespace telesym
