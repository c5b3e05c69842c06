// `telesym delete`.

#include "client/cli/command.h"
#include "client/cli/console.h"
#include "client/cpp/client.h"
#include "core/base/module_id.h"
#include "core/base/status_macros.h"
#include "core/base/text.h"

namespace telesym::cli {
namespace {

class Delete final : public Command {
 public:
  void Declare(Syntax& syntax) override {
    syntax.Operand("ID", id_, "The build's ID or an alias");
    syntax.UseDaemon();
  }

  absl::Status Prepare() override { return ModuleId::Parse(id_).status(); }

  absl::Status Run(const client::ClientOptions& daemon) override {
    ASSIGN_OR_RETURN(const client::Client client, client::Client::Create(daemon));
    ASSIGN_OR_RETURN(const std::string deleted, client.DeleteBuild(id_));
    return Print(absl::StrCat("deleted ", Printable(deleted), "\n"));
  }

 private:
  std::string id_;
};

const Registration kRegistration({
    .name = "delete",
    .summary = "Delete a build with all its files",
    .details = R"(Example:
  telesym delete $(telesym id app))",
    .create = Create<Delete>,
});

}  // namespace
}  // namespace telesym::cli
