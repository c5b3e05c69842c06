#include "core/identify/judgement.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "absl/container/flat_hash_set.h"
#include "core/base/byte_reader.h"
#include "core/identify/call_paths.h"
#include "core/identify/symbol_check.h"

namespace telesym::identify {
namespace {

using enum Finding::Fit;

// What each kind of support is worth. A call site's worth follows from how many the code has.
constexpr double kMaxCallBits = 6;
constexpr double kInstructionBits = 1.5;
constexpr double kDirectCallBits = 4;
constexpr double kTailCallBits = 2;
constexpr double kSymbolBits = 8;
constexpr double kBlockBits = 2;
constexpr double kMaxCodeBits = 24;
// With junk allowed for, a wrong candidate has more ways to look right.
constexpr double kJunkBits = 3;

// Values of Finding::weight. A misfit weighs as much as a call, against.
constexpr uint8_t kInstructionWeight = 1;
constexpr uint8_t kCallWeight = 2;
constexpr uint8_t kConfirmedWeight = 4;

// The numbers of the findings that lie in the code, by address.
std::vector<uint32_t> InCode(const std::vector<Finding>& findings) {
  std::vector<uint32_t> order;
  for (uint32_t i = 0; i < findings.size(); ++i) {
    if (findings[i].fit != kOutside) order.push_back(i);
  }
  std::ranges::stable_sort(order, {}, [&](uint32_t i) { return findings[i].address; });
  return order;
}

// An edit moves all the code above it, so a neighbour's misfits gather at the top. Junk lies
// anywhere, and among many addresses a little of it will be at the top too.
std::optional<uint64_t> FindShift(const std::vector<Finding>& findings, uint32_t fits) {
  int64_t lowest = -int64_t{kCallWeight} * std::min(fits / 32, 2U);
  int64_t balance = 0;
  std::optional<uint64_t> from;
  const std::vector<uint32_t> order = InCode(findings);
  for (const uint32_t i : std::views::reverse(order)) {
    balance += findings[i].fit == kMisfits ? -kCallWeight : findings[i].weight;
    if (balance >= lowest) continue;
    lowest = balance;
    from = findings[i].address;
  }
  return from;
}

class Examiner {
 public:
  Examiner(const Terms& terms, std::vector<Finding>& findings, Judgement& out)
      : terms_(terms),
        ballot_(terms.ballot),
        candidate_(*out.hypothesis.candidate),
        step_(ReturnAddressStep(candidate_.architecture())),
        findings_(findings),
        out_(out) {}

  void Run() {
    for (size_t i = 0; i < ballot_.sites.size(); ++i) {
      if (terms_.taken.empty() || !terms_.taken[i]) findings_[i] = Examine(ballot_.sites[i]);
    }
    if (candidate_.code) {
      CheckLinks();
      CheckCode();
    }
    CountSites();
    CheckPrintedSymbols();
    if (out_.misfits != 0) out_.shifted_from = FindShift(findings_, out_.fits);
    out_.bits -= kJunkBits * out_.misfits;
  }

 private:
  std::optional<uint64_t> Translate(uint64_t address, AddressKind kind) const {
    return candidate_.Translate(address, kind, out_.hypothesis.bias);
  }

  double CallBits() const {
    const double places = static_cast<double>(candidate_.code->size()) / static_cast<double>(step_);
    const double calls = static_cast<double>(candidate_.code->call_count()) + 1;
    return std::clamp(std::log2(places / calls), 0.0, kMaxCallBits);
  }

  Finding Examine(const Site& site) {
    Finding finding;
    const auto readings = site.Readings(candidate_.architecture());
    for (const uint64_t reading : readings) {
      const Finding next = ExamineReading(site, reading);
      if (finding.fit == kOutside || next.fit == kFits) finding = next;
      if (next.fit == kFits) break;
    }
    if (finding.fit == kFits) {
      ++out_.votes.addresses.supporting;
      // Two readings have twice the chance.
      const double choice = readings.size() > 1 ? 1 : 0;
      out_.bits += site.role == Role::kExact ? kInstructionBits : call_bits_ - choice;
    } else if (finding.fit == kMisfits || (finding.fit == kOutside && !ballot_.absolute())) {
      ++out_.votes.addresses.contradicting;
    }
    return finding;
  }

