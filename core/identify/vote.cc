#include "core/identify/vote.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_format.h"
#include "core/base/cancelled.h"
#include "core/base/status_macros.h"
#include "core/identify/judgement.h"
#include "core/identify/load_address.h"

namespace telesym::identify {
namespace {

using enum Finding::Fit;

// The support that a winner needs, beyond what the number of hypotheses could give by luck.
constexpr double kMinBits = 12;

std::string CountOf(size_t count, absl::string_view one, absl::string_view many) {
  return absl::StrCat(count, " ", count == 1 ? one : many);
}

struct Result {
  Verdict verdict;
  double bits = 0;
  // For each site, whether it lies in a module that was found.
  std::vector<bool> claimed = {};
};

// The vote among one module's candidates.
class Election {
 public:
  Election(std::span<const Candidate> candidates, const Ballot& ballot,
           const std::vector<bool>& taken, absl::FunctionRef<bool()> cancelled)
      : candidates_(candidates), terms_{ballot, taken}, cancelled_(cancelled) {}

  absl::StatusOr<Result> Run() {
    RETURN_IF_ERROR(ListHypotheses());
    RETURN_IF_ERROR(JudgeAll());
    const auto bears_out_links = [](const Judgement& judgement) {
      return judgement.misfits == 0 && judgement.votes.call_targets.supporting >= 2;
    };
    if (terms_.ballot.evidence->links_in_doubt && !terms_.ballot.links.empty() &&
        std::ranges::none_of(judgements_, bears_out_links)) {
      terms_.trust_links = false;
      RETURN_IF_ERROR(JudgeAll());
    }
    std::ranges::stable_sort(judgements_, {}, [&](const Judgement& j) { return RankOf(j); });

    result_.verdict = VerdictWithoutVote(Outcome::kAmbiguous, "", *terms_.ballot.evidence);
    if (!judgements_.empty() && IsConvincing(judgements_[0])) {
      RETURN_IF_ERROR(DecideWithLeader());
    } else {
      DecideWithoutLeader();
    }
    ListVotes();
    return std::move(result_);
  }

 private:
  absl::Status CheckCancelled() const { return cancelled_() ? CallCancelled() : absl::OkStatus(); }

  absl::Status ListHypotheses() {
    uint64_t tried = 0;
    for (const Candidate& candidate : candidates_) {
      if (!terms_.ballot.absolute()) {
        hypotheses_.push_back({&candidate});
        ++tried;
      } else if (candidate.code) {
        RETURN_IF_ERROR(CheckCancelled());
        const Placements placements = FindPlacements(*candidate.code, terms_);
        for (const uint64_t bias : placements.biases) hypotheses_.push_back({&candidate, bias});
        tried += placements.tried;
      }
    }
    needed_bits_ = kMinBits + std::log2(std::max<uint64_t>(tried, 1));
    return absl::OkStatus();
  }

  absl::Status JudgeAll() {
    judgements_.clear();
    for (const Hypothesis& hypothesis : hypotheses_) {
      RETURN_IF_ERROR(CheckCancelled());
      judgements_.push_back(Judge(hypothesis, terms_, findings_));
    }
    return absl::OkStatus();
  }

  bool IsConvincing(const Judgement& judgement) const {
    return judgement.Tolerable() && judgement.bits >= needed_bits_;
  }

  // One with no code comes after, since little can contradict it.
  std::tuple<bool, bool, bool, uint32_t, bool, double> RankOf(const Judgement& judgement) const {
    return {!IsConvincing(judgement),           !judgement.Tolerable(),
            judgement.votes.without_code,       judgement.unexplained(),
            judgement.shifted_from.has_value(), -judgement.bits};
  }

  void DecideWithoutLeader() {
    size_t standing = 0;
    for (Judgement& judgement : judgements_) {
      judgement.votes.standing = judgement.Tolerable() || !judgement.judged;
      standing += judgement.votes.standing ? 1 : 0;
    }
    const auto has_no_code = [](const Candidate& candidate) { return !candidate.code; };
    const bool unplaced = terms_.ballot.absolute() &&
                          (std::ranges::any_of(candidates_, has_no_code) ||
                           std::ranges::count(terms_.ballot.sites, Role::kExact, &Site::role) ==
                               std::ssize(terms_.ballot.sites));
    Verdict& verdict = result_.verdict;
    if (standing == 0 && !unplaced) {
      verdict.outcome = Outcome::kNotFound;
      verdict.message = absl::StrCat(
          "the evidence contradicts ",
          candidates_.size() == 1 ? "the one stored build"
                                  : absl::StrCat("all ", candidates_.size(), " stored builds"),
          "; check the kind of the addresses, or upload the build that ran");
    } else {
      verdict.message =
          "there is too little evidence to name a build; more return addresses, printed symbols or "
          "the bytes around an address would settle it";
    }
  }

