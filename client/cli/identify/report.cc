#include "client/cli/identify/report.h"

#include <nlohmann/json.hpp>

#include <utility>

#include "absl/strings/str_cat.h"
#include "client/cli/format.h"
#include "core/base/json_text.h"
#include "core/base/text.h"

namespace telesym::cli {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kMaxRows = 10;

Json ToJson(const v1::VoteCount& count) {
  return {{"supporting", count.supporting()}, {"contradicting", count.contradicting()}};
}

Json ToJson(const v1::CandidateVotes& votes) {
  Json json;
  json["id"] = ValidUtf8(votes.id());
  json["architecture"] = ValidUtf8(votes.architecture());
  json.update(ToJson(votes.total()));
  json["standing"] = votes.standing();
  json["without_code"] = votes.without_code();
  json["addresses"] = ToJson(votes.addresses());
  json["call_targets"] = ToJson(votes.call_targets());
  json["symbols"] = ToJson(votes.symbols());
  json["code"] = ToJson(votes.code());
  if (votes.has_load_address()) json["load_address"] = Hex(votes.load_address());
  return json;
}

}  // namespace

std::string VoteAsJson(const v1::IdentifiedModule& module, absl::string_view name,
                       std::span<const uint64_t> addresses) {
  Json json;
  json["status"] = Name(module.status());
  json["id"] = ValidUtf8(module.id());
  json["name"] = ValidUtf8(name);
  json["message"] = ValidUtf8(module.message());
  if (module.has_load_address()) json["load_address"] = Hex(module.load_address());
  json["candidates"] = Json::array();
  for (const v1::CandidateVotes& votes : module.candidates()) {
    json["candidates"].push_back(ToJson(votes));
  }
  json["lookup_id"] = ValidUtf8(module.lookup_id());
  json["addresses"] = Json::array();
  for (const v1::InferredAddress& answer : module.addresses()) {
    json["addresses"].push_back({{"address", Hex(addresses[answer.frame()])},
                                 {"virtual_address", Hex(answer.virtual_address())}});
  }
  return JsonText(json) + "\n";
}

std::string VoteAsText(const v1::IdentifiedModule& module, absl::string_view name) {
  std::string text = absl::StrCat(Printable(name), "  ", Name(module.status()));
  if (!module.id().empty()) absl::StrAppend(&text, "  ", Printable(module.id()));
  if (module.has_load_address()) absl::StrAppend(&text, "  at ", Hex(module.load_address()));
  text += "\n";
  if (module.candidates().empty()) return text;

  std::vector<Row> rows = {{"CANDIDATE", "ARCH", "FOR", "AGAINST", "STANDING"}};
  for (const v1::CandidateVotes& votes : module.candidates()) {
    if (rows.size() > kMaxRows) break;
    rows.push_back(
        {votes.id(), votes.architecture().empty() ? "?" : votes.architecture(),
         absl::StrCat(votes.total().supporting()), absl::StrCat(votes.total().contradicting()),
         absl::StrCat(YesNo(votes.standing()), votes.without_code() ? " (no code)" : "")});
  }
  absl::StrAppend(&text, "\n", Table(std::move(rows)));
  if (module.candidates_size() > kMaxRows) {
    absl::StrAppend(&text, "and ", module.candidates_size() - kMaxRows,
                    " more, which --json lists\n");
  }
  return text;
}

}  // namespace telesym::cli
