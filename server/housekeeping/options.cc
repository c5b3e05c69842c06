#include "server/housekeeping/options.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/base/status_macros.h"

namespace telesym {
namespace {

absl::StatusOr<absl::Duration> ParseOrOff(absl::string_view text, absl::string_view least) {
  if (absl::EqualsIgnoreCase(absl::StripAsciiWhitespace(text), "off")) {
    return absl::InfiniteDuration();
  }
  ASSIGN_OR_RETURN(const absl::Duration time, ParseGrace(text));
  if (time == absl::ZeroDuration()) return absl::InfiniteDuration();
  if (time >= *ParseGrace(least)) return time;
  return absl::InvalidArgumentError(absl::StrCat("expected at least ", least, ", or off"));
}

}  // namespace

absl::StatusOr<absl::Duration> ParseGrace(absl::string_view text) {
  std::string spelled = absl::AsciiStrToLower(absl::StripAsciiWhitespace(text));
  // Abseil has no unit for days, so they are read as hours.
  const bool days =
      spelled.ends_with('d') && spelled.find_first_not_of("0123456789.") == spelled.size() - 1;
  if (days) spelled.back() = 'h';
  absl::Duration time;
  if (!absl::ParseDuration(spelled, &time) || time < absl::ZeroDuration()) {
    return absl::InvalidArgumentError("expected a time such as 12h or 90d");
  }
  return days ? 24 * time : time;
}

absl::StatusOr<absl::Duration> ParseInterval(absl::string_view text) {
  return ParseOrOff(text, "100ms");
}

// "6m" is minutes, and must not be taken from one who meant months.
absl::StatusOr<absl::Duration> ParseRetention(absl::string_view text) {
  return ParseOrOff(text, "1d");
}

}  // namespace telesym
