// `telesym export`.

#include <unistd.h>

#include "client/cli/command.h"
#include "client/cli/file_id.h"
#include "client/cli/spool.h"
#include "client/cpp/client.h"
#include "core/base/status_macros.h"

namespace telesym::cli {
namespace {

class Export final : public Command {
 public:
  void Declare(Syntax& syntax) override {
    syntax.Operand("ID", id_, "The build's ID, an alias, or one of its files");
    syntax.RequiredOption("-o,--output", "FILE", path_, "Where to write; - for standard output");
    syntax.UseDaemon(absl::Minutes(10));
  }

  absl::Status Prepare() override {
    if (path_.empty()) return absl::InvalidArgumentError("--output: the path is empty");
    if (path_ == "-" && isatty(STDOUT_FILENO) != 0) {
      return absl::InvalidArgumentError("a Gsym file is not text; redirect standard output");
    }
    ASSIGN_OR_RETURN(id_, IdOfArgument(id_));
    return absl::OkStatus();
  }

  absl::Status Run(const client::ClientOptions& daemon) override {
    ASSIGN_OR_RETURN(const client::Client client, client::Client::Create(daemon));
    ASSIGN_OR_RETURN(const File spool, NewSpool());
    RETURN_IF_ERROR(client.ExportBuild(id_, spool));
    return SaveSpool(spool, path_);
  }

 private:
  std::string id_;
  std::string path_;
};

const Registration kRegistration({
    .name = "export",
    .summary = "Write a build's symbols as a Gsym file",
    .details = R"(The file is Gsym version 1, which LLVM and blazesym read. It appears whole or not
at all.

Example:
  telesym export $(telesym id app) -o app.gsym)",
    .create = Create<Export>,
});

}  // namespace
}  // namespace telesym::cli
