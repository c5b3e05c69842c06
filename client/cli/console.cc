#include "client/cli/console.h"

#include <unistd.h>

#include <cstdio>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/file.h"
#include "core/base/text.h"

namespace telesym::cli {
namespace {

constexpr char kEraseLine[] = "\r\x1b[K";
// A line that wrapped could not be erased.
constexpr char kWrapOff[] = "\x1b[?7l";
constexpr char kWrapOn[] = "\x1b[?7h";

absl::string_view program_name;
bool progress_shown = false;

void WriteError(const std::string& text) { std::fputs(text.c_str(), stderr); }

}  // namespace

void SetProgramName(absl::string_view name) { program_name = name; }

absl::Status Print(absl::string_view text) {
  ClearProgress();
  if (text.empty()) return absl::OkStatus();
  if (std::fwrite(text.data(), text.size(), 1, stdout) != 1 || std::fflush(stdout) != 0) {
    return ErrnoError("cannot write to standard output");
  }
  return absl::OkStatus();
}

void Warn(absl::string_view message) { Note(absl::StrCat(program_name, ": ", message)); }

void Note(absl::string_view message) {
  ClearProgress();
  WriteError(Printable(message) + "\n");
}

void ShowProgress(absl::string_view text) {
  if (isatty(STDERR_FILENO) == 0) return;
  progress_shown = true;
  WriteError(absl::StrCat(kEraseLine, kWrapOff, Printable(text), kWrapOn));
}

void ClearProgress() {
  if (std::exchange(progress_shown, false)) WriteError(kEraseLine);
}

}  // namespace telesym::cli
