// `telesym list`.

#include <utility>

#include "client/cli/command.h"
#include "client/cli/console.h"
#include "client/cli/format.h"
#include "client/cpp/client.h"
#include "core/base/status_macros.h"
#include "proto/json_line.h"

namespace telesym::cli {
namespace {

Row ToRow(const v1::Build& build) {
  uint64_t size = 0;
  for (const v1::BuildFile& file : build.files()) size += file.size();
  return {build.id(), ArchitectureCell(build), ByteSize(size),
          FileNames(build) + (build.supplement() ? " (supplement)" : "")};
}

class List final : public Command {
 public:
  void Declare(Syntax& syntax) override {
    syntax.Flag("--json", json_, "Print one telesym.v1.Build a line");
    syntax.UseDaemon();
  }

  absl::Status Run(const client::ClientOptions& daemon) override {
    ASSIGN_OR_RETURN(const client::Client client, client::Client::Create(daemon));
    if (json_) {
      return client.ListBuilds([](const v1::Build& build) { return Print(JsonLine(build)); });
    }
    std::vector<Row> rows = {{"ID", "ARCH", "SIZE", "FILES"}};
    RETURN_IF_ERROR(client.ListBuilds([&](const v1::Build& build) {
      rows.push_back(ToRow(build));
      return absl::OkStatus();
    }));
    if (rows.size() > 1) return Print(Table(std::move(rows)));
    Note("The store has no builds; `telesym upload` adds some.");
    return absl::OkStatus();
  }

 private:
  bool json_ = false;
};

const Registration kRegistration({
    .name = "list",
    .summary = "List the stored builds",
    .details = R"(Examples:
  telesym list
  telesym list --json | jq -r .id)",
    .create = Create<List>,
});

}  // namespace
}  // namespace telesym::cli
