// What the evidence says of one candidate, whatever it says of the others.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/identify/ballot.h"
#include "core/identify/candidate.h"
#include "core/identify/verdict.h"

namespace telesym::identify {

// A candidate, at one load address if the addresses are absolute.
struct Hypothesis {
  const Candidate* candidate;
  uint64_t bias = 0;
};

struct Terms {
  const Ballot& ballot;
  // For each site, whether a better supported module has it. Empty if none has any.
  const std::vector<bool>& taken;
  // Whether a call to the wrong function contradicts.
  bool trust_links = true;
};

// What became of one site.
struct Finding {
  enum class Fit : uint8_t { kUnknown, kFits, kMisfits, kOutside };

  uint64_t address = 0;  // Virtual, and inside the call if the site is a caller's.
  Fit fit = Fit::kOutside;
  // How firmly it shows that the code up to here lies where the candidate has it.
  uint8_t weight = 0;
  // Its function is borne out by a call to or from it.
  bool linked = false;
  // Its very place is borne out, by a symbol or by its bytes.
  bool confirmed = false;
  // It is one end of a call to the wrong function.
  bool doubted = false;
};

struct Judgement {
  // Whether what contradicts it could be junk.
  bool Tolerable() const;
  uint32_t unexplained() const { return misfits + outside; }

  Hypothesis hypothesis;
  Votes votes = {};
  // How unlikely its support would be by chance, as a power of two.
  double bits = 0;
  // Sites, by their findings.
  uint32_t fits = 0;
  uint32_t misfits = 0;
  uint32_t outside = 0;
  uint32_t unknown = 0;
  // False if it does not know what the addresses stand for, so that nothing counts.
  bool judged = true;
  bool absolute = false;
  // From here up the sites misfit, as they would if the build that ran had been edited below here.
  std::optional<uint64_t> shifted_from = {};
};

// `findings` gets one for each site.
Judgement Judge(const Hypothesis& hypothesis, const Terms& terms, std::vector<Finding>& findings);

// For each finding, whether the candidate's function there is right even if the build that ran is
// only a neighbour of it.
std::vector<bool> Vouch(const Candidate& candidate, const std::vector<Finding>& findings);

}  // namespace telesym::identify
