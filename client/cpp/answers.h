// The results of a lookup, as views that allocate and copy nothing. symbolizer.proto says what
// each value means.
#pragma once

#include <algorithm>
#include <cstdint>
#include <ranges>
#include <utility>
#include <vector>

#include "client/cpp/columns.h"

namespace telesym::client {

// A function and a position in its source. Like its strings, which need not be UTF-8, it is valid
// for as long as the ModuleAnswers that it came from.
class Frame {
 public:
  Frame(const Part& part, int index) : part_(&part), index_(index) {}

  // Not sent with `linkage_names_only`.
  absl::string_view function() const { return record().name; }
  absl::string_view linkage_name() const { return record().linkage_name; }
  absl::string_view file() const { return part_->tables->string(part_->files[index_]); }
  uint32_t line() const { return part_->lines[index_]; }
  uint32_t column() const { return part_->columns[index_]; }
  uint32_t declaration_line() const { return record().declaration_line; }
  bool nearest() const { return (record().marks & v1::FUNCTION_MARK_NEAREST) != 0; }
  bool folded() const { return (record().marks & v1::FUNCTION_MARK_FOLDED) != 0; }

 private:
  friend class Answer;

  const Tables::Function& record() const {
    return part_->tables->function(part_->functions[index_]);
  }

  const Part* part_;
  int index_;
};

// The answer for one address, valid for as long as the ModuleAnswers that it came from.
class Answer {
 public:
  Answer(const Part& part, int index) : part_(&part), index_(index) {}

  v1::AddressStatus status() const {
    return static_cast<v1::AddressStatus>(part_->statuses[index_]);
  }

  // A random-access range of Frame, innermost first. It is empty unless the status is OK.
  auto frames() const {
    return std::views::iota(frames_start(), frames_end()) |
           std::views::transform([part = part_](int frame) { return Frame(*part, frame); });
  }

  // Of the outermost frame's function; 0 unless the status is OK.
  uint64_t function_start() const { return ok() ? outermost().start : 0; }
  uint32_t function_size() const { return ok() ? outermost().size : 0; }
  uint32_t function_offset() const { return ok() ? part_->function_offsets[index_] : 0; }

  // The library of an APK that holds the address, else null. MEMBER_FAILED always has one.
  const v1::MemberResult* member() const {
    if (part_->members.empty() || part_->members[index_] == 0) return nullptr;
    return &part_->result.members(part_->members[index_] - 1);
  }

 private:
  bool ok() const { return status() == v1::ADDRESS_STATUS_OK; }
  int frames_start() const { return index_ == 0 ? 0 : part_->frame_ends[index_ - 1]; }
  int frames_end() const { return part_->frame_ends[index_]; }
  const Tables::Function& outermost() const { return Frame(*part_, frames_end() - 1).record(); }

  const Part* part_;
  int index_;
};

// The answers for one module. It keeps alive all that they refer to, and moving it leaves the
// views valid.
class ModuleAnswers {
 public:
  // `parts` cover the module's addresses in order, or are one part whose status is not OK.
  explicit ModuleAnswers(std::vector<Part> parts) : parts_(std::move(parts)) {}

  // Its `members` are those of all the addresses.
  const v1::ModuleResult& result() const { return parts_.front().result; }
  bool ok() const { return result().status() == v1::MODULE_STATUS_OK; }

  // The number of the module's addresses; 0 unless ok().
  size_t size() const { return ok() ? parts_.back().first + parts_.back().statuses.size() : 0; }

  // The answer for the module's address at `index`, which must be below size().
  Answer operator[](size_t index) const {
    const Part& part = *(std::ranges::upper_bound(parts_, index, {}, &Part::first) - 1);
    return {part, static_cast<int>(index - part.first)};
  }

 private:
  std::vector<Part> parts_;
};

}  // namespace telesym::client
