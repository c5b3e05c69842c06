#include "core/profile/call_tree.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "core/base/status_macros.h"
#include "core/profile/frame_names.h"
#include "core/profile/function_table.h"
#include "core/profile/tree_builder.h"

namespace telesym::profile {
namespace {

// A location may hold any number of inlined frames, so a small file can stand for a huge tree.
constexpr uint64_t kMaxFrames = 1'000'000'000;
constexpr uint64_t kMaxNodes = 20'000'000;
constexpr size_t kMaxThreadName = 256;

absl::StatusOr<int> ChooseType(const pprof::Profile& profile, absl::string_view wanted) {
  if (profile.sample_type().empty()) {
    return absl::InvalidArgumentError("the profile has no sample types, and so nothing to report");
  }
  std::vector<absl::string_view> names;
  for (const pprof::ValueType& type : profile.sample_type()) {
    names.push_back(profile.string_table(type.type()));
  }
  const absl::string_view preferred = profile.string_table(profile.default_sample_type());
  const auto found = std::ranges::find(names, wanted.empty() ? preferred : wanted);
  if (found != names.end()) return found - names.begin();
  if (wanted.empty()) return names.size() - 1;
  constexpr size_t kMaxListed = 32;
  names.resize(std::min(names.size(), kMaxListed));
  return absl::InvalidArgumentError(absl::StrCat("the profile has no sample type \"", wanted,
                                                 "\"; it has ", absl::StrJoin(names, ", ")));
}

struct ThreadKey {
  std::optional<int64_t> pid;
  std::optional<int64_t> tid;
  absl::string_view process;
  absl::string_view name;

  bool operator<(const ThreadKey& other) const {
    return std::tie(pid, tid, process, name) <
           std::tie(other.pid, other.tid, other.process, other.name);
  }
};

// "comm" and "thread_comm" are perf_to_profile's labels. simpleperf writes its numbers as text.
ThreadKey ThreadOf(const pprof::Profile& profile, const pprof::Sample& sample) {
  ThreadKey thread;
  for (const pprof::Label& label : sample.label()) {
    const absl::string_view key = profile.string_table(label.key());
    const absl::string_view text =
        absl::string_view(profile.string_table(label.str())).substr(0, kMaxThreadName);
    int64_t number = label.num();
    if ((key == "pid" || key == "tid") && (text.empty() || absl::SimpleAtoi(text, &number))) {
      (key == "pid" ? thread.pid : thread.tid) = number;
    } else if (key == "process" || key == "comm") {
      thread.process = text;
    } else if (key == "thread" || key == "thread_comm") {
      thread.name = text;
    }
  }
  return thread;
}

// The node of the sample's innermost frame, or nothing past a limit.
std::optional<uint32_t> AddStack(const pprof::Sample& sample, const IdTable& locations,
                                 const NamedLocations& named, uint64_t& frames, TreeBuilder& tree) {
  uint32_t node = TreeBuilder::kRoot;
  // Outermost frames are never dropped, or nothing of the stack would be left.
  bool may_drop = false;
  for (int i = sample.location_id_size(); i-- > 0;) {
    bool inlined = false;
    for (const uint32_t function : named.FramesOf(locations.Find(sample.location_id(i)))) {
      if (named.dropped[function] && may_drop) return node;
      may_drop |= !named.dropped[function];
      node = tree.Child(node, function, std::exchange(inlined, true));
      if (++frames > kMaxFrames || tree.size() > kMaxNodes) return std::nullopt;
    }
  }
  return node;
}

}  // namespace

std::string FrameName::Label() const { return absl::StrCat(name, inferred ? kInferredSuffix : ""); }

std::string Thread::Label() const {
  std::vector<std::string> parts;
  const auto add = [&](const std::string& text, const char* kind, std::optional<int64_t> id) {
    if (id && text.empty()) parts.push_back(absl::StrCat(kind, *id));
    if (!text.empty()) parts.push_back(id ? absl::StrCat(text, " (", kind, *id, ")") : text);
  };
  add(process, "pid ", pid);
  add(name, "tid ", tid);
  return parts.empty() ? "no thread labels" : absl::StrJoin(parts, ", ");
}

absl::StatusOr<Calls> GatherCalls(const pprof::Profile& profile, absl::string_view sample_type) {
  ASSIGN_OR_RETURN(const int type, ChooseType(profile, sample_type));
  ASSIGN_OR_RETURN(NamedLocations named, NameLocations(profile));
  Calls calls;
  calls.sample_type = profile.string_table(profile.sample_type(type).type());
  calls.unit = profile.string_table(profile.sample_type(type).unit());
  const IdTable locations(profile.location());
  std::map<ThreadKey, TreeBuilder> trees;
  uint64_t frames = 0;
  uint64_t nodes = 0;
  // While these two fit, so does every other sum.
  int64_t above_zero = 0;
  int64_t below_zero = 0;
  for (const pprof::Sample& sample : profile.sample()) {
    const int64_t value = sample.value(type);
    if (value == 0) continue;
    int64_t& sum = value > 0 ? above_zero : below_zero;
    if (__builtin_add_overflow(sum, value, &sum)) {
      return absl::InvalidArgumentError("the samples' values add up to more than 64 bits hold");
    }
    TreeBuilder& tree = trees[ThreadOf(profile, sample)];
    const size_t size = tree.size();
    const std::optional<uint32_t> leaf = AddStack(sample, locations, named, frames, tree);
    nodes += tree.size() - size;
    if (!leaf || nodes > kMaxNodes) {
      return absl::ResourceExhaustedError(absl::StrCat("the stacks pass the limit of ", kMaxFrames,
                                                       " frames, or of ", kMaxNodes,
                                                       " nodes in the call trees"));
    }
    tree.AddSelf(*leaf, value);
  }
  calls.total = above_zero + below_zero;
  calls.functions = std::move(named.functions);
  const auto heavier = [](const CallTree::Node& a, const CallTree::Node& b) {
    return a.total > b.total;
  };
  for (auto& [key, tree] : trees) {
    calls.threads.push_back({key.pid, key.tid, std::string(key.process), std::string(key.name),
                             std::move(tree).Finish(heavier)});
  }
  std::ranges::stable_sort(calls.threads, heavier,
                           [](const Thread& thread) { return thread.tree.nodes[0]; });
  return calls;
}

CallTree MergeThreads(Calls& calls, bool by_thread) {
  TreeBuilder merged;
  std::vector<uint32_t> places;
  for (const Thread& thread : calls.threads) {
    places.assign(1, TreeBuilder::kRoot);
    if (by_thread) {
      places[0] = merged.Child(TreeBuilder::kRoot, calls.functions.size(), false);
      calls.functions.push_back({thread.Label(), "", "", /*resolved=*/true, /*inferred=*/false});
    }
    for (const CallTree::Node& node : thread.tree.nodes) {
      if (node.depth > 0) {
        places.push_back(merged.Child(places[node.parent], node.function, node.inlined));
      }
      merged.AddSelf(places.back(), node.self);
    }
  }
  return std::move(merged).Finish([&](const CallTree::Node& a, const CallTree::Node& b) {
    return calls.functions[a.function].name < calls.functions[b.function].name;
  });
}

}  // namespace telesym::profile
