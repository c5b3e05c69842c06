// The running kernel. Its core is a build like any other. Its modules and BPF programs lie
// elsewhere on each boot, so they are named here.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/file.h"
#include "core/perf/processes.h"
#include "core/perf/range_map.h"

namespace telesym::profiler {

class Kernel {
 public:
  struct Symbol {
    // "[ext4]", "[bpf]".
    absl::string_view owner;
    absl::string_view name;
  };

  // `root` holds proc/ and sys/.
  explicit Kernel(std::string root = "");

  // Whether kallsyms shows this user no addresses.
  bool hidden() const { return core_.end == UINT64_MAX; }
  // From _stext to _etext. If addresses are hidden it is all of them, with no ID.
  const perf::Region& core() const { return core_; }

  // Reads the symbols again if modules have come or gone, or if `forced`.
  void Refresh(bool forced);
  void Apply(const perf::KernelSymbol& change);
  // For an address outside the core. The result lasts until the next change.
  std::optional<Symbol> Find(uint64_t address) const;

  // The lines of kallsyms that are the core's.
  static absl::StatusOr<File> CoreSymbols(const std::string& root = "");

 private:
  // Modules have tens of thousands of symbols, so these are small.
  struct Entry {
    uint64_t address;
    // Offsets of NUL-terminated strings in `text_`. The name of data is empty.
    uint32_t owner;
    uint32_t name;
  };

  perf::RangeMap<std::string> ReadModules(std::string& summary) const;
  void ReadSymbols();

  std::string root_;
  perf::Region core_;
  std::string module_summary_;
  perf::RangeMap<std::string> modules_;
  std::vector<Entry> entries_;
  std::string text_;
  // What has been generated since `entries_` were read. What has been freed has no name.
  perf::RangeMap<std::string> generated_;
};

}  // namespace telesym::profiler
