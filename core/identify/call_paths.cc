#include "core/identify/call_paths.h"

#include <algorithm>

#include "absl/container/inlined_vector.h"
#include "absl/strings/match.h"
#include "core/index/clone_suffix.h"

namespace telesym::identify {
namespace {

// Past either, the path is unknown.
constexpr size_t kMaxFunctions = 16;
constexpr size_t kMaxBranches = 2048;
constexpr size_t kMaxNameSize = 1024;

// A breadth-first search over functions, along the jumps that leave them.
class Search {
 public:
  Search(const Candidate& candidate, const FunctionPart& goal)
      : candidate_(candidate), code_(*candidate.code), goal_(goal) {}

  CallPath From(CodeMap::Branch call, bool may_skip_frame) {
    Follow(call);
    if (!reached_.empty() && reached_[0].range == goal_.range) return CallPath::kDirect;
    if (ReachesByJumps()) return CallPath::kByJumps;
    const size_t skippable = may_skip_frame ? reached_.size() : 0;
    for (size_t i = 0; i < skippable && !unknown_; ++i) {
      FollowAll(code_.CallsIn(reached_[i].range));
    }
    return unknown_ || ReachesByJumps() ? CallPath::kUnknown : CallPath::kNone;
  }

 private:
  absl::string_view NameOf(const FunctionPart& part) const {
    const absl::string_view name = candidate_.index->LinkageName(part.number);
    return name.size() <= kMaxNameSize ? SplitCloneSuffix(name).function : "";
  }

  bool ReachesByJumps() {
    for (; searched_ < reached_.size(); ++searched_) {
      const FunctionPart part = reached_[searched_];
      const absl::string_view name = NameOf(part);
      // No jump leads to a cold part that only catches exceptions.
      if (part.range == goal_.range || (!name.empty() && name == NameOf(goal_))) return true;
      // These jump by returning.
      unknown_ |= part.nearest || absl::StartsWith(name, "__x86_indirect_thunk") ||
                  absl::StartsWith(name, "__llvm_retpoline");
      FollowAll(code_.JumpsIn(part.range));
    }
    return false;
  }

  void FollowAll(std::span<const CodeMap::Branch> branches) {
    if (branches.size() > budget_) {
      unknown_ = true;
      return;
    }
    budget_ -= branches.size();
    for (const CodeMap::Branch& branch : branches) Follow(branch);
  }

  void Follow(CodeMap::Branch branch) {
    const std::optional<uint64_t> target = code_.TargetOf(branch);
    const auto holds = [&](const FunctionPart& part) { return part.range.Contains(*target); };
    if (target && std::ranges::any_of(reached_, holds)) return;
    const std::optional<FunctionPart> part =
        target && reached_.size() < kMaxFunctions ? candidate_.FunctionAt(*target) : std::nullopt;
    if (part) {
      reached_.push_back(*part);
    } else {
      unknown_ = true;
    }
  }

  const Candidate& candidate_;
  const CodeMap& code_;
  const FunctionPart goal_;
  absl::InlinedVector<FunctionPart, kMaxFunctions> reached_;
  size_t searched_ = 0;
  size_t budget_ = kMaxBranches;
  bool unknown_ = false;
};

}  // namespace

CallPath FindCallPath(const Candidate& candidate, uint64_t call, uint64_t callee, bool is_leaf) {
  const std::optional<FunctionPart> goal = candidate.FunctionAt(callee);
  const std::span<const CodeMap::Branch> readings = candidate.code->CallsIn({call, call + 1});
  // As ARM, and as Thumb of either length.
  constexpr size_t kMaxReadings = 3;
  if (!goal || goal->nearest || readings.empty() || readings.size() > kMaxReadings) {
    return CallPath::kUnknown;
  }
  CallPath best = CallPath::kNone;
  for (const CodeMap::Branch& reading : readings) {
    best = std::max(best, Search(candidate, *goal).From(reading, is_leaf));
  }
  return best;
}

}  // namespace telesym::identify
