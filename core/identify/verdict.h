// What a vote among the builds of a module comes to.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/base/address.h"
#include "core/base/architecture.h"

namespace telesym::identify {

enum class Outcome : uint8_t {
  kOk,
  kAmbiguous,
  kNotFound,
  // A candidate is still loading, or the store cannot be read, so there was no vote.
  kPending,
  kUnavailable,
};

// Distinct pieces of evidence. One that a candidate cannot judge counts as neither.
struct Count {
  uint32_t supporting = 0;
  uint32_t contradicting = 0;
};

struct Votes {
  std::string id;
  Architecture architecture = Architecture::kOther;
  Count addresses;
  Count call_targets;
  Count symbols;
  Count code;
  // It was judged only by its symbols.
  bool without_code = false;
  // It is the winner, or one of those that the evidence leaves standing.
  bool standing = false;
  // For absolute addresses: where it fits best, if anywhere.
  std::optional<uint64_t> load_address;

  Count Total() const {
    Count total;
    for (const Count& count : {addresses, call_targets, symbols, code}) {
      total.supporting += count.supporting;
      total.contradicting += count.contradicting;
    }
    return total;
  }
};

struct Verdict {
  Outcome outcome = Outcome::kNotFound;
  // What was found and, unless that is a winner, what would settle it. It may quote users' text.
  std::string message;
  // Best first, so a winner is the first.
  std::vector<Votes> votes;
  // For absolute addresses, if all the standing candidates agree on it.
  std::optional<uint64_t> load_address;
  // For each frame of each stack, what to look up in the first of `votes`: an address that is
  // already inside the call. Nothing for a frame that the evidence does not vouch for, or on which
  // tied candidates differ.
  std::vector<std::vector<std::optional<VirtualAddress>>> answers;
};

}  // namespace telesym::identify
