// `telesym profile`.

#include <sys/stat.h>
#include <unistd.h>

#include "client/cli/command.h"
#include "client/cli/profile/input.h"
#include "client/cli/profile/remote.h"
#include "client/cli/spool.h"
#include "core/base/status_macros.h"

namespace telesym::cli {
namespace {

class Profile final : public Command {
 public:
  void Declare(Syntax& syntax) override {
    syntax.Operand("IN", input_, "A pprof file or a perf.data; - for standard input");
    syntax.RequiredOption("-o,--output", "OUT", output_, "Where to write; - for standard output");
    syntax.Flag("--no-infer", no_infer_, "Do not infer the builds of modules that have no ID");
    syntax.UseDaemon(absl::Minutes(5));
  }

  absl::Status Prepare() override {
    if (output_.empty()) return absl::InvalidArgumentError("--output: the path is empty");
    if (output_ == "-" && isatty(STDOUT_FILENO) != 0) {
      return absl::InvalidArgumentError("a pprof file is not text; redirect standard output");
    }
    return absl::OkStatus();
  }

  absl::Status Run(const client::ClientOptions& daemon) override {
    ASSIGN_OR_RETURN(pprof::Profile profile, ReadProfile(input_));
    ASSIGN_OR_RETURN(const auto response, SymbolizeProfile(daemon, profile, !no_infer_));
    ASSIGN_OR_RETURN(const File spool, NewSpool());
    RETURN_IF_ERROR(AppendToSpool(spool, response.profile()));
    // A profile may be private because it tells where the kernel is.
    struct stat in = {};
    const bool regular = input_ != "-" && stat(input_.c_str(), &in) == 0 && S_ISREG(in.st_mode);
    RETURN_IF_ERROR(SaveSpool(spool, output_, regular ? in.st_mode | 0600 : 0666));
    PrintSummary(response);
    return absl::OkStatus();
  }

 private:
  std::string input_;
  std::string output_;
  bool no_infer_ = false;
};

const Registration kRegistration({
    .name = "profile",
    .summary = "Symbolize a pprof profile or a perf.data",
    .details = R"(The output is a gzipped pprof file. Locations that had frames keep them, and all
else stays as it was. Standard error says which modules are unresolved, and why.

Examples:
  telesym profile cpu.pb.gz -o symbolized.pb.gz
  perf record -g ./app && telesym profile perf.data -o app.pb.gz)",
    .create = Create<Profile>,
});

}  // namespace
}  // namespace telesym::cli