  // Nothing says whether the calls of a build with no code fit. But if the leader's do, and its
  // functions start elsewhere, that would be chance.
  bool HasOtherFunctions(const Candidate& rival, const Candidate& leader) const {
    int differences = 0;
    for (size_t i = 0; i < findings_.size() && differences < 2; ++i) {
      if (leader_findings_[i].fit != kFits || findings_[i].fit == kOutside) continue;
      const std::optional<FunctionPart> ours = leader.FunctionAt(leader_findings_[i].address);
      const std::optional<FunctionPart> theirs = rival.FunctionAt(findings_[i].address);
      if (!ours || !theirs || ours->nearest || theirs->nearest) continue;
      differences += ours->range.start != theirs->range.start ? 1 : 0;
    }
    return differences == 2;
  }

  static bool KeepsUp(const Judgement& rival, const Judgement& leader) {
    if (!rival.judged) return true;
    if (rival.votes.symbols.contradicting != 0 || rival.votes.code.contradicting != 0) return false;
    if (leader.votes.without_code) return rival.Tolerable();
    if (rival.absolute && !rival.Tolerable() && rival.misfits > leader.misfits + 1) return false;
    // Where there is junk, one piece of it may fit a wrong build by chance.
    const uint32_t margin = leader.misfits == 0 ? 1 : 2;
    return rival.unexplained() < leader.unexplained() + margin;
  }

  // Marks the rivals that stand, and takes back the answers on which one differs.
  absl::Status CompareRivals(std::vector<bool>& answered) {
    const Judgement& leader = judgements_[0];
    const Candidate& ours = *leader.hypothesis.candidate;
    for (Judgement& rival : std::span(judgements_).subspan(1)) {
      if (!KeepsUp(rival, leader)) continue;
      RETURN_IF_ERROR(CheckCancelled());
      const Candidate& theirs = *rival.hypothesis.candidate;
      Judge(rival.hypothesis, terms_, findings_);
      if (!theirs.code && HasOtherFunctions(theirs, ours)) continue;
      rival.votes.standing = true;
      for (size_t i = 0; i < answered.size(); ++i) {
        answered[i] = answered[i] && findings_[i].fit != kOutside &&
                      SameFrames(ours, leader_findings_[i].address, theirs, findings_[i].address);
      }
    }
    return absl::OkStatus();
  }

  absl::Status DecideWithLeader() {
    const Hypothesis best = judgements_[0].hypothesis;
    // A build with no code cannot find its own place, but may be at the leader's.
    for (const Candidate& candidate : candidates_) {
      if (!terms_.ballot.absolute() || candidate.code) continue;
      judgements_.push_back(Judge({&candidate, best.bias}, terms_, findings_));
    }
    Judgement& leader = judgements_[0];
    leader.votes.standing = true;
    Judge(best, terms_, leader_findings_);
    std::vector<bool> answered = Vouch(*best.candidate, leader_findings_);
    RETURN_IF_ERROR(CompareRivals(answered));

    Verdict& verdict = result_.verdict;
    if (leader.shifted_from) {
      verdict.message = absl::StrFormat(
          "%s fits the addresses below virtual address %#x and not those from there up, as a "
          "neighbour of the build that ran would; upload that build, or add evidence from higher "
          "addresses",
          leader.votes.id, *leader.shifted_from);
      return absl::OkStatus();
    }
    size_t standing = 0;
    bool one_place = terms_.ballot.absolute();
    for (const Judgement& judgement : judgements_) {
      if (!judgement.votes.standing) continue;
      ++standing;
      one_place &= judgement.hypothesis.bias == best.bias;
    }
    if (one_place) verdict.load_address = LoadAddressOf(best);
    if (standing == 1) {
      const Count total = leader.votes.Total();
      verdict.outcome = Outcome::kOk;
      verdict.message =
          absl::StrFormat("it is %s, with %s for it and %d against", leader.votes.id,
                          CountOf(total.supporting, "vote", "votes"), total.contradicting);
    } else {
      verdict.message = absl::StrFormat(
          "%d %s fit the evidence alike; addresses or bytes from where their code differs would "
          "settle it, unless only their line numbers do",
          standing, terms_.ballot.absolute() && !one_place ? "builds or load addresses" : "builds");
    }
    Answer(answered);
    result_.bits = leader.bits;
    for (const Finding& finding : leader_findings_) {
      result_.claimed.push_back(one_place && finding.fit != kOutside);
    }
    return absl::OkStatus();
  }

