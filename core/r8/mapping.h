// Reads a compiled mapping in place.
#pragma once

#include <array>
#include <cstring>
#include <optional>

#include "absl/status/statusor.h"
#include "core/base/bytes.h"
#include "core/r8/format.h"

namespace telesym::r8 {

// Records at any alignment.
template <typename T>
class Records {
 public:
  Records() = default;
  explicit Records(Bytes bytes) : bytes_(bytes) {}

  size_t size() const { return bytes_.size() / sizeof(T); }
  bool empty() const { return bytes_.empty(); }
  // `index` must be less than size().
  T operator[](size_t index) const {
    T record;
    std::memcpy(&record, bytes_.data() + index * sizeof(T), sizeof(T));
    return record;
  }

 private:
  Bytes bytes_;
};

// A view: the bytes must outlive it, and every string that comes from it. They are untrusted. Each
// reference is checked when it is followed, and a bad one leads to nothing, so opening takes
// constant time. Thread-safe.
class Mapping {
 public:
  // `compiled` comes from CompileMapping.
  static absl::StatusOr<Mapping> Open(Bytes compiled);

  // A mapping with no classes.
  Mapping() = default;

  // These take obfuscated names.
  std::optional<format::Class> FindClass(absl::string_view name) const;
  Records<format::Chain> FindChains(const format::Class& owner, absl::string_view method) const;

  Records<format::Position> PositionsOf(const format::Chain& chain) const;
  Records<format::Rule> RulesOf(const format::Chain& chain) const;
  format::Source SourceAt(uint32_t index) const;
  absl::string_view Text(format::Run run) const;

 private:
  Bytes Follow(format::Table table, format::Run run, uint32_t limit) const;
  template <typename T>
  std::optional<T> FindByName(Records<T> records, absl::string_view name) const;

  std::array<Bytes, format::kTableCount> tables_;
};

}  // namespace telesym::r8
