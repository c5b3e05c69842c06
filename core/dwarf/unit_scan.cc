#include "core/dwarf/unit_scan.h"

#include <dwarf.h>

#include <algorithm>
#include <array>
#include <span>

#include "absl/strings/str_format.h"
#include "core/index/format.h"

namespace telesym::dwarf {
namespace {

constexpr size_t kMaxNesting = 4096;
constexpr uint64_t kPrefetchDistance = 2048;

class Scanner {
 public:
  Scanner(Unit& unit, const AddressSet& code, uint64_t address_mask)
      : unit_(unit),
        abbreviations_(unit.abbreviations()),
        code_(code),
        address_mask_(address_mask),
        flat_names_(HasFlatNames(unit)),
        reader_(unit.ReaderAt(unit.header().first_die)) {}

  UnitScan Run() && {
    const uint8_t* const info = unit_.sections().info.data();
    while (!reader_.AtEnd()) {
      entry_ = reader_.offset();
      // The jumps over types hide from the processor that this is a pass from start to end.
      __builtin_prefetch(info + entry_ + std::min(kPrefetchDistance, reader_.remaining()));
      const uint64_t code = reader_.Uleb();
      if (code == 0) {
        Leave();
      } else if (const Abbreviation* abbreviation = abbreviations_.Find(code); !abbreviation) {
        Fail("has an unknown abbreviation code");
      } else if (abbreviation->is_plain) {
        reader_.Skip(abbreviation->fixed_size);
      } else {
        Visit(*abbreviation);
      }
    }
    if (!reader_.ok()) Fail("is cut short or has an unknown form");
    if (!scan_.status.ok()) DropOpenFunctions();
    if (nested_functions_) {
      std::ranges::stable_sort(scan_.ranges, {}, [&](const ScopeRange& range) {
        return scan_.scopes[range.scope].function;
      });
    }
    return std::move(scan_);
  }

 private:
  // What the children of an entry are inside.
  struct Level {
    uint32_t scope;
    uint32_t outline_entry;
  };

  void Fail(absl::string_view problem) {
    if (!scan_.status.ok()) return;
    scan_.status = absl::DataLossError(absl::StrFormat("the entry at %#x %s", entry_, problem));
    reader_.Fail();
  }

  void Visit(const Abbreviation& abbreviation) {
    const Role role = abbreviation.role;
    Level inner = level_;
    if (abbreviation.has_code &&
        (role == Role::kFunction || (role == Role::kInlinedCall && level_.scope != kNone))) {
      inner.scope = AddScope(role, abbreviations_.Read(abbreviation, reader_));
    } else if (abbreviation.has_sibling &&
               (role == Role::kOpaque ||
                (flat_names_ && (role == Role::kClass || role == Role::kEnumeration)))) {
      return JumpToSibling(abbreviation);
    } else {
      abbreviations_.Skip(abbreviation, reader_);
      if (!abbreviation.has_children) return;
      if (role == Role::kFunction) inner.scope = kNone;
      if (role == Role::kInlinedCall && level_.scope != kNone) inner.scope = AddCodelessCall();
    }
    if (!abbreviation.has_children) return;
    if (!flat_names_ &&
        (role == Role::kNamespace || role == Role::kClass || role == Role::kFunction)) {
      inner.outline_entry = scan_.outline.Open(entry_, level_.outline_entry);
    }
    Enter(inner);
  }

  // Passes the entry's attributes, and returns its sibling's offset; 0 if it is not in the unit.
  uint64_t ReadSibling(const Abbreviation& abbreviation) {
    if (abbreviation.ends_in_sibling) [[likely]] {
      reader_.Skip(abbreviation.fixed_size - 4);
      const uint64_t offset = unit_.header().offset + reader_.U32();
      return offset < unit_.header().end ? offset : 0;
    }
    const DieRef sibling = unit_.Reference(abbreviations_.Read(abbreviation, reader_)[kSibling]);
    return sibling.unit == &unit_ ? sibling.offset : 0;
  }

  void JumpToSibling(const Abbreviation& abbreviation) {
    if (const uint64_t sibling = ReadSibling(abbreviation); sibling >= reader_.offset()) {
      reader_.Seek(sibling);
    } else if (abbreviation.has_children) {
      Enter(level_);
    }
  }

  void Enter(Level inner) {
    if (depth_ == kMaxNesting) return Fail("is nested more than 4,096 deep");
    outer_[depth_++] = level_;
    level_ = inner;
  }

  void Leave() {
    if (depth_ == 0 || !reader_.ok()) return;
    const Level outer = outer_[--depth_];
    if (level_.outline_entry != outer.outline_entry) {
      scan_.outline.Close(level_.outline_entry, reader_.offset());
    }
    level_ = outer;
  }

