// Adds samples up into a pprof profile.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "core/perf/processes.h"
#include "core/perf/records.h"
#include "core/profile/pprof.pb.h"

namespace telesym::perf {

// The start of the kernel's path. The name of the symbol whose address is its offset follows.
inline constexpr char kKernelPath[] = "[kernel.kallsyms]";

// What an event measures, such as cpu in nanoseconds.
struct Quantity {
  std::string type;
  std::string unit;
};

class ProfileBuilder {
 public:
  // The profile's sample types are samples/count, then `quantities`, of which there must be one.
  // `arm` is as for ForEachFrame.
  ProfileBuilder(std::span<const Quantity> quantities, bool arm);

  // These return a location's ID. All processes that map the same part of a module share the
  // addresses of the first. `region` may be null.
  uint64_t Locate(const Region* region, uint64_t address);
  // A frame that needs no symbolizing, in a mapping that is called `owner`.
  uint64_t LocateNamed(absl::string_view owner, absl::string_view function, uint64_t address);
  // An anonymous location that nothing else shares, so that Name may be called on it.
  uint64_t LocateUnnamed(uint64_t address);
  void Name(uint64_t location, absl::string_view owner, absl::string_view function);

  // Counts a sample, whose `process` may be null, and adds `amount` to one of the quantities.
  // `locate` is given each frame and, in user space, its region. A chain ends at a caller that is
  // not in code: the frame pointer held something else.
  void Add(const Sample& sample, const Process* process, size_t quantity, uint64_t amount,
           absl::FunctionRef<uint64_t(const Frame&, const Region*)> locate);

  void Comment(absl::string_view text) { profile_.add_comment(Intern(text)); }
  uint64_t sample_count() const { return sample_count_; }

  // The caller sets the time, the duration and the period.
  pprof::Profile Finish() &&;
  // For a profile that will only be serialized, to the same effect. Its samples are encoded
  // already, as unknown fields, in a fifth of the memory.
  pprof::Profile FinishEncoded() &&;

 private:
  int64_t Intern(absl::string_view text);
  // Returns the mapping with this key, and whether it is new.
  std::pair<pprof::Mapping*, bool> FindMapping(absl::string_view path, absl::string_view id,
                                               uint64_t offset, uint64_t size);
  // A mapping with no file, which grows to hold `address`.
  uint64_t LooseMapping(absl::string_view owner, uint64_t address, bool has_functions);
  uint64_t FindFunction(absl::string_view name);
  uint64_t FindLocation(uint64_t mapping, uint64_t address, uint64_t function);
  uint64_t NewLocation(uint64_t mapping, uint64_t address);
  void WriteSamples(absl::FunctionRef<void(pprof::Sample&)> write);
  void PutProgramFirst();

  pprof::Profile profile_;
  bool arm_;
  absl::flat_hash_map<std::string, int64_t> strings_;
  absl::flat_hash_map<std::tuple<int64_t, int64_t, uint64_t, uint64_t>, int> mappings_;
  absl::flat_hash_map<int64_t, uint64_t> functions_;
  absl::flat_hash_map<std::tuple<uint64_t, uint64_t, uint64_t>, uint64_t> locations_;
  // From a sample's labels and locations to where its values start. Messages would take several
  // times the memory.
  absl::flat_hash_map<std::vector<uint32_t>, size_t> stacks_;
  std::vector<uint64_t> values_;
  std::vector<uint32_t> key_;
  uint64_t sample_count_ = 0;
};

}  // namespace telesym::perf
