// `telesym report`.

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/cli/command.h"
#include "client/cli/console.h"
#include "client/cli/profile/input.h"
#include "client/cli/profile/json_report.h"
#include "client/cli/profile/remote.h"
#include "client/cli/profile/text_report.h"
#include "client/cli/spool.h"
#include "core/base/status_macros.h"
#include "core/profile/function_table.h"
#include "core/profile/pprof_file.h"

namespace telesym::cli {
namespace {

class Report final : public Command {
 public:
  void Declare(Syntax& syntax) override {
    syntax.Operand("IN", input_, "A pprof file or a perf.data; - for standard input");
    syntax.Option("--sample-type", "NAME", sample_type_,
                  "What to count, such as samples or alloc_space; by default the profile's choice");
    syntax.Option("--sections", "LIST", sections_, "The parts of the text to print");
    syntax.Option("--min-percent", "N", min_percent_,
                  "Leave out of the text what has a smaller share of the total");
    syntax.Flag("--json", json_, "Print the whole report as one JSON object");
    syntax.Flag("--folded", folded_, "Print folded stacks instead of the report");
    syntax.Option("--flamegraph", "FILE", flame_graph_,
                  "Also write a flame graph, as one HTML page; - prints only that");
    syntax.Flag("--by-thread", by_thread_,
                "Make each thread an outermost frame of the folded stacks and the flame graph");
    syntax.Flag("--no-symbolize", no_symbolize_, "Never ask the daemon for missing frames");
    syntax.Flag("--no-infer", no_infer_, "Do not infer the builds of modules that have no ID");
    syntax.UseDaemon(absl::Minutes(5));
  }

  absl::Status Prepare() override {
    if (json_ + folded_ + (flame_graph_ == "-") > 1) {
      return absl::InvalidArgumentError(
          "--json, --folded and --flamegraph - each take standard output; choose one");
    }
    text_ = {.flat = false, .graph = false, .tree = false};
    for (const absl::string_view section : absl::StrSplit(sections_, ',')) {
      if (section != "flat" && section != "graph" && section != "tree") {
        return absl::InvalidArgumentError(
            absl::StrCat("--sections: \"", section, "\" is not flat, graph or tree"));
      }
      (section == "flat" ? text_.flat : section == "graph" ? text_.graph : text_.tree) = true;
    }
    if (!absl::SimpleAtod(absl::StripSuffix(min_percent_, "%"), &text_.min_percent) ||
        !(text_.min_percent >= 0 && text_.min_percent <= 100)) {
      return absl::InvalidArgumentError("--min-percent must be a number from 0 to 100");
    }
    return absl::OkStatus();
  }

  absl::Status Run(const client::ClientOptions& daemon) override {
    ASSIGN_OR_RETURN(profile::Calls calls, ReadCalls(daemon));
    profile::CallTree merged;
    if (folded_ || !flame_graph_.empty()) merged = profile::MergeThreads(calls, by_thread_);
    if (!flame_graph_.empty()) RETURN_IF_ERROR(SaveFlameGraph(calls, merged));
    Output out(Print);
    if (json_) {
      WriteJson(calls, out);
    } else if (folded_) {
      WriteFolded(calls, merged, out);
    } else if (flame_graph_ != "-") {
      WriteText(calls, text_, out);
    }
    return out.Flush();
  }

 private:
  absl::StatusOr<profile::Calls> ReadCalls(const client::ClientOptions& daemon) const {
    ASSIGN_OR_RETURN(pprof::Profile profile, ReadProfile(input_));
    if (!no_symbolize_) RETURN_IF_ERROR(AddMissingFrames(daemon, profile));
    return About(InputName(input_), profile::GatherCalls(profile, sample_type_));
  }

  // A profile that has been symbolized may still lack a module or two. It is worth asking about
  // those again, but not worth failing for.
  absl::Status AddMissingFrames(const client::ClientOptions& daemon,
                                pprof::Profile& profile) const {
    const std::vector<profile::MappingWork> work = profile::FindWork(profile);
    bool wanted = false;
    for (int i = 0; i < profile.mapping_size(); ++i) {
      wanted |= !work[i].unresolved.empty() && !profile.mapping(i).has_functions();
    }
    if (!wanted) return absl::OkStatus();
    const auto response = SymbolizeProfile(daemon, profile, !no_infer_);
    if (response.ok()) {
      if (response->locations().unresolved() > 0) PrintSummary(*response);
      ASSIGN_OR_RETURN(profile, profile::ReadPprof(AsBytes(response->profile())));
    } else if (std::ranges::any_of(work, &profile::MappingWork::kept)) {
      Warn(absl::StrCat("some frames stay unresolved: ", response.status().message()));
    } else {
      return About(InputName(input_) + " is not symbolized", response.status());
    }
    return absl::OkStatus();
  }

  absl::Status SaveFlameGraph(const profile::Calls& calls, const profile::CallTree& tree) const {
    if (std::ranges::any_of(tree.nodes, [](const auto& node) { return node.self < 0; })) {
      return absl::InvalidArgumentError(
          InputName(input_) + ": a flame graph cannot show the negative values of a difference");
    }
    ASSIGN_OR_RETURN(const File spool, NewSpool());
    Output out([&](absl::string_view text) { return AppendToSpool(spool, text); });
    WriteFlameGraph(calls, tree, InputName(input_.substr(input_.rfind('/') + 1)), out);
    RETURN_IF_ERROR(out.Flush());
    return SaveSpool(spool, flame_graph_);
  }

  std::string input_;
  std::string sample_type_;
  std::string sections_ = "flat,graph,tree";
  std::string min_percent_ = "0.5";
  std::string flame_graph_;
  bool json_ = false;
  bool folded_ = false;
  bool by_thread_ = false;
  bool no_symbolize_ = false;
  bool no_infer_ = false;
  TextOptions text_;
};

const Registration kRegistration({
    .name = "report",
    .summary = "Print a profile's costs, call graph and call trees, or draw its flame graph",
    .details = R"(A function's self cost is that of the samples that were in it, and its total is
that of the samples with it anywhere on the stack, each counted once. The daemon
is asked only for the frames that the profile lacks.

Examples:
  telesym report cpu.pb.gz
  telesym report perf.data --sections flat --flamegraph flame.html
  telesym report heap.pb.gz --sample-type alloc_space --folded)",
    .create = Create<Report>,
});

}  // namespace
}  // namespace telesym::cli
