// The typed IDs that name modules, and their text form.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "core/base/bytes.h"

namespace telesym {

class ModuleId {
 public:
  enum class Kind { kGnu, kSha256, kApk, kGo, kHtl, kR8 };

  // Short enough that its hex fits in a file name.
  static constexpr size_t kMaxSize = 120;

  // Takes any letter case, surrounding blanks, and a GNU ID with `0x` or a UUID's dashes.
  static absl::StatusOr<ModuleId> Parse(absl::string_view text);
  // Nothing if `value` is empty, all zeros, or of a size that the kind cannot have.
  static std::optional<ModuleId> FromValue(Kind kind, absl::string_view value);

  // The `sha256:` ID of a file.
  static ModuleId OfContent(Bytes file);
  // The `htl:` ID of a file: OpenTelemetry's hash of its head, tail and length.
  static ModuleId OfHeadTailLength(Bytes file);

  Kind kind() const { return kind_; }
  // "gnu", "sha256" and so on.
  absl::string_view kind_name() const;
  // The text itself for `go:` and `r8:`; raw bytes for the others.
  const std::string& value() const { return value_; }
  std::string ToString() const;

  bool operator==(const ModuleId&) const = default;

 private:
  ModuleId(Kind kind, std::string value) : kind_(kind), value_(std::move(value)) {}

  Kind kind_;
  std::string value_;
};

// A GNU build ID as perf and simpleperf spell it: padded with zeros to 20 bytes.
std::optional<ModuleId> PaddedSpelling(const ModuleId& gnu);
// As Breakpad spells it: padded or cut to 16 bytes, with a GUID's first three fields swapped.
std::optional<ModuleId> BreakpadSpelling(const ModuleId& gnu);
// The alias that a mapping has when it is tied to an APK: `r8:` and the hex of the APK's ID.
std::optional<ModuleId> MappingTiedTo(const ModuleId& apk);

}  // namespace telesym
