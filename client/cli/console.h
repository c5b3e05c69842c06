// Standard output is for results; standard error is for messages and a line of progress.
#pragma once

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace telesym::cli {

// The prefix of warnings. `name` must last.
void SetProgramName(absl::string_view name);

// Writes results at once. The caller has made other people's text in them safe.
absl::Status Print(absl::string_view text);

// Write one line of any bytes to standard error, with and without the program's name.
void Warn(absl::string_view message);
void Note(absl::string_view message);

// Replaces the line of progress, which any other output removes. It does nothing unless standard
// error is a terminal.
void ShowProgress(absl::string_view text);
void ClearProgress();

}  // namespace telesym::cli
