// `telesym find`.

#include <nlohmann/json.hpp>

#include <utility>

#include "client/cli/command.h"
#include "client/cli/console.h"
#include "client/cli/file_id.h"
#include "client/cli/format.h"
#include "client/cpp/client.h"
#include "core/base/json_text.h"
#include "core/base/status_macros.h"
#include "core/base/text.h"

namespace telesym::cli {
namespace {

std::string ToJson(const v1::FindFunctionResponse& response) {
  std::string text;
  for (const v1::FunctionMatch& match : response.matches()) {
    nlohmann::ordered_json json;
    json["function"] = ValidUtf8(match.function());
    json["linkage_name"] = ValidUtf8(match.linkage_name());
    json["address"] = Hex(match.address());
    if (match.has_file_offset()) json["file_offset"] = Hex(match.file_offset());
    json["size"] = match.size();
    if (match.indirect()) json["indirect"] = true;
    absl::StrAppend(&text, JsonText(json), "\n");
  }
  return text;
}

std::string ToTable(const v1::FindFunctionResponse& response) {
  std::vector<Row> rows = {{"ADDRESS", "OFFSET", "SIZE", "FUNCTION"}};
  for (const v1::FunctionMatch& match : response.matches()) {
    rows.push_back({Hex(match.address()), match.has_file_offset() ? Hex(match.file_offset()) : "?",
                    match.size() == 0 ? "?" : absl::StrCat(match.size()),
                    match.function() + (match.indirect() ? " (indirect)" : "")});
  }
  return Table(std::move(rows));
}

class Find final : public Command {
 public:
  void Declare(Syntax& syntax) override {
    syntax.Operand("ID", *request_.mutable_id(), "The build's ID, an alias, or one of its files");
    syntax.Operand("NAME", *request_.mutable_name(),
                   "A symbol, or a demangled name with or without its parameters");
    syntax.Flag("--json", json_, "Print one JSON object a match");
    syntax.UseDaemon();
  }

  absl::Status Prepare() override {
    if (request_.name().empty()) return absl::InvalidArgumentError("the name is empty");
    ASSIGN_OR_RETURN(*request_.mutable_id(), IdOfArgument(request_.id()));
    return absl::OkStatus();
  }

  absl::Status Run(const client::ClientOptions& daemon) override {
    ASSIGN_OR_RETURN(const client::Client client, client::Client::Create(daemon));
    ASSIGN_OR_RETURN(const v1::FindFunctionResponse response, client.FindFunction(request_));
    const v1::ModuleResult& result = response.result();
    if (result.status() != v1::MODULE_STATUS_OK) return absl::UnknownError(result.message());
    if (response.matches().empty()) {
      Note(absl::StrCat(
          "No function of ", result.id(), " is named \"", request_.name(), "\". ",
          result.symbol_source() <= v1::SYMBOL_SOURCE_DYNAMIC_SYMBOLS
              ? "Only its exports are known; upload its debug file."
              : "Give its namespace and class too. One that was always inlined has no address."));
      return absl::OkStatus();
    }
    // An offset places a probe, so the user must know how far to trust it.
    if (result.layout_source() == v1::LAYOUT_SOURCE_INFERRED) {
      Note("File offsets are inferred from a debug file; upload the binary to be sure of them.");
    } else if (!response.matches(0).has_file_offset()) {
      Note("File offsets are unknown until the binary is uploaded.");
    }
    return Print(json_ ? ToJson(response) : ToTable(response));
  }

 private:
  v1::FindFunctionRequest request_;
  bool json_ = false;
};

const Registration kRegistration({
    .name = "find",
    .summary = "Turn a function's name into its address, file offset and size",
    .details =
        R"help(A uprobe takes the file offset. Overloads and static functions give several matches.
An indirect function's code only chooses the real one.

Examples:
  telesym find build/app main
  telesym find $ID 'demo::Leaf(int)' --json)help",
    .create = Create<Find>,
});

}  // namespace
}  // namespace telesym::cli
