// The steps of reading a crash report, and their limits.
#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/base/bytes.h"
#include "core/crash/report.h"
#include "core/crash/text_parser.h"

namespace telesym::crash {

// Refuses a file that is too large or is compressed.
absl::Status CheckReport(Bytes file);
// Decodes `text`, and visits each line with what `parser` made of it.
absl::Status FeedLines(Bytes text, TextParser& parser,
                       absl::FunctionRef<void(absl::string_view, const Line&)> visit);
std::string WarningFor(const Line& unreadable);
// The error for text that has no crash, and has NUL characters.
absl::Status NotAReport();

}  // namespace telesym::crash
