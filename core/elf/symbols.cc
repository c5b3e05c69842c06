#include "core/elf/symbols.h"

#include <algorithm>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "core/elf/layout.h"

namespace telesym::elf {
namespace {

// Linkers let symbols share a name or its end, but not so much that copying them would take long.
uint64_t MostNameBytes(const SymbolTable& table) {
  return 16 * table.names_size() + 256 * table.size();
}

// ARM and RISC-V mark runs of code and data with "$x", "$d", "$t.1", "$xrv64i2p1" and the like.
bool IsMappingSymbol(const SymbolTable::Entry& entry) {
  return entry.type == STT_NOTYPE && entry.binding == STB_LOCAL &&
         absl::StartsWith(entry.name, "$");
}

bool IsFunction(const SymbolTable::Entry& entry) {
  return entry.type == STT_FUNC || entry.type == STT_GNU_IFUNC;
}

// An IFUNC symbol is at its resolver, whose own name is the truer one.
uint8_t Preference(const SymbolTable::Entry& entry) {
  if (entry.type != STT_FUNC) return entry.binding == STB_LOCAL ? 0 : 1;
  if (entry.binding == STB_LOCAL) return 2;
  return entry.binding == STB_WEAK ? 3 : 4;
}

}  // namespace

absl::Status AddSymbols(const ElfFile& file, const SymbolTable& table, IndexBuilder& builder,
                        const std::optional<SymbolTable>& omitted) {
  const uint64_t mask = CodeAddressMask(file.architecture());
  const bool dynamic = table.is_dynamic();
  std::vector<Symbol> sizeless;
  std::vector<uint64_t> starts;
  const char* const title = dynamic ? ".dynsym" : ".symtab";
  size_t damaged = 0;
  uint64_t name_bytes = 0;
  for (size_t i = 1; i < table.size(); ++i) {
    const std::optional<SymbolTable::Entry> entry = table.At(i);
    damaged += entry ? 0 : 1;
    if (!entry || entry->code.size() == 0 || entry->name.empty() || IsMappingSymbol(*entry) ||
        absl::StartsWith(entry->name, ".L")) {
      continue;
    }
    name_bytes += entry->name.size();
    if (name_bytes > MostNameBytes(table)) {
      return absl::DataLossError(
          absl::StrFormat("the names in %s pass the limit of 16 times their table; the last %d "
                          "symbols, and those with no size, are left out",
                          title, table.size() - i));
    }
    if (entry->name == "_stext" && IsKernel(file)) builder.SetKernelStext(entry->value);
    const uint64_t start = entry->value & mask;
    const AddressRange section = entry->code;
    if (!section.Contains(start)) continue;
    starts.push_back(start);
    if (!IsFunction(*entry) && entry->type != STT_NOTYPE) continue;
    builder.NoteSource(dynamic ? SymbolSource::kDynamicSymbols : SymbolSource::kSymbolTable);
    // .symtab spells a versioned symbol "name@@VERSION" or "name@VERSION".
    Symbol symbol = {entry->name.substr(0, entry->name.find('@')),
                     {start, section.end},
                     /*nearest=*/entry->size == 0,
                     Preference(*entry),
                     /*indirect=*/entry->type == STT_GNU_IFUNC};
    // ART names only the first of the methods that compile to the same code.
    if (absl::ConsumeSuffix(&symbol.name, " [DEDUPED]")) builder.MarkFolded(start);
    if (entry->size == 0 && !dynamic) {
      sizeless.push_back(symbol);
      continue;
    }
    // .dynsym leaves out the static functions that may follow, so no size means one address.
    symbol.range.end = start + std::clamp<uint64_t>(entry->size, 1, section.end - start);
    builder.AddSymbol(symbol);
  }
  for (size_t i = 1; omitted && i < omitted->size(); ++i) {
    const std::optional<SymbolTable::Entry> entry = omitted->At(i);
    if (entry && entry->code.size() != 0) starts.push_back(entry->value & mask);
  }
  std::ranges::sort(starts);
  for (Symbol& symbol : sizeless) {
    const auto next = std::ranges::upper_bound(starts, symbol.range.start);
    if (next != starts.end()) symbol.range.end = std::min(symbol.range.end, *next);
    builder.AddSymbol(symbol);
  }
  if (damaged == 0) return absl::OkStatus();
  return absl::DataLossError(
      absl::StrFormat("%d of the %d symbols in %s are damaged", damaged, table.size(), title));
}

std::optional<uint64_t> FindKernelStext(const ElfFile& file) {
  if (!IsKernel(file)) return std::nullopt;
  const std::optional<SymbolTable> table = SymbolTable::Find(file, SHT_SYMTAB);
  // Global symbols come last.
  for (size_t i = table ? table->size() : 0; i > 1; --i) {
    const std::optional<SymbolTable::Entry> entry = table->At(i - 1);
    if (entry && entry->name == "_stext") return entry->value;
  }
  return std::nullopt;
}

}  // namespace telesym::elf