  void Answer(const std::vector<bool>& answered) {
    const std::vector<Stack>& stacks = terms_.ballot.evidence->stacks;
    for (size_t s = 0; s < stacks.size(); ++s) {
      for (size_t f = 0; f < stacks[s].size(); ++f) {
        const uint32_t site = terms_.ballot.NumberOf(stacks[s][f]);
        if (!answered[site]) continue;
        result_.verdict.answers[s][f] = VirtualAddress{leader_findings_[site].address};
      }
    }
  }

  static std::optional<uint64_t> LoadAddressOf(const Hypothesis& hypothesis) {
    if (!hypothesis.candidate->code) return std::nullopt;
    return hypothesis.bias + (hypothesis.candidate->code->linked_at() & ~(kPageSize - 1));
  }

  // Each candidate once, at its best.
  void ListVotes() {
    Verdict& verdict = result_.verdict;
    std::ranges::stable_sort(judgements_, {}, [](const Judgement& j) { return !j.votes.standing; });
    absl::flat_hash_set<const Candidate*> listed;
    size_t unjudged = 0;
    for (Judgement& judgement : judgements_) {
      if (!listed.insert(judgement.hypothesis.candidate).second) continue;
      if (judgement.absolute) judgement.votes.load_address = LoadAddressOf(judgement.hypothesis);
      unjudged += judgement.judged ? 0 : 1;
      verdict.votes.push_back(std::move(judgement.votes));
    }
    for (const Candidate& candidate : candidates_) {
      if (listed.contains(&candidate)) continue;
      Votes& votes = verdict.votes.emplace_back();
      votes.id = candidate.id;
      votes.architecture = candidate.architecture();
      votes.without_code = !candidate.code;
    }
    const size_t without_code = std::ranges::count(verdict.votes, true, &Votes::without_code);
    if (without_code > unjudged) {
      absl::StrAppend(&verdict.message, "; ",
                      CountOf(without_code - unjudged,
                              "build is stored without its code and was judged only by its symbols",
                              "builds are stored without their code and were judged only by their "
                              "symbols"));
    }
    if (unjudged != 0) {
      absl::StrAppend(&verdict.message, "; ", CountOf(unjudged, "build", "builds"),
                      " cannot translate the addresses until the binary is uploaded");
    }
  }

  const std::span<const Candidate> candidates_;
  Terms terms_;
  const absl::FunctionRef<bool()> cancelled_;
  std::vector<Hypothesis> hypotheses_;
  double needed_bits_ = 0;
  std::vector<Judgement> judgements_;
  // Findings are made again when wanted, so that memory does not grow with the candidates.
  std::vector<Finding> findings_;
  std::vector<Finding> leader_findings_;
  Result result_;
};

}  // namespace

Verdict VerdictWithoutVote(Outcome outcome, std::string message, const Evidence& evidence) {
  Verdict verdict;
  verdict.outcome = outcome;
  verdict.message = std::move(message);
  for (const Stack& stack : evidence.stacks) verdict.answers.emplace_back(stack.size());
  return verdict;
}

absl::StatusOr<std::vector<Verdict>> Vote(std::span<const std::vector<Candidate>> modules,
                                          const Ballot& ballot,
                                          absl::FunctionRef<bool()> cancelled) {
  std::vector<bool> taken;
  std::vector<Result> results;
  for (const std::vector<Candidate>& candidates : modules) {
    ASSIGN_OR_RETURN(results.emplace_back(), Election(candidates, ballot, taken, cancelled).Run());
  }
  std::vector<size_t> order(modules.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return results[i].bits; });

  std::vector<Verdict> verdicts(modules.size());
  taken.resize(ballot.sites.size());
  bool any_taken = false;
  for (const size_t module : order) {
    Result& result = results[module];
    if (any_taken) {
      ASSIGN_OR_RETURN(result, Election(modules[module], ballot, taken, cancelled).Run());
    }
    for (size_t site = 0; site < result.claimed.size(); ++site) {
      if (result.claimed[site]) taken[site] = any_taken = true;
    }
    verdicts[module] = std::move(result.verdict);
  }
  return verdicts;
}

}  // namespace telesym::identify