  // A call with no code of its own is still a link in the chains of the calls inside it.
  uint32_t AddCodelessCall() {
    const Die die = unit_.DieAt(entry_);
    return die.role() ? AddScope(Role::kInlinedCall, die) : kNone;
  }

  // Returns kNone for a function whose code was discarded.
  uint32_t AddScope(Role role, const Die& die) {
    if (!reader_.ok()) return kNone;
    const auto number = static_cast<uint32_t>(scan_.scopes.size());
    const bool inlined = role == Role::kInlinedCall;
    if (!AddRanges(die, number) && !inlined) return kNone;
    CodeScope scope = {{&unit_, entry_}, number, kNone, 1, 0, 0, 0};
    if (inlined) {
      const CodeScope& caller = scan_.scopes[level_.scope];
      if (caller.depth == kMaxInlineDepth) Fail("is inlined more than 512 deep");
      // Naming the origin directly lets all the calls of one function share a search.
      if (die[kOrigin] && !die[kName] && !die[kLinkageName]) {
        const DieRef origin = unit_.Reference(die[kOrigin]);
        if (origin.unit != nullptr) scope.origin = origin;
      }
      scope.function = caller.function;
      scope.caller = level_.scope;
      scope.depth = caller.depth + 1;
      scope.call_file = die[kCallFile] ? die[kCallFile].number : kNone;
      scope.call_line = die[kCallLine].number;
      scope.call_column = die[kCallColumn].number;
    }
    nested_functions_ |= scope.function < last_function_;
    last_function_ = scope.function;
    scan_.scopes.push_back(scope);
    return number;
  }

  bool AddRanges(const Die& die, uint32_t scope) {
    ranges_.clear();
    if (!unit_.AppendRanges(die, ranges_)) {
      Fail("has address ranges that cannot be read");
      return false;
    }
    const size_t before = scan_.ranges.size();
    for (AddressRange range : ranges_) {
      // An assembler gives a Thumb function's start with bit 0 set, and its true length.
      const uint64_t mode_bit = range.start & ~address_mask_;
      range = {range.start - mode_bit, range.end - mode_bit};
      if (holder_ == nullptr || !holder_->Contains(range.start)) holder_ = code_.Find(range.start);
      if (holder_ == nullptr) continue;
      ScopeRange& added = scan_.ranges.emplace_back();
      added.range = {range.start, std::min(range.end, holder_->end)};
      added.scope = scope;
    }
    return scan_.ranges.size() > before;
  }

  // A function that lacks some of its inlined calls would show their lines as its own.
  void DropOpenFunctions() {
    outer_[depth_] = level_;
    std::vector<bool> open(scan_.scopes.size());
    for (const Level& level : std::span(outer_).first(depth_ + 1)) {
      if (level.scope != kNone) open[scan_.scopes[level.scope].function] = true;
    }
    std::erase_if(scan_.ranges, [&](const ScopeRange& range) {
      return open[scan_.scopes[range.scope].function];
    });
  }

  Unit& unit_;
  const Abbreviations& abbreviations_;
  const AddressSet& code_;
  const uint64_t address_mask_;
  const bool flat_names_;
  ByteReader reader_;
  uint64_t entry_ = 0;
  Level level_ = {kNone, kNone};
  size_t depth_ = 0;
  std::array<Level, kMaxNesting + 1> outer_;  // Set below depth_.
  std::vector<AddressRange> ranges_;
  const AddressRange* holder_ = nullptr;  // The range of code_ that was found last.
  uint32_t last_function_ = 0;
  bool nested_functions_ = false;
  UnitScan scan_;
};

}  // namespace

std::optional<uint64_t> Outline::ParentOf(uint64_t offset) const {
  uint32_t entry =
      std::ranges::lower_bound(entries_, offset, {}, &Entry::offset) - entries_.begin() - 1;
  while (entry != kNone && entries_[entry].end <= offset) entry = entries_[entry].parent;
  return entry == kNone ? std::nullopt : std::optional(entries_[entry].offset);
}

UnitScan ScanUnit(Unit& unit, const AddressSet& code, uint64_t address_mask) {
  return Scanner(unit, code, address_mask).Run();
}

bool HasFlatNames(const Unit& unit) {
  switch (unit.root()[kLanguage].number) {
    case DW_LANG_C89:
    case DW_LANG_C:
    case DW_LANG_C99:
    case DW_LANG_C11:
    case DW_LANG_Go:
    case DW_LANG_Mips_Assembler:
      return true;
    default:
      return false;
  }
}

}  // namespace telesym::dwarf
