#include "server/crash/inference.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "server/identify/identifier.h"

namespace telesym::crash {
namespace {

using identify::Outcome;

// A vote under one reading of the pcs.
struct Vote {
  Rule rule;
  Identification found;
  // For each of the module's frames, where it is in the build that answers.
  std::vector<std::optional<VirtualAddress>> answers;

  bool HasAnswers() const {
    return std::ranges::any_of(answers, &std::optional<VirtualAddress>::has_value);
  }
};

// A signal handler's caller is the frame that the signal interrupted.
bool IsSignalTrampoline(const Frame& frame) {
  const auto* native = std::get_if<NativeFrame>(&frame.code);
  return native != nullptr &&
         (absl::StrContains(native->symbol, "sigreturn") ||
          absl::StartsWith(native->symbol, "__restore") || absl::StartsWith(native->path, "[vdso"));
}

identify::Role RoleOf(const Thread& thread, size_t number) {
  const auto& frame = std::get<NativeFrame>(thread.frames[number].code);
  if (frame.return_address) return identify::Role::kReturnAddress;
  const bool exact =
      number == 0 || frame.number == 0 || IsSignalTrampoline(thread.frames[number - 1]);
  return exact ? identify::Role::kExact : identify::Role::kSteppedBack;
}

// A paste may leave frames out.
bool Follows(const NativeFrame& outer, const NativeFrame& inner) {
  return outer.number && inner.number && *outer.number == *inner.number + 1;
}

identify::Evidence EvidenceOf(const Crash& crash, const ModuleFrames& module, Rule rule) {
  const identify::AddressKind kind = rule.kind == PcReading::Kind::kVirtualAddress
                                         ? identify::AddressKind::kVirtualAddress
                                         : identify::AddressKind::kFileOffset;
  // Sanitizers, and the agent where it has no tables, walk frame pointers.
  identify::Evidence evidence = {{}, {}, module.frames[0]->pc_kind != PcKind::kTombstone};
  for (size_t i = 0; i < module.frames.size(); ++i) {
    const NativeFrame& frame = *module.frames[i];
    const auto [thread_number, number] = module.positions[i];
    const Thread& thread = crash.threads[thread_number];
    const bool first = i == 0 || module.positions[i - 1].thread != thread_number;
    if (first) evidence.stacks.emplace_back();
    const uint64_t address = rule.Apply(frame, crash.architecture).address;
    const identify::Role role = RoleOf(thread, number);
    const bool calls_previous =
        !first && role != identify::Role::kExact && Follows(frame, *module.frames[i - 1]);
    evidence.stacks.back().push_back(
        {address, kind, role, calls_previous, frame.symbol, frame.symbol_offset});
    if (number != 0 || frame.number.value_or(0) != 0) continue;
    for (const CodeDump& dump : thread.code) {
      evidence.code.push_back({address + dump.distance, kind, dump.bytes});
    }
  }
  return evidence;
}

absl::StatusOr<Vote> TakeVote(const Crash& crash, const ModuleFrames& module, Rule rule,
                              Builds& builds) {
  UnknownModule unknown = {std::string(LibraryName(*module.frames[0]))};
  const Architecture architecture = ArchitectureOf(*module.frames[0], crash.architecture);
  if (architecture != Architecture::kOther) unknown.architecture = architecture;
  absl::StatusOr<Identification> found =
      Identify(builds.library(), builds.call(), unknown, EvidenceOf(crash, module, rule));
  if (!found.ok()) return found.status();
  Vote vote = {rule, *std::move(found), {}};
  for (const auto& stack : vote.found.verdict.answers) {
    vote.answers.insert(vote.answers.end(), stack.begin(), stack.end());
  }
  return vote;
}

Failure FailureOf(const identify::Verdict& verdict) {
  switch (verdict.outcome) {
    case Outcome::kOk:
      return {v1::FRAME_STATUS_NO_ID, "the frame does not fit the build that the others do"};
    case Outcome::kAmbiguous:
      return {v1::FRAME_STATUS_AMBIGUOUS, verdict.message};
    case Outcome::kPending:
      return {v1::FRAME_STATUS_PENDING, verdict.message};
    case Outcome::kUnavailable:
      return {v1::FRAME_STATUS_UNAVAILABLE, verdict.message};
    default:
      return {v1::FRAME_STATUS_NOT_FOUND, verdict.message};
  }
}

ModuleAnswer AnswerOf(const Crash& crash, const ModuleFrames& module, const Vote& vote,
                      Builds& builds) {
  ModuleAnswer answer = FailAll(module, FailureOf(vote.found.verdict));
  answer.inferred = true;
  for (size_t i = 0; i < module.frames.size(); ++i) {
    if (!vote.answers[i]) continue;
    const NativeFrame& frame = *module.frames[i];
    if (std::optional<Placement> placement =
            Place(frame, vote.rule.Apply(frame, crash.architecture), {vote.found.build}, builds)) {
      answer.placements[i] = *std::move(placement);
    }
  }
  return answer;
}

}  // namespace

std::optional<ModuleAnswer> Infer(const Crash& crash, const ModuleFrames& module, Builds& builds) {
  const NativeFrame& first = *module.frames[0];
  if (LibraryName(first).empty() || first.backing != Backing::kFile) return std::nullopt;
  if (!builds.MayInfer()) {
    return FailAll(module, {v1::FRAME_STATUS_NO_ID, "the report has too many modules to infer"});
  }
  std::vector<Vote> votes;
  for (const Rule rule : RulesFor(module, crash.android_version, crash.architecture)) {
    if (IsBytecode(rule.kind) || CountsInArchive(first, rule.kind)) continue;
    absl::StatusOr<Vote> vote = TakeVote(crash, module, rule, builds);
    if (!vote.ok()) {
      return FailAll(module,
                     {v1::FRAME_STATUS_UNSUPPORTED_INPUT, std::string(vote.status().message())});
    }
    const identify::Verdict& verdict = vote->found.verdict;
    if (MayPass(FailureOf(verdict).status)) return FailAll(module, FailureOf(verdict));
    if (verdict.outcome == Outcome::kNotFound && verdict.votes.empty()) return std::nullopt;
    votes.push_back(*std::move(vote));
  }
  if (votes.empty()) return std::nullopt;
  const auto best = std::ranges::find_if(votes, &Vote::HasAnswers);
  if (best == votes.end()) return FailAll(module, FailureOf(votes[0].found.verdict));
  if (std::ranges::any_of(votes, [&](const Vote& other) {
        return other.HasAnswers() &&
               (other.found.build != best->found.build || other.answers != best->answers);
      })) {
    return FailAll(module, {v1::FRAME_STATUS_AMBIGUOUS,
                            "the pcs fit the stored builds in several ways; name one with --with"});
  }
  return AnswerOf(crash, module, *best, builds);
}

}  // namespace telesym::crash
