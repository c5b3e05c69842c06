// The units of .debug_info, and what their attribute values mean.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "core/base/address.h"
#include "core/dwarf/abbreviations.h"
#include "core/dwarf/sections.h"
#include "core/dwarf/unit_walker.h"

namespace telesym::dwarf {

class DebugInfo;
class Unit;

// An entry of some unit, by its offset in .debug_info. `unit` is null if it cannot be found.
struct DieRef {
  Unit* unit = nullptr;
  uint64_t offset = 0;
};

// Whether a linker wrote `address` in place of that of code it discarded.
inline bool IsTombstone(uint64_t address, Encoding encoding) {
  const uint64_t max = encoding.address_size == 8 ? ~uint64_t{0} : 0xffffffff;
  return address <= 1 || address >= max - 1;
}

class Unit {
 public:
  // Reads the unit's abbreviations and its root entry. A split unit has addresses and lines only
  // if it is given its skeleton. Both `file` and `skeleton` must outlive it.
  static absl::StatusOr<std::unique_ptr<Unit>> Open(DebugInfo& file, const UnitHeader& header,
                                                    const Unit* skeleton = nullptr);

  const UnitHeader& header() const { return header_; }
  const Sections& sections() const { return sections_; }
  const Abbreviations& abbreviations() const { return *abbreviations_; }
  const Die& root() const { return root_; }
  // The unit that the linker saw, which has the ranges and the lines: its skeleton, or itself.
  const Unit& linked() const { return *linked_; }

  bool IsSkeleton() const { return !sections_.is_split && root_[kDwoName]; }
  // What ties a skeleton to its split unit.
  uint64_t DwoId() const { return root_[kDwoId] ? root_[kDwoId].number : header_.id; }
  bool HasCode() const { return root_[kRanges] || root_[kHighPc]; }
  bool HasChildren() const;

  // A reader of .debug_info that ends where the unit does.
  ByteReader ReaderAt(uint64_t offset) const {
    return sections_.ReaderAt(sections_.info.first(header_.end), offset);
  }
  // The entry at `offset`. It has no role unless there is a sound one.
  Die DieAt(uint64_t offset) const;

  // Nothing if the value is absent or leads nowhere.
  std::optional<absl::string_view> String(Value value) const;
  DieRef Reference(Value value);
  // Appends the entry's ranges, less those that are empty or discarded. False if they are damaged.
  bool AppendRanges(const Die& die, std::vector<AddressRange>& out) const;

 private:
  Unit(DebugInfo& file, const UnitHeader& header,
       std::shared_ptr<const Abbreviations> abbreviations);

  void SetSplitBases();
  std::optional<uint64_t> TableEntry(Bytes section, Attribute base, uint64_t index, int size) const;
  std::optional<uint64_t> Address(Value value) const;
  void AppendRange(uint64_t start, uint64_t end, std::vector<AddressRange>& out) const;
  bool AppendOldRangeList(uint64_t offset, std::vector<AddressRange>& out) const;
  bool AppendRangeList(uint64_t offset, std::vector<AddressRange>& out) const;

  DebugInfo& file_;
  const Sections& sections_;
  UnitHeader header_;
  std::shared_ptr<const Abbreviations> abbreviations_;
  Die root_;
  const Unit* linked_ = this;
  uint64_t base_address_ = 0;
};

// The DWARF of one file. Thread-safe, as its units are.
class DebugInfo {
 public:
  // The sections and the dwz file's DWARF must outlive the object.
  explicit DebugInfo(const Sections& sections, DebugInfo* dwz = nullptr)
      : sections_(sections), dwz_(dwz) {}

  const Sections& sections() const { return sections_; }
  DebugInfo* dwz() const { return dwz_; }
  const std::vector<UnitHeader>& headers() {
    FindUnits();
    return headers_;
  }
  // Not OK if damage hides the units after those in headers().
  const absl::Status& status() {
    FindUnits();
    return status_;
  }

  // The unit that holds `offset`, or null. Such units stay open, as others refer to them.
  Unit* UnitHolding(uint64_t offset);
  absl::StatusOr<std::shared_ptr<const Abbreviations>> AbbreviationsOf(const UnitHeader& header);

 private:
  // It touches all of .debug_info, so it waits until it is needed. Returns units_mutex_, held.
  std::unique_lock<std::mutex> FindUnits();

  Sections sections_;
  DebugInfo* dwz_;

  std::mutex units_mutex_;
  bool found_units_ = false;
  std::vector<UnitHeader> headers_;
  absl::Status status_;
  absl::flat_hash_map<uint64_t, std::unique_ptr<Unit>> open_units_;

  std::mutex tables_mutex_;
  absl::flat_hash_map<std::tuple<uint64_t, uint8_t, uint8_t, uint8_t>,
                      std::shared_ptr<const Abbreviations>>
      recent_tables_;
  size_t recent_abbreviations_ = 0;
};

}  // namespace telesym::dwarf