  Finding ExamineReading(const Site& site, uint64_t reading) const {
    const std::optional<uint64_t> linked = Translate(reading, site.kind);
    if (!linked) return {};
    const bool exact = site.role == Role::kExact;
    const uint64_t address = exact ? *linked : *linked + 1 - step_;
    // No build has an instruction there.
    if (address % step_ != 0) return {};
    if (!candidate_.code) {
      const bool outside = candidate_.LocationOf(address).scope == index_format::kOutOfRange;
      return {address, outside ? kOutside : kUnknown};
    }
    const CodeMap& code = *candidate_.code;
    const std::optional<uint32_t> position = code.PositionOf(*linked);
    if (!position) return {};
    if (exact && !code_format::HasInstructionStarts(code.architecture()))
      return {address, kUnknown};
    if (exact ? !code.StartsInstruction(*position) : !code.EndsCall(*position)) {
      return {address, kMisfits};
    }
    return {address, kFits, exact ? kInstructionWeight : kCallWeight};
  }

  void CheckLinks() {
    std::vector<Finding*> wrong;
    absl::flat_hash_set<uint32_t> right;
    for (const Ballot::Link& link : ballot_.links) {
      Finding& caller = findings_[link.caller];
      Finding& callee = findings_[link.callee];
      // Junk has been counted once already.
      if (caller.fit != kFits || callee.fit == kMisfits || callee.fit == kOutside) continue;
      const CallPath path = FindCallPath(candidate_, caller.address + step_ - 1, callee.address,
                                         ballot_.sites[link.callee].role == Role::kExact);
      if (path == CallPath::kNone && terms_.trust_links) {
        ++out_.votes.call_targets.contradicting;
        caller.doubted = callee.doubted = true;
        // If one of the two has moved, then the higher has.
        wrong.push_back(caller.address > callee.address ? &caller : &callee);
      }
      if (path < CallPath::kByJumps) continue;
      ++out_.votes.call_targets.supporting;
      // A call that leads to many samples of one function has still been right only once.
      if (right.insert(link.caller).second) {
        out_.bits += path == CallPath::kDirect ? kDirectCallBits : kTailCallBits;
      }
      if (path == CallPath::kDirect) {
        caller.weight = kConfirmedWeight;
        caller.linked = callee.linked = true;
      }
    }
    for (Finding* finding : wrong) finding->fit = kMisfits;
  }

  void CheckCode() {
    constexpr uint64_t kBlockSize = code_format::kBlockSize;
    std::vector<AddressRange> same;
    for (const CodeBytes* piece : ballot_.code) {
      const size_t before = same.size();
      bool differs = false;
      ByteReader reader(AsBytes(piece->bytes));
      reader.Skip(-piece->address % kBlockSize);
      while (reader.remaining() >= kBlockSize && !differs) {
        const auto address = Translate(piece->address + reader.offset(), piece->kind);
        const uint64_t bytes = reader.U64();
        const auto agrees = address ? candidate_.code->BlockIs(*address, bytes) : std::nullopt;
        differs = agrees == false;
        if (address && agrees == true) same.push_back({*address, *address + kBlockSize});
      }
      if (differs) {
        same.resize(before);
        ++out_.votes.code.contradicting;
      } else if (same.size() > before) {
        ++out_.votes.code.supporting;
      }
    }
    const AddressSet matched(std::move(same));
    uint64_t blocks = 0;
    for (const AddressRange& range : matched.ranges()) blocks += range.size() / kBlockSize;
    out_.bits += std::min(kBlockBits * static_cast<double>(blocks), kMaxCodeBits);
    for (Finding& finding : findings_) {
      if (finding.fit != kOutside && matched.Find(finding.address) != nullptr) Confirm(finding);
    }
  }

  static void Confirm(Finding& finding) {
    finding.confirmed = true;
    finding.weight = kConfirmedWeight;
  }

  void CountSites() {
    for (const Finding& finding : findings_) {
      out_.fits += finding.fit == kFits ? 1 : 0;
      out_.misfits += finding.fit == kMisfits ? 1 : 0;
      out_.outside += finding.fit == kOutside ? 1 : 0;
      out_.unknown += finding.fit == kUnknown ? 1 : 0;
    }
  }

