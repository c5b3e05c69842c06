// `telesym id`.

#include "client/cli/command.h"
#include "client/cli/console.h"
#include "client/cli/file_id.h"
#include "core/base/status_macros.h"

namespace telesym::cli {
namespace {

class Id final : public Command {
 public:
  void Declare(Syntax& syntax) override {
    syntax.Operand("FILE", path_, "A program, a library, a debug file, an APK or a mapping");
  }

  absl::Status Run(const client::ClientOptions& /*daemon*/) override {
    ASSIGN_OR_RETURN(const File file, File::Open(path_));
    ASSIGN_OR_RETURN(const std::string id, About(path_, IdOfFile(file)));
    return Print(id + "\n");
  }

 private:
  std::string path_;
};

const Registration kRegistration({
    .name = "id",
    .summary = "Print a file's module ID",
    .details = R"(The ID is the GNU build ID or, if there is none, sha256: and the file's digest.
An APK's starts with apk:. No daemon is needed.

Example:
  telesym id /usr/bin/ls)",
    .create = Create<Id>,
});

}  // namespace
}  // namespace telesym::cli
