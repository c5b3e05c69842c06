// `telesym crash`.

#include "client/cli/command.h"

#include <fcntl.h>
#include <unistd.h>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "client/cli/console.h"
#include "client/cli/crash/crash_json.h"
#include "client/cli/crash/report_reader.h"
#include "client/cli/file_id.h"
#include "client/cpp/crash.h"
#include "core/base/status_macros.h"

namespace telesym::cli {
namespace {

// How long a crash in a log may go without a line before it is taken to have ended. JSON is
// printed only then; text needs it only to free the daemon's memory.
constexpr absl::Duration kQuietForJson = absl::Seconds(1);
constexpr absl::Duration kQuietForText = absl::Minutes(1);
constexpr size_t kMaxNotesRemembered = 10'000;

class Crash final : public Command {
 public:
  void Declare(Syntax& syntax) override {
    syntax.Operand("FILE", path_, "The report or log; - for standard input");
    syntax.RepeatedOption("--with", "ID", with_,
                          "An uploaded APK, mapping or build that the report does not name, by its "
                          "ID or its file");
    syntax.Flag("--hide-runtime", hide_runtime_, "Drop ART's trampoline and interpreter frames");
    syntax.Flag("--no-infer", no_infer_, "Never infer the build of a frame that has no ID");
    syntax.Flag("--json", json_, "Print one JSON object a crash");
    syntax.UseDaemon();
  }

  absl::Status Prepare() override {
    options_.set_hide_runtime(hide_runtime_);
    options_.set_no_infer(no_infer_);
    for (const std::string& word : with_) {
      ASSIGN_OR_RETURN(*options_.add_with_ids(), About("--with", IdOfArgument(word)));
    }
    return absl::OkStatus();
  }

  absl::Status Run(const client::ClientOptions& daemon) override {
    ASSIGN_OR_RETURN(client::CrashClient client, client::CrashClient::Create(daemon, options_));
    const std::string name = path_ == "-" ? "standard input" : path_;
    const File file(path_ == "-" ? dup(STDIN_FILENO) : open(path_.c_str(), O_RDONLY | O_CLOEXEC));
    if (file.fd() < 0) return ErrnoError(name);
    if (isatty(file.fd()) != 0) Note("Paste the report; Ctrl-D ends.");
    absl::Status status = Read(file, client);
    if (absl::IsUnavailable(status)) return status;
    RETURN_IF_ERROR(About(name, status));
    if (!any_frames_) Warn(name + " has no stack frames of a form that telesym knows");
    return absl::OkStatus();
  }

 private:
  absl::Status Read(const File& file, client::CrashClient& client) {
    ReportReader reader(file.fd());
    ASSIGN_OR_RETURN(const std::optional<std::string> whole, reader.ReadWhole());
    if (!whole) return Follow(reader, client);
    ASSIGN_OR_RETURN(v1::SymbolizedReport report, client.Symbolize(*whole));
    // With a mapping, even a lone exception is retraced.
    if (report.frame_count() == 0 && report.crashes().empty() && with_.empty() && !json_) {
      return Print(*whole);
    }
    return Show(report);
  }

  absl::Status Follow(ReportReader& reader, client::CrashClient& client) {
    const absl::Duration quiet = json_ ? kQuietForJson : kQuietForText;
    absl::Time next_end = absl::Now() + quiet;
    // It takes two rounds without a line to end every crash.
    int rounds_left = 0;
    while (!reader.ended()) {
      v1::SymbolizeLogRequest part;
      const absl::Duration wait = rounds_left > 0 ? quiet : absl::InfiniteDuration();
      ASSIGN_OR_RETURN(*part.mutable_text(), reader.NextLines(wait));
      part.set_last(reader.ended());
      part.set_end_quiet_crashes(absl::Now() >= next_end);
      const bool round = part.end_quiet_crashes();
      rounds_left = part.text().empty() ? rounds_left - static_cast<int>(round) : 2;
      ASSIGN_OR_RETURN(const v1::SymbolizedReport report, client.Follow(std::move(part)));
      if (round) next_end = absl::Now() + quiet;
      RETURN_IF_ERROR(Show(report));
    }
    return absl::OkStatus();
  }

  absl::Status Show(const v1::SymbolizedReport& report) {
    any_frames_ |= report.frame_count() > 0;
    if (json_) {
      for (const v1::Crash& crash : report.crashes()) RETURN_IF_ERROR(Print(CrashJson(crash)));
    } else {
      RETURN_IF_ERROR(Print(report.text()));
    }
    if (notes_.size() > kMaxNotesRemembered) notes_.clear();
    for (const std::string& note : report.notes()) {
      if (notes_.insert(note).second) Warn(WithFileName(note));
    }
    return absl::OkStatus();
  }

  // The daemon knows a file of --with only by its ID.
  std::string WithFileName(const std::string& note) const {
    for (int i = 0; i < options_.with_ids_size(); ++i) {
      if (absl::StrContains(note, options_.with_ids(i)) && !absl::StrContains(note, with_[i])) {
        return absl::StrCat("--with ", with_[i], ": ", note);
      }
    }
    return note;
  }

  std::string path_;
  std::vector<std::string> with_;
  bool hide_runtime_ = false;
  bool no_infer_ = false;
  bool json_ = false;

  v1::CrashOptions options_;
  absl::flat_hash_set<std::string> notes_;
  bool any_frames_ = false;
};

const Registration kRegistration({
    .name = "crash",
    .summary = "Symbolize crash reports and logs, native and Java",
    .details =
        R"(It reads Android's tombstones (text or protobuf) and ANR dumps, Java traces, sanitizer
reports, the agent library's crash records, and logs that hold any of these. The same
text comes back, with source lines under each native frame and Java frames retraced.

Examples:
  telesym crash tombstone_03
  telesym crash --with app-release.apk --json anr.txt
  adb logcat | telesym crash --with mapping.txt --hide-runtime -)",
    .create = Create<Crash>,
});

}  // namespace
}  // namespace telesym::cli