  void CheckPrintedSymbols() {
    const uint64_t mask = CodeAddressMask(candidate_.architecture());
    std::vector<PrintedSymbol> symbols;
    std::vector<Finding*> owners;
    for (const Ballot::Symbol& symbol : ballot_.symbols) {
      const Site& site = ballot_.sites[symbol.site];
      Finding& finding = findings_[symbol.site];
      if (finding.fit == kOutside) {
        out_.votes.symbols.contradicting += ballot_.absolute() ? 0 : 1;
        continue;
      }
      // The return address of a segment's last call lies outside it.
      const uint64_t returns_to = finding.address + (site.role == Role::kExact ? 0 : step_);
      const uint64_t printed = Translate(site.address & mask, site.kind).value_or(returns_to);
      const uint64_t offset = symbol.offset & mask;
      const uint64_t other = finding.fit == kFits ? returns_to : printed;
      symbols.push_back({symbol.name, finding.address, printed - offset, other - offset});
      owners.push_back(&finding);
    }
    CheckSymbols(candidate_, symbols, /*with_aliases=*/out_.Tolerable());
    absl::flat_hash_set<uint64_t> starts;
    for (size_t i = 0; i < symbols.size(); ++i) {
      if (symbols[i].agreement == PrintedSymbol::Agreement::kDisagrees) {
        ++out_.votes.symbols.contradicting;
      } else if (symbols[i].agreement == PrintedSymbol::Agreement::kAgrees) {
        ++out_.votes.symbols.supporting;
        Confirm(*owners[i]);
        if (starts.insert(symbols[i].start).second) out_.bits += kSymbolBits;
      }
    }
  }

  const Terms& terms_;
  const Ballot& ballot_;
  const Candidate& candidate_;
  const uint64_t step_;
  const double call_bits_ = candidate_.code ? CallBits() : 0;
  std::vector<Finding>& findings_;
  Judgement& out_;
};

}  // namespace

bool Judgement::Tolerable() const {
  // A device prints these from the very file that it runs, so they are never junk.
  if (votes.symbols.contradicting != 0 || votes.code.contradicting != 0) return false;
  if (misfits > std::min(fits / 3, 3 + fits / 20)) return false;
  return absolute ? fits + unknown != 0 : unexplained() <= (fits + unknown) / 2;
}

Judgement Judge(const Hypothesis& hypothesis, const Terms& terms, std::vector<Finding>& findings) {
  const Candidate& candidate = *hypothesis.candidate;
  Judgement judgement = {hypothesis};
  judgement.absolute = terms.ballot.absolute();
  judgement.votes.id = candidate.id;
  judgement.votes.architecture = candidate.architecture();
  judgement.votes.without_code = !candidate.code;
  findings.assign(terms.ballot.sites.size(), {});
  judgement.judged = std::ranges::all_of(
      terms.ballot.sites, [&](const Site& site) { return candidate.Takes(site.kind); });
  if (judgement.judged) Examiner(terms, findings, judgement).Run();
  return judgement;
}

std::vector<bool> Vouch(const Candidate& candidate, const std::vector<Finding>& findings) {
  const std::vector<uint32_t> order = InCode(findings);
  // From each place in the order up.
  std::vector<uint64_t> weights(order.size() + 1);
  for (size_t i = order.size(); i-- > 0;) {
    const Finding& finding = findings[order[i]];
    weights[i] = weights[i + 1] + (finding.fit == kMisfits ? 0 : finding.weight);
  }
  // Beside a misfit the code may have moved, and a fit be chance. These count the sides on which
  // a misfit comes before any firm fit, and those on which a firm fit comes first.
  std::vector<uint8_t> misfit_sides(order.size());
  std::vector<uint8_t> firm_sides(order.size());
  for (const bool upward : {true, false}) {
    Finding::Fit last = kUnknown;
    for (size_t n = 0; n < order.size(); ++n) {
      const size_t i = upward ? n : order.size() - 1 - n;
      const Finding& finding = findings[order[i]];
      misfit_sides[i] += last == kMisfits ? 1 : 0;
      firm_sides[i] += last == kFits ? 1 : 0;
      if (finding.fit == kMisfits) {
        last = kMisfits;
      } else if (finding.weight >= kCallWeight) {
        last = kFits;
      }
    }
  }

  std::vector<bool> vouched(findings.size());
  for (size_t i = 0; i < order.size(); ++i) {
    const Finding& finding = findings[order[i]];
    if (finding.fit == kMisfits || finding.doubted) continue;
    const std::optional<FunctionPart> part = candidate.FunctionAt(finding.address);
    const auto first =
        std::ranges::lower_bound(order, part ? part->range.start : finding.address, {},
                                 [&](uint32_t n) { return findings[n].address; });
    const bool anchored = weights[first - order.begin()] >= kCallWeight;
    // Moved code can put an address on another call of the same function to the same callee.
    const bool sound =
        misfit_sides[i] == 0 ? finding.linked || anchored : finding.linked && firm_sides[i] != 0;
    vouched[order[i]] = finding.confirmed || sound;
  }
  return vouched;
}

}  // namespace telesym::identify
