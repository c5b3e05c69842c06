#include "client/cli/answer_printer.h"

#include <nlohmann/json.hpp>

#include <utility>

#include "absl/strings/str_cat.h"
#include "client/cli/console.h"
#include "client/cli/format.h"
#include "core/base/json_text.h"
#include "core/base/text.h"

namespace telesym::cli {
namespace {

using Json = nlohmann::ordered_json;

Json ToJson(const client::Frame& frame) {
  Json json;
  json["function"] = ValidUtf8(frame.function());
  json["linkage_name"] = ValidUtf8(frame.linkage_name());
  json["file"] = ValidUtf8(frame.file());
  json["line"] = frame.line();
  json["column"] = frame.column();
  if (frame.nearest()) json["nearest"] = true;
  if (frame.folded()) json["folded"] = true;
  return json;
}

Json ToJson(const Finding& finding) {
  Json json;
  json["address"] = Hex(finding.address);
  json["status"] = finding.status;
  json["frames"] = Json::array();
  if (!finding.answer) {
    json["message"] = ValidUtf8(finding.message);
  } else if (const client::Answer& answer = *finding.answer; !answer.frames().empty()) {
    for (const client::Frame frame : answer.frames()) json["frames"].push_back(ToJson(frame));
    json["function_start"] = Hex(answer.function_start());
    json["function_size"] = answer.function_size();
    json["function_offset"] = answer.function_offset();
  }
  if (finding.layout_source != v1::LAYOUT_SOURCE_UNSPECIFIED) {
    json["layout_source"] = Name(finding.layout_source);
  }
  if (const v1::MemberResult* member = finding.member) {
    if (!member->name().empty()) json["member"] = ValidUtf8(member->name());
    if (!member->result().id().empty()) json["member_id"] = ValidUtf8(member->result().id());
  }
  const Origin origin = finding.origin.value_or(Origin());
  if (!origin.module_id.empty()) json["module_id"] = ValidUtf8(origin.module_id);
  if (!origin.path.empty()) {
    json["path"] = ValidUtf8(origin.path);
    json["file_offset"] = Hex(origin.file_offset);
  }
  return json;
}

// `offset` is absent for an inlined frame.
std::string Describe(const client::Frame& frame, std::optional<uint32_t> offset) {
  std::string text = frame.function().empty() ? "??" : Printable(frame.function());
  if (offset && frame.line() == 0) absl::StrAppend(&text, "+", Hex(*offset));
  if (!frame.file().empty()) {
    absl::StrAppend(&text, " at ", Printable(frame.file()));
    if (frame.line() != 0) absl::StrAppend(&text, ":", frame.line());
    if (frame.line() != 0 && frame.column() != 0) absl::StrAppend(&text, ":", frame.column());
  }
  if (!offset) text += " (inlined)";
  if (frame.nearest()) text += " (nearest symbol)";
  if (frame.folded()) text += " (folded)";
  return text;
}

// The end of an address's last line. A library has no name if its APK is not stored.
std::string InMember(const v1::MemberResult* member) {
  if (member == nullptr) return "";
  const std::string& name = member->name().empty() ? member->result().id() : member->name();
  return name.empty() ? "" : " in " + Printable(name);
}

}  // namespace

Finding Find(uint64_t address, const client::ModuleAnswers& module, size_t index) {
  Finding finding;
  finding.address = address;
  if (!module.ok()) {
    finding.status = Name(module.result().status());
    finding.message = module.result().message();
    return finding;
  }
  const client::Answer answer = module[index];
  finding.status = Name(answer.status());
  finding.member = answer.member();
  const v1::ModuleResult& result =
      finding.member == nullptr ? module.result() : finding.member->result();
  finding.message = result.message();
  if (answer.status() != v1::ADDRESS_STATUS_MEMBER_FAILED) {
    finding.answer = answer;
    finding.layout_source = result.layout_source();
  }
  return finding;
}

void AnswerPrinter::Add(const Finding& finding) {
  if (!finding.message.empty() && messages_.emplace(finding.message).second) Warn(finding.message);
  if (json_) {
    absl::StrAppend(&text_, JsonText(ToJson(finding)), "\n");
  } else {
    AddText(finding);
  }
}

void AnswerPrinter::AddText(const Finding& finding) {
  std::string label = Hex(finding.address);
  if (const std::optional<Origin>& origin = finding.origin) {
    std::string heading = origin->path.empty() ? "(no file)" : Printable(origin->path);
    if (!origin->module_id.empty()) absl::StrAppend(&heading, "  ", origin->module_id);
    if (heading != heading_) absl::StrAppend(&text_, heading, "\n");
    heading_ = std::move(heading);
    label = absl::StrCat("  ", label, origin->path.empty() ? "" : "  +" + Hex(origin->file_offset));
  }
  if (!finding.answer || finding.answer->frames().empty()) {
    absl::StrAppend(&text_, label, "  ", finding.status, InMember(finding.member), "\n");
    return;
  }
  size_t remaining = finding.answer->frames().size();
  for (const client::Frame frame : finding.answer->frames()) {
    std::optional<uint32_t> offset;
    if (--remaining == 0) offset = finding.answer->function_offset();
    absl::StrAppend(&text_, label, "  ", Describe(frame, offset),
                    offset ? InMember(finding.member) : "", "\n");
    label.assign(label.size(), ' ');
  }
}

absl::Status AnswerPrinter::Flush() { return Print(std::exchange(text_, "")); }

}  // namespace telesym::cli
