#include "client/cli/profile/text_report.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "absl/strings/str_format.h"
#include "client/cli/format.h"
#include "core/base/text.h"
#include "core/profile/call_graph.h"

namespace telesym::cli {
namespace {

using profile::Arc;
using profile::Calls;
using profile::CallTree;
using profile::FunctionCost;

std::string Amount(int64_t value, absl::string_view unit) {
  const double size = std::abs(static_cast<double>(value));
  if (unit == "bytes") return (value < 0 ? "-" : "") + ByteSize(static_cast<uint64_t>(size));
  if (unit != "nanoseconds" || value == 0) return absl::StrCat(value);
  if (size >= 1e9) return absl::StrFormat("%.2f s", value / 1e9);
  if (size >= 1e6) return absl::StrFormat("%.2f ms", value / 1e6);
  return size >= 1e3 ? absl::StrFormat("%.2f us", value / 1e3) : absl::StrCat(value, " ns");
}

class TextWriter {
 public:
  TextWriter(const Calls& calls, double min_percent, Output& out)
      : calls_(calls), min_percent_(min_percent), out_(out) {
    // In the difference of two profiles, gains and losses must not cancel out.
    for (const profile::Thread& thread : calls.threads) {
      for (const CallTree::Node& node : thread.tree.nodes) whole_ += std::fabs(node.self);
    }
  }

  void Heading() const {
    const bool unit_shows = calls_.unit == "bytes" || calls_.unit == "nanoseconds";
    const std::string unit = unit_shows || calls_.unit == "count" ? "" : " " + calls_.unit;
    out_.Write(Printable(absl::StrCat("Total ", calls_.sample_type, ": ",
                                      Amount(calls_.total, calls_.unit), unit)),
               "\n");
  }

  void Flat(std::span<const FunctionCost> costs) {
    Section("Flat profile");
    for (const FunctionCost& cost : costs) {
      if (Shows(cost.total)) {
        out_.Write(Cost(cost.self), Cost(cost.total), NameAndModule(cost.function), "\n");
      }
    }
  }

  void Graph(std::vector<FunctionCost> costs) {
    Section("Call graph: callers (<-) and callees (->), with the weight of each arc");
    std::ranges::stable_sort(costs, std::greater(), &FunctionCost::total);
    const char* gap = "";
    for (const FunctionCost& cost : costs) {
      if (!Shows(cost.total)) continue;
      out_.Write(std::exchange(gap, "\n"));
      Arcs("<-", cost.callers);
      out_.Write(Cost(cost.self), Cost(cost.total), NameAndModule(cost.function), "\n");
      Arcs("->", cost.callees);
    }
  }

  void Tree(const profile::Thread& thread) {
    // Past this depth a line gives its own, or deep recursion would fill the report with blanks.
    constexpr uint32_t kMaxIndent = 40;
    if (!Shows(thread.tree.nodes[0].total)) return;
    Section("Call tree: " + Printable(thread.Label()));
    uint32_t hidden_below = UINT32_MAX;
    for (const CallTree::Node& node : thread.tree.nodes) {
      if (node.depth > hidden_below) continue;
      hidden_below = Shows(node.total) ? UINT32_MAX : node.depth;
      if (hidden_below == node.depth) continue;
      out_.Write(Cost(node.self), Cost(node.total),
                 std::string(size_t{2} * std::min(node.depth, kMaxIndent), ' '),
                 node.depth > kMaxIndent ? absl::StrCat(" (depth ", node.depth, ")") : "",
                 node.depth == 0 ? " (all)" : Name(node.function, node.inlined), "\n");
    }
  }

  void Footing() const {
    if (!left_out_) return;
    out_.Write("\nEntries under ", min_percent_,
               "% of the total are left out; --min-percent 0 shows them.\n");
  }

 private:
  static constexpr int kAmountWidth = 11;
  static constexpr int kCostWidth = kAmountWidth + 9;

  double Percent(int64_t value) const { return whole_ == 0 ? 0 : 100.0 * value / whole_; }

  bool Shows(int64_t value) {
    const bool shows = std::fabs(Percent(value)) >= min_percent_;
    left_out_ |= !shows;
    return shows;
  }

  std::string Cost(int64_t value) const {
    return absl::StrFormat("%*s %6.1f%% ", kAmountWidth, Amount(value, calls_.unit),
                           Percent(value));
  }

  std::string Name(uint32_t function, bool inlined) const {
    return absl::StrCat(" ", Printable(calls_.functions[function].Label()),
                        inlined ? " (inlined)" : "");
  }

  std::string NameAndModule(uint32_t function) const {
    const profile::FrameName& frame = calls_.functions[function];
    if (!frame.resolved || frame.module.empty()) return Name(function, false);
    return absl::StrCat(Name(function, false), "  in ", Printable(frame.module));
  }

  void Section(absl::string_view title) const {
    out_.Write(
        "\n", title, "\n\n",
        absl::StrFormat("%*s %*s  FUNCTION\n", kCostWidth - 1, "SELF", kCostWidth - 1, "TOTAL"));
  }

  void Arcs(const char* arrow, std::span<const Arc> arcs) {
    for (const Arc& arc : arcs) {
      if (!Shows(arc.weight)) continue;
      out_.Write(std::string(kCostWidth, ' '), Cost(arc.weight), "   ", arrow,
                 Name(arc.function, arc.inlined), "\n");
    }
  }

  const Calls& calls_;
  const double min_percent_;
  Output& out_;
  double whole_ = 0;
  bool left_out_ = false;
};

}  // namespace

void WriteText(const Calls& calls, const TextOptions& options, Output& out) {
  TextWriter writer(calls, options.min_percent, out);
  writer.Heading();
  if (calls.threads.empty()) return;
  std::vector<FunctionCost> costs = profile::CallGraphOf(calls);
  if (options.flat) writer.Flat(costs);
  if (options.graph) writer.Graph(std::move(costs));
  for (const profile::Thread& thread : calls.threads) {
    if (options.tree) writer.Tree(thread);
  }
  writer.Footing();
}

void WriteFolded(const Calls& calls, const CallTree& tree, Output& out) {
  std::vector<std::string> names;
  for (const profile::FrameName& function : calls.functions) {
    std::ranges::replace(names.emplace_back(Printable(function.Label())), ';', ':');
  }
  std::string stack;
  std::vector<size_t> ends = {0};  // Of `stack`, at each depth.
  for (const CallTree::Node& node : tree.nodes) {
    if (!out.ok()) return;
    if (node.depth > 0) {
      ends.resize(node.depth);
      stack.resize(ends.back());
      absl::StrAppend(&stack, node.depth > 1 ? ";" : "", names[node.function]);
      ends.push_back(stack.size());
    }
    if (node.self != 0) {
      out.Write(node.depth > 0 ? absl::string_view(stack) : "[no stack]", " ", node.self, "\n");
    }
  }
}

}  // namespace telesym::cli
