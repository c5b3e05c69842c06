#include "client/cli/profile/json_report.h"

#include <optional>
#include <span>
#include <vector>

#include "absl/strings/str_replace.h"
#include "core/base/json_text.h"
#include "core/base/text.h"
#include "core/profile/call_graph.h"

// A tree can have millions of nodes, so the JSON is written as it goes and never held.

namespace telesym::cli {
namespace {

using profile::Calls;
using profile::CallTree;
using profile::FunctionCost;

constexpr absl::string_view kPage =
#include "client/cli/profile/flame_graph.inc"
    ;
constexpr absl::string_view kPlaceOfData = "PROFILE_AS_JSON";

std::string Quoted(absl::string_view text) { return JsonText(ValidUtf8(text)); }
// Without a "<", nothing can end the script element that holds it.
std::string QuotedForPage(absl::string_view text) {
  return absl::StrReplaceAll(Quoted(Printable(text)), {{"<", "\\u003c"}});
}
const char* Json(bool value) { return value ? "true" : "false"; }
std::string Json(std::optional<int64_t> value) { return value ? absl::StrCat(*value) : "null"; }

// `,"key":[`, what `write` makes of each item, and `]`.
template <typename Items, typename Write>
void WriteArray(Output& out, const char* key, const Items& items, Write write) {
  out.Write(",\"", key, "\":[");
  const char* separator = "";
  for (const auto& item : items) {
    out.Write(std::exchange(separator, ","));
    write(item);
  }
  out.Write("]");
}

}  // namespace

void WriteJson(const Calls& calls, Output& out) {
  const std::vector<FunctionCost> costs = profile::CallGraphOf(calls);
  std::vector<uint32_t> ids(calls.functions.size());
  for (size_t i = 0; i < costs.size(); ++i) ids[costs[i].function] = i;
  const auto write_arc = [&](const profile::Arc& arc) {
    out.Write(R"({"id":)", ids[arc.function], R"(,"weight":)", arc.weight, R"(,"inlined":)",
              Json(arc.inlined), "}");
  };
  out.Write(R"({"sample_type":)", Quoted(calls.sample_type), R"(,"unit":)", Quoted(calls.unit),
            R"(,"total":)", calls.total);
  WriteArray(out, "functions", costs, [&](const FunctionCost& cost) {
    const profile::FrameName& name = calls.functions[cost.function];
    out.Write(R"({"id":)", ids[cost.function], R"(,"function":)", Quoted(name.name),
              R"(,"module":)", Quoted(name.module), R"(,"file":)", Quoted(name.file),
              R"(,"resolved":)", Json(name.resolved), R"(,"inferred":)", Json(name.inferred),
              R"(,"self":)", cost.self, R"(,"total":)", cost.total);
    WriteArray(out, "callers", cost.callers, write_arc);
    WriteArray(out, "callees", cost.callees, write_arc);
    out.Write("}");
  });
  WriteArray(out, "threads", calls.threads, [&](const profile::Thread& thread) {
    const std::span nodes(thread.tree.nodes);
    out.Write(R"({"pid":)", Json(thread.pid), R"(,"tid":)", Json(thread.tid), R"(,"process":)",
              Quoted(thread.process), R"(,"thread":)", Quoted(thread.name), R"(,"total":)",
              nodes[0].total);
    WriteArray(out, "tree", nodes.subspan(1), [&](const CallTree::Node& node) {
      out.Write(R"({"id":)", ids[node.function], R"(,"depth":)", node.depth - 1, R"(,"inlined":)",
                Json(node.inlined), R"(,"self":)", node.self, R"(,"total":)", node.total, "}");
    });
    out.Write("}");
  });
  out.Write("}\n");
}

void WriteFlameGraph(const Calls& calls, const CallTree& tree, absl::string_view title,
                     Output& out) {
  const size_t place = kPage.find(kPlaceOfData);
  out.Write(kPage.substr(0, place), R"({"title":)", QuotedForPage(title), R"(,"type":)",
            QuotedForPage(calls.sample_type), R"(,"unit":)", QuotedForPage(calls.unit));
  WriteArray(out, "functions", calls.functions, [&](const profile::FrameName& function) {
    out.Write("[", QuotedForPage(function.Label()), ",", QuotedForPage(function.module), ",",
              QuotedForPage(function.file), ",", function.resolved ? 1 : 0, "]");
  });
  WriteArray(out, "nodes", tree.nodes, [&](const CallTree::Node& node) {
    out.Write(node.function, ",", node.depth, ",", node.inlined ? 1 : 0, ",", node.self);
  });
  out.Write("}", kPage.substr(place + kPlaceOfData.size()));
}

}  // namespace telesym::cli
