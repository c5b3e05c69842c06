// Finds which stored build a module is when no ID says so. docs/identify.md gives the rule.
//
//   ASSIGN_OR_RETURN(const Identification found, Identify(library, call, {.name = path},
//   evidence)); if (const std::optional<VirtualAddress> address =
//   found.verdict.answers[stack][frame]) {
//     found.build->index.Lookup({&*address, 1}, {&location, 1});  // Mark the frames as inferred.
//   }
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/identify/evidence.h"
#include "core/identify/verdict.h"
#include "server/cache/library.h"
#include "server/rpc/call.h"

namespace telesym {

// With more than this, the outcome is kAmbiguous.
inline constexpr size_t kMaxCandidates = 512;

struct UnknownModule {
  // A file name or a path, such as `base.apk!/lib/x86/libx.so`. Only its last part counts.
  std::string name;
  std::string soname = {};
  std::optional<Architecture> architecture = {};
  // If there are any, these take the place of the search by name. Those not stored are left out.
  std::vector<ModuleId> candidates = {};
};

struct Identification {
  // Its `answers` always have the shape of the evidence's stacks.
  identify::Verdict verdict;
  // The build that answers: the winner, or one of several that tie. Null if there is no winner and
  // no frame has an answer.
  std::shared_ptr<const OpenBuild> build;
};

// Waits for candidates to load for at most `max_wait`, and within the call's deadline. Fails only
// with INVALID_ARGUMENT, for evidence past a limit of evidence.h, or with CANCELLED.
absl::StatusOr<Identification> Identify(Library& library, const Call& call,
                                        const UnknownModule& module,
                                        const identify::Evidence& evidence,
                                        absl::Duration max_wait = Call::kMaxWait);

// For absolute addresses that may lie in any of `modules`: one result for each, in order. Where
// two would overlap, the addresses go to the better supported one.
absl::StatusOr<std::vector<Identification>> IdentifyAmong(Library& library, const Call& call,
                                                          std::span<const UnknownModule> modules,
                                                          const identify::Evidence& evidence,
                                                          absl::Duration max_wait = Call::kMaxWait);

}  // namespace telesym
