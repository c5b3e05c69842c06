// `telesym-agent record`.

#include "absl/strings/numbers.h"
#include "client/cli/command.h"
#include "client/cli/record/output.h"
#include "client/cli/record/session.h"
#include "core/base/status_macros.h"

namespace telesym::cli {
namespace {

class Record final : public Command {
 public:
  void Declare(Syntax& syntax) override {
    plan_.output = kDefaultOutput;
    // Not 100, so as not to fall in step with the program's timers.
    plan_.frequency = 99;
    syntax.Operands("COMMAND", Syntax::Need::kOptional, plan_.command,
                    "After --, a command to run and sample");
    syntax.Option("-p,--pid", "PID", pid_text_, "Sample a running process");
    syntax.Flag("-a,--all", plan_.all, "Sample the whole machine");
    syntax.Option("-o,--output", "PATH", plan_.output, "The pprof file to write, or its folder");
    syntax.CountOption("-F,--frequency", plan_.frequency, "Samples for each second of CPU time");
    syntax.TimeOption("--duration", plan_.duration, "Stop after this long, as in 30, 500ms or 5m");
    syntax.TimeOption("--interval", plan_.interval,
                      "Write a profile this often, with the time in its name");
    syntax.Flag("--upload", plan_.upload, "Send the daemon the sampled binaries that it lacks");
    syntax.Flag("--no-symbolize", no_symbolize_, "Write only module IDs and offsets");
    syntax.UseDaemonIfNamed("--upload", plan_.upload);
  }

  absl::Status Prepare() override {
    if (!pid_text_.empty() && (!absl::SimpleAtoi(pid_text_, &plan_.pid) || plan_.pid <= 0)) {
      return absl::InvalidArgumentError("--pid: \"" + pid_text_ + "\" is not a process ID");
    }
    if (plan_.pid != 0 && plan_.all) {
      return absl::InvalidArgumentError("give either --pid or --all, not both");
    }
    if (plan_.pid == 0 && !plan_.all && plan_.command.empty()) {
      return absl::InvalidArgumentError("say what to sample: -- COMMAND, --pid PID or --all");
    }
    if (plan_.interval < absl::Milliseconds(100)) {
      return absl::InvalidArgumentError("--interval: the shortest is 100ms");
    }
    return absl::OkStatus();
  }

  absl::Status Run(const client::ClientOptions& daemon) override {
    plan_.symbolize = !daemon.server.empty() && !no_symbolize_;
    ASSIGN_OR_RETURN(exit_status_, RunRecording(plan_, daemon));
    return absl::OkStatus();
  }

  int exit_status() const override { return exit_status_; }

 private:
  RecordPlan plan_;
  std::string pid_text_;
  bool no_symbolize_ = false;
  int exit_status_ = 0;
};

const Registration kRegistration({
    .name = "record",
    .summary = "Sample a command, a process or the whole machine into a pprof file",
    .details = R"(Call chains follow frame pointers: build with -fno-omit-frame-pointer.
The file holds module IDs and offsets. If a daemon is named, the file is then replaced by its
symbolized form; if that fails, it stays as it is. The exit status is that of COMMAND.

Examples:
  telesym-agent record -o app.pb.gz -- ./app --port 80
  telesym-agent record --pid 4242 --duration 30s --server symbols:7433
  telesym-agent record --all --interval 1m -o /var/lib/profiles --server symbols:7433 --upload)",
    .create = Create<Record>,
});

}  // namespace
}  // namespace telesym::cli
