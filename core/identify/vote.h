// The rule that picks a build, or declines to. docs/identify.md states it.
#pragma once

#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/identify/ballot.h"
#include "core/identify/candidate.h"
#include "core/identify/verdict.h"

namespace telesym::identify {

// A verdict for each module, given its candidates. Only absolute addresses can have several
// modules; each address then goes to the best supported one that holds it. Fails only if
// `cancelled` says so.
absl::StatusOr<std::vector<Verdict>> Vote(std::span<const std::vector<Candidate>> modules,
                                          const Ballot& ballot,
                                          absl::FunctionRef<bool()> cancelled);

// One that answers for no frame of the evidence.
Verdict VerdictWithoutVote(Outcome outcome, std::string message, const Evidence& evidence);

}  // namespace telesym::identify
