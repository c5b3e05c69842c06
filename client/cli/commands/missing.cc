// `telesym missing`.

#include <algorithm>
#include <utility>

#include "client/cli/command.h"
#include "client/cli/console.h"
#include "client/cli/format.h"
#include "client/cpp/client.h"
#include "core/base/status_macros.h"
#include "proto/json_line.h"

namespace telesym::cli {
namespace {

class Missing final : public Command {
 public:
  void Declare(Syntax& syntax) override {
    syntax.CountOption("--limit", limit_, "The most builds to list");
    syntax.Flag("--json", json_, "Print one telesym.v1.WantedBuild a line");
    syntax.UseDaemon();
  }

  absl::Status Prepare() override {
    return limit_ > 0 ? absl::OkStatus() : absl::InvalidArgumentError("--limit must be 1 or more");
  }

  absl::Status Run(const client::ClientOptions& daemon) override {
    ASSIGN_OR_RETURN(const client::Client client, client::Client::Create(daemon));
    v1::ListWantedRequest request;
    request.set_limit(std::min<uint64_t>(limit_, UINT32_MAX));
    ASSIGN_OR_RETURN(const auto response, client.Call<v1::ListWantedResponse>(request));
    if (json_) {
      for (const v1::WantedBuild& build : response.builds()) {
        RETURN_IF_ERROR(Print(JsonLine(build)));
      }
      return absl::OkStatus();
    }
    std::vector<Row> rows = {{"ADDRESSES", "ID", "NAME"}};
    for (const v1::WantedBuild& build : response.builds()) {
      rows.push_back({absl::StrCat(build.address_count()), build.id(), build.name()});
    }
    if (rows.size() > 1) return Print(Table(std::move(rows)));
    Note("No lookup has wanted a build that the store lacks.");
    return absl::OkStatus();
  }

 private:
  uint64_t limit_ = 100;
  bool json_ = false;
};

const Registration kRegistration({
    .name = "missing",
    .summary = "List the builds that lookups wanted and the store lacks",
    .details = R"(Those that left the most addresses unanswered come first. The counts start
when the daemon does.

Examples:
  telesym missing
  telesym missing --json | jq -r .id)",
    .create = Create<Missing>,
});

}  // namespace
}  // namespace telesym::cli
