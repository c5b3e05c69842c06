#include "core/kernel/kallsyms.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "core/base/line_decoder.h"
#include "core/base/status_macros.h"

namespace telesym::kernel {
namespace {

using Entry = Kallsyms::Entry;

// The symbols around the code that stays, and around the code that is freed after boot.
struct Bounds {
  absl::string_view start;
  absl::string_view end;
};
constexpr Bounds kText = {"_stext", "_etext"};
constexpr Bounds kInitText = {"_sinittext", "_einittext"};

// What comes first in listings whose first addresses are small or hidden.
constexpr auto kOpeningNames = std::to_array<absl::string_view>(
    {"_stext", "__per_cpu_start", "fixed_percpu_data", "irq_stack_union", "swapper_pg_dir",
     "_kernel_flags_le_hi32", "_kernel_size_le_hi32"});

struct Line {
  // kOther is a module's, BPF's or ftrace's symbol, or an undefined one.
  enum Kind { kBlank, kCore, kOther, kMalformed };

  Kind kind;
  Entry entry = {};
};

// "address type name", and then "[module]" for a symbol outside the core kernel.
Line ParseLine(absl::string_view text) {
  std::array<absl::string_view, 4> fields;
  size_t count = 0;
  for (const absl::string_view field :
       absl::StrSplit(text, absl::ByAnyChar(" \t"), absl::SkipEmpty())) {
    if (count == fields.size()) return {Line::kMalformed};
    fields[count++] = field;
  }
  const auto& [digits, type, name, module] = fields;
  if (count == 0) return {Line::kBlank};
  if (count == 2 && (digits == "U" || digits == "w" || digits == "v")) return {Line::kOther};
  uint64_t address = 0;
  if (count < 3 || (digits.size() != 8 && digits.size() != 16) || type.size() != 1 ||
      std::from_chars(digits.begin(), digits.end(), address, 16).ptr != digits.end()) {
    return {Line::kMalformed};
  }
  if (count == 3) return {Line::kCore, {address, std::string(name), type[0]}};
  return {absl::StartsWith(module, "[") ? Line::kOther : Line::kMalformed};
}

// A lost line would give its function's code to the one before, so only a title and a trailer, such
// as a shell's prompts, may be something else.
absl::StatusOr<std::vector<Entry>> ReadCoreSymbols(Bytes file) {
  std::vector<Entry> entries;
  uint64_t malformed = 0;
  bool interrupted = false;
  DecodeLines(file, [&](const TextLine& text) {
    Line line = ParseLine(text.text);
    if (line.kind == Line::kMalformed && malformed == 0 && !entries.empty())
      malformed = text.number;
    if (line.kind != Line::kCore) return true;
    interrupted = malformed != 0;
    entries.push_back(std::move(line.entry));
    return !interrupted;
  });
  if (interrupted) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "line %d of this kallsyms listing is not \"address type name\"", malformed));
  }
  return entries;
}

// Empty if the listing has neither bound.
absl::StatusOr<AddressRange> FindRange(const std::vector<Entry>& entries, Bounds bounds) {
  std::vector<uint64_t> found;
  for (const absl::string_view name : {bounds.start, bounds.end}) {
    const auto named = [&](const Entry& entry) { return entry.name == name; };
    const auto first = std::ranges::find_if(entries, named);
    if (first == entries.end()) {
      if (found.empty() && name != kText.start) return AddressRange();
      return absl::InvalidArgumentError(absl::StrFormat(
          "this kallsyms listing lacks %s; upload all of /proc/kallsyms or System.map", name));
    }
    if (std::any_of(first, entries.end(),
                    [&](const Entry& e) { return named(e) && e.address != first->address; })) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "this kallsyms listing has %s at two addresses; upload one boot's listing", name));
    }
    found.push_back(first->address);
  }
  if (found[0] > found[1]) {
    return absl::InvalidArgumentError(
        absl::StrFormat("this kallsyms listing has %s before %s", bounds.end, bounds.start));
  }
  return AddressRange{found[0], found[1]};
}

bool IsEnd(const Entry& entry) { return entry.name == kText.end || entry.name == kInitText.end; }
bool IsStart(const Entry& entry) {
  return entry.name == kText.start || entry.name == kInitText.start;
}
bool IsCode(const Entry& entry) { return absl::StrContains("TtWw", entry.type) && !IsEnd(entry); }

// Absolute symbols do not move with the kernel. The others are an assembler's marks in a function.
bool IsNoise(const Entry& entry) {
  return absl::ascii_tolower(entry.type) == 'a' || absl::StartsWith(entry.name, "$") ||
         absl::StartsWith(entry.name, ".L");
}

