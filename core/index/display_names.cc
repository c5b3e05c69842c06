#include "core/index/display_names.h"

#include <atomic>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "core/base/parallel.h"
#include "core/index/demangle.h"
#include "core/index/writer.h"

namespace telesym {
namespace {

// Functions past this keep their linkage names.
constexpr uint64_t kMaxStringsSize = uint64_t{1} << 30;
constexpr size_t kBatchSize = 64;

// Consecutive functions that have a name to show.
struct Batch {
  struct Entry {
    uint32_t function;
    uint32_t first_alike;  // The first function with the same names, which may be this one.
    uint32_t size = 0;     // Of its part of `text`.
  };
  std::vector<Entry> entries;
  std::string text;
};

}  // namespace

DisplayNames MakeDisplayNames(const IndexTables& tables, const StringPool& qualified_names,
                              int threads) {
  DisplayNames names;
  names.refs.resize(tables.functions.size());
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, uint32_t> first_by_names;
  uint32_t function = 0;
  std::atomic<bool> full = false;

  const auto next = [&]() -> std::optional<Batch> {
    Batch batch;
    for (; function < names.refs.size() && batch.entries.size() < kBatchSize; ++function) {
      const index_format::StringRef linkage = tables.functions[function].linkage_name;
      const index_format::StringRef qualified = tables.qualified_names[function];
      if (qualified.size == 0 && !MayBeMangled(tables.strings.Get(linkage))) continue;
      const auto first = first_by_names.try_emplace({linkage.offset, qualified.offset}, function);
      batch.entries.push_back({function, first.first->second});
    }
    if (full || batch.entries.empty()) return std::nullopt;
    return batch;
  };
  const auto demangle = [&](Batch& batch) {
    for (Batch::Entry& entry : batch.entries) {
      if (entry.first_alike != entry.function) continue;
      const size_t start = batch.text.size();
      if (!AppendDemangled(tables.strings.Get(tables.functions[entry.function].linkage_name),
                           batch.text)) {
        absl::StrAppend(&batch.text, qualified_names.Get(tables.qualified_names[entry.function]));
      }
      entry.size = batch.text.size() - start;
    }
  };
  const auto append = [&](Batch& batch) {
    if (full) return;
    auto offset = static_cast<uint32_t>(names.strings.size());
    for (const Batch::Entry& entry : batch.entries) {
      names.refs[entry.function] = entry.size != 0 ? index_format::StringRef{offset, entry.size}
                                                   : names.refs[entry.first_alike];
      offset += entry.size;
    }
    names.strings.Append(batch.text);
    full = offset >= kMaxStringsSize - kBatchSize * kMaxDemangledSize;
  };
  RunPipeline<Batch>(threads, next, demangle, append);
  return names;
}

}  // namespace telesym
