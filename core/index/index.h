// Reads an index in place: virtual addresses in, inline chains out.
//
//   index.Lookup(addresses, locations);
//   for (const Location& location : locations) {
//     index.ForEachFrame(location, [&](uint32_t function, SourcePosition position) {
//       Print(index.LinkageName(function), index.FilePath(position.file()), position.line());
//     });
//   }
#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/base/file.h"
#include "core/base/mapped_memory.h"
#include "core/index/format.h"

namespace telesym {

// Where an address landed. Its scope is kNoScope or kOutOfRange when it has no frames.
using Location = index_format::Row;

// Immutable and thread-safe. The file is untrusted: the checksum catches damage, and every number
// read from it is checked before use, so even a forged file cannot cause a stray read.
class Index {
 public:
  // Fails with DATA_LOSS if the file is not a whole index of this version.
  static absl::StatusOr<Index> Open(const File& file);

  // Finds each address, overlapping their cache misses. The spans have one size.
  void Lookup(std::span<const VirtualAddress> addresses, std::span<Location> locations) const;

  // Calls visit(range, location) for each row, by address, until it returns false. The ranges are
  // never empty and never overlap.
  void ForEachRow(absl::FunctionRef<bool(AddressRange, Location)> visit) const;

  bool HasFrames(Location location) const { return location.scope < scopes_.size(); }

  // Calls visit(function, position) for each frame, innermost first.
  template <typename Visit>
  void ForEachFrame(Location location, Visit&& visit) const {
    for (int depth = 0; HasFrames(location) && depth < kMaxInlineDepth; ++depth) {
      const index_format::Scope& scope = scopes_[location.scope];
      visit(scope.function, location.position);
      location = {scope.caller, scope.call};
    }
  }

  index_format::Scope ScopeAt(uint32_t scope) const { return At(scopes_, scope); }
  index_format::Function FunctionAt(uint32_t function) const { return At(functions_, function); }
  absl::string_view LinkageName(uint32_t function) const {
    return Resolve(strings_, At(functions_, function).linkage_name);
  }
  // Empty where it would only repeat the linkage name.
  absl::string_view DisplayName(uint32_t function) const {
    return Resolve(display_strings_, At(display_names_, function));
  }
  absl::string_view FilePath(uint32_t file) const { return Resolve(strings_, At(files_, file)); }
  // Asks for the memory that FunctionAt and, if `display_name`, DisplayName will read.
  void PrefetchFunction(uint32_t function, bool display_name) const {
    if (function < functions_.size()) __builtin_prefetch(&functions_[function]);
    if (display_name && function < display_names_.size()) {
      __builtin_prefetch(&display_names_[function]);
    }
  }

  size_t function_count() const { return functions_.size(); }
  size_t file_count() const { return files_.size(); }
  const index_format::Properties& properties() const { return header_.properties; }
  std::span<const Segment> segments() const { return segments_; }
  std::vector<std::string> Warnings() const;
  // Empty if there is none. The bytes are untrusted, and aligned as a section is.
  Bytes Attached(Attachment kind) const;
  uint64_t size() const { return memory_.bytes().size(); }

 private:
  struct Probe;

  Index(MappedMemory memory, const index_format::Header& header);

  template <typename T>
  static T At(std::span<const T> table, size_t number) {
    return number < table.size() ? table[number] : T{};
  }
  static absl::string_view Resolve(std::span<const char> strings, index_format::StringRef ref) {
    if (uint64_t{ref.offset} + ref.size > strings.size()) return {};
    return {strings.data() + ref.offset, ref.size};
  }
  template <typename T>
  std::span<const T> Table(index_format::Section section) const;

  Probe FindPage(VirtualAddress address) const;
  uint32_t FindRow(const Probe& probe) const;

  MappedMemory memory_;
  index_format::Header header_;
  std::span<const index_format::Region> regions_;
  std::span<const uint32_t> pages_;
  std::span<const uint16_t> row_starts_;
  std::span<const index_format::Row> rows_;
  std::span<const index_format::Scope> scopes_;
  std::span<const index_format::Function> functions_;
  std::span<const index_format::StringRef> files_;
  std::span<const char> strings_;
  std::span<const index_format::StringRef> display_names_;
  std::span<const char> display_strings_;
  std::span<const Segment> segments_;
};

}  // namespace telesym