// Sorts, and keeps of the data among the code only the first symbol of each stretch.
void Tidy(std::vector<Entry>& entries) {
  std::ranges::sort(entries, [](const Entry& a, const Entry& b) {
    if (a.address != b.address) return a.address < b.address;
    return IsCode(a) != IsCode(b) ? IsCode(a) : a < b;
  });
  std::vector<Entry> kept;
  for (Entry& entry : entries) {
    if (!kept.empty() && kept.back() == entry) continue;
    const bool ends_code =
        !kept.empty() && IsCode(kept.back()) && kept.back().address < entry.address;
    if (IsCode(entry) || IsEnd(entry) || ends_code) kept.push_back(std::move(entry));
  }
  entries = std::move(kept);
}

}  // namespace

bool Kallsyms::Recognise(Bytes head) {
  if (head.empty()) return false;
  constexpr int kMaxStrayLines = 4;
  int symbols = 0;
  int strays = 0;
  int high = 0;
  bool sorted = true;
  bool has_opening_name = false;
  uint64_t last = 0;
  for (const std::string& text : LineDecoder().Feed(AsText(head))) {
    const auto [kind, entry] = ParseLine(text);
    strays += kind == Line::kMalformed ? 1 : 0;
    if (kind != Line::kCore) continue;
    ++symbols;
    high += static_cast<int>(entry.address >> 63);
    sorted &= std::exchange(last, entry.address) <= entry.address;
    has_opening_name |= std::ranges::count(kOpeningNames, entry.name) != 0 ||
                        absl::StartsWith(entry.name, "__crc_");
  }
  return strays <= kMaxStrayLines && strays < symbols &&
         (2 * high > symbols || (sorted && has_opening_name));
}

absl::StatusOr<Kallsyms> Kallsyms::Parse(Bytes file) {
  ASSIGN_OR_RETURN(std::vector<Entry> entries, ReadCoreSymbols(file));
  if (std::ranges::all_of(entries, [](const Entry& entry) { return entry.address == 0; })) {
    return absl::InvalidArgumentError(
        "every address in this kallsyms listing is zero; read /proc/kallsyms as root, with the "
        "sysctl kernel.kptr_restrict at 0 or 1");
  }
  ASSIGN_OR_RETURN(const AddressRange text, FindRange(entries, kText));
  ASSIGN_OR_RETURN(AddressRange init, FindRange(entries, kInitText));
  // Some architectures put the init code before `_stext`.
  constexpr uint64_t kReach = uint64_t{1} << 31;
  const auto in_reach = [&](uint64_t address) {
    return address - text.start + kReach < 2 * kReach;
  };
  if (!in_reach(init.start) || !in_reach(init.end)) init = {};
  if (text.size() == 0 || text.size() >= kReach) {
    return absl::InvalidArgumentError(
        absl::StrFormat("this kallsyms listing has %d bytes from _stext to _etext", text.size()));
  }
  std::erase_if(entries, [&](const Entry& entry) {
    if (entry.name == kInitText.start || entry.name == kInitText.end) return init.size() == 0;
    if (IsStart(entry) || IsEnd(entry)) return false;
    return IsNoise(entry) || !(text.Contains(entry.address) || init.Contains(entry.address));
  });
  for (Entry& entry : entries) {
    entry.address += kNominalStext - text.start;
    if (IsStart(entry) || IsEnd(entry)) entry.type = 'T';
  }
  Tidy(entries);
  return Kallsyms(std::move(entries));
}

std::string Kallsyms::CanonicalText() const {
  std::string text;
  for (const Entry& entry : entries_) {
    absl::StrAppendFormat(&text, "%016x %c %s\n", entry.address, entry.type, entry.name);
  }
  return text;
}

void Kallsyms::AddTo(IndexBuilder& builder, uint64_t stext) const {
  const uint64_t shift = stext - kNominalStext;
  for (const Entry& entry : entries_) {
    const auto next = std::ranges::upper_bound(entries_, entry.address, {}, &Entry::address);
    if (!IsCode(entry) || next == entries_.end()) continue;
    builder.AddSymbol({entry.name,
                       {entry.address + shift, next->address + shift},
                       /*nearest=*/true,
                       /*preference=*/static_cast<uint8_t>(entry.type == 'T' ? 1 : 0)});
  }
  builder.NoteSource(SymbolSource::kKallsyms);
}

}  // namespace telesym::kernel
