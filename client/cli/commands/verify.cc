// `telesym verify`.

#include "client/cli/command.h"
#include "client/cli/console.h"
#include "client/cli/format.h"
#include "client/cpp/client.h"
#include "core/base/module_id.h"
#include "core/base/status_macros.h"
#include "core/base/text.h"
#include "proto/json_line.h"
#include "telesym/v1/verify.pb.h"

namespace telesym::cli {
namespace {

class Verify final : public Command {
 public:
  void Declare(Syntax& syntax) override {
    syntax.Operands("ID", Syntax::Need::kOptional, ids_, "Check only these builds");
    syntax.Flag("--repair", repair_, "Restore missing pointers, and remove damaged indexes");
    syntax.Flag("--quick", quick_, "Check only the sizes of files, and no indexes");
    syntax.Flag("--json", json_, "Print one telesym.v1.StoreFinding a line");
    syntax.UseDaemon(absl::Minutes(10));
  }

  absl::Status Prepare() override {
    for (std::string& text : ids_) {
      ASSIGN_OR_RETURN(const ModuleId id, ModuleId::Parse(text));
      text = id.ToString();
    }
    return absl::OkStatus();
  }

  absl::Status Run(const client::ClientOptions& daemon) override {
    ASSIGN_OR_RETURN(const client::Client client, client::Client::Create(daemon));
    if (ids_.empty()) RETURN_IF_ERROR(Check(client, ""));
    for (const std::string& id : ids_) RETURN_IF_ERROR(Check(client, id));
    Note(Summary());
    if (found_ == repaired_) return absl::OkStatus();
    return absl::DataLossError("the store is damaged");
  }

 private:
  absl::Status Check(const client::Client& client, const std::string& id) {
    v1::VerifyBuildsRequest request;
    request.set_id(id);
    request.set_repair(repair_);
    request.set_quick(quick_);
    do {
      ASSIGN_OR_RETURN(const auto page, client.Call<v1::VerifyBuildsResponse>(request));
      builds_ += page.build_count();
      files_ += page.file_count();
      bytes_ += page.file_bytes();
      for (const v1::StoreFinding& finding : page.findings()) RETURN_IF_ERROR(Report(finding));
      ShowProgress(Summary());
      request.set_page_token(page.next_page_token());
    } while (!request.page_token().empty());
    return absl::OkStatus();
  }

  absl::Status Report(const v1::StoreFinding& finding) {
    ++found_;
    repaired_ += finding.repaired() ? 1 : 0;
    if (json_) {
      return Print(JsonLine(finding));
    }
    const char* separator = finding.build_id().empty() ? "" : ": ";
    return Print(Printable(absl::StrCat(finding.build_id(), separator, finding.message())) + "\n");
  }

  std::string Summary() const {
    return absl::StrCat(Count(builds_, "build"), " with ", Count(files_, "file"), " (",
                        ByteSize(bytes_),
                        ") checked: ", found_ == 0 ? "no problems" : Count(found_, "problem"),
                        repaired_ == 0 ? "" : absl::StrCat(", ", repaired_, " repaired"));
  }

  std::vector<std::string> ids_;
  bool repair_ = false;
  bool quick_ = false;
  bool json_ = false;

  uint64_t builds_ = 0;
  uint64_t files_ = 0;
  uint64_t bytes_ = 0;
  uint64_t found_ = 0;
  uint64_t repaired_ = 0;
};

const Registration kRegistration({
    .name = "verify",
    .summary = "Check the stored builds for damage",
    .details = R"(The daemon reads each build's manifest, files, index and pointers. Each problem is
printed with what to do about it, and the exit status is 1 if any is left. A lost
or damaged file is mended by uploading it again.

This needs the scope admin, and checks the token's tenant. `telesymd verify` checks
every tenant.

Examples:
  telesym verify
  telesym verify --repair
  telesym verify --json | jq -r .file_name)",
    .create = Create<Verify>,
});

}  // namespace
}  // namespace telesym::cli
