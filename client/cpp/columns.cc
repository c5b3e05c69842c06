#include "client/cpp/columns.h"

#include <algorithm>
#include <initializer_list>
#include <utility>

#include "core/base/status_macros.h"
#include "proto/column.h"

namespace telesym::client {
namespace {

using Numbers = std::vector<uint32_t>;

absl::Status BadWidth() { return MalformedReply("a column has the wrong width"); }

absl::Status UnpackAll(std::initializer_list<std::pair<const v1::Column&, Numbers&>> columns) {
  for (const auto& [packed, numbers] : columns) {
    if (!Unpack(packed, numbers)) return BadWidth();
  }
  return absl::OkStatus();
}

bool AllBelow(const Numbers& numbers, size_t limit) {
  return numbers.empty() || std::ranges::max(numbers) < limit;
}

template <typename... Columns>
bool AllOfSize(size_t size, const Columns&... columns) {
  return ((columns.size() == size) && ...);
}

// Grows as push_back does, but at most once.
template <typename T>
void MakeRoom(std::vector<T>& table, size_t more) {
  const size_t needed = table.size() + more;
  if (needed > table.capacity()) table.reserve(std::max(needed, 2 * table.capacity()));
}

absl::Status CheckMembers(const Part& part) {
  const size_t count = part.result.members_size();
  const bool numbered = count > 0 || !part.members.empty();
  if (numbered && part.members.size() != part.statuses.size()) {
    return MalformedReply("it does not have one member for each address");
  }
  if (!AllBelow(part.members, count + 1)) return MalformedReply("a member was never sent");
  for (size_t i = 0; i < part.statuses.size(); ++i) {
    if (part.statuses[i] == v1::ADDRESS_STATUS_MEMBER_FAILED &&
        (!numbered || part.members[i] == 0)) {
      return MalformedReply("a failed member is not named");
    }
  }
  return absl::OkStatus();
}

// Turns `frame_ends` from counts into ends.
absl::Status SumAndCheckFrames(Part& part) {
  uint64_t end = 0;
  for (size_t i = 0; i < part.statuses.size(); ++i) {
    if ((part.frame_ends[i] > 0) != (part.statuses[i] == v1::ADDRESS_STATUS_OK)) {
      return MalformedReply("an address's frames do not fit its status");
    }
    part.frame_ends[i] = end += part.frame_ends[i];
  }
  if (!AllOfSize(end, part.functions, part.files, part.lines, part.columns)) {
    return MalformedReply("the frame columns differ in length");
  }
  if (!AllBelow(part.functions, part.tables->function_count()) ||
      !AllBelow(part.files, part.tables->string_count())) {
    return MalformedReply("a frame's function or file was never sent");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status MalformedReply(absl::string_view cause) {
  return absl::DataLossError(absl::StrCat("the daemon's reply is malformed: ", cause));
}

absl::Status Tables::Append(v1::Columns& columns) {
  if (columns.has_strings()) RETURN_IF_ERROR(AppendStrings(*columns.mutable_strings()));
  return AppendFunctions(columns.functions());
}

absl::Status Tables::AppendStrings(v1::StringColumns& strings) {
  Numbers sizes;
  if (!Unpack(strings.sizes(), sizes)) return BadWidth();
  absl::string_view rest = text_.emplace_back(std::move(*strings.mutable_data()));
  text_size_ += sizeof(std::string) + rest.size();
  MakeRoom(strings_, sizes.size());
  for (const uint32_t size : sizes) {
    if (size > rest.size()) return MalformedReply("a string ends out of place");
    strings_.push_back(rest.substr(0, size));
    rest.remove_prefix(size);
  }
  return rest.empty() ? absl::OkStatus() : MalformedReply("a string ends out of place");
}

absl::Status Tables::AppendFunctions(const v1::FunctionColumns& functions) {
  Numbers names, linkage_names, sizes, lines, marks;
  RETURN_IF_ERROR(UnpackAll({{functions.names(), names},
                             {functions.linkage_names(), linkage_names},
                             {functions.sizes(), sizes},
                             {functions.declaration_lines(), lines},
                             {functions.marks(), marks}}));
  std::vector<uint64_t> starts;
  if (!Unpack(functions.starts(), starts)) return BadWidth();
  if (!AllOfSize(names.size(), linkage_names, starts, sizes, lines, marks)) {
    return MalformedReply("the function columns differ in length");
  }
  if (!AllBelow(names, strings_.size()) || !AllBelow(linkage_names, strings_.size())) {
    return MalformedReply("a function's name was never sent");
  }
  MakeRoom(functions_, names.size());
  for (size_t i = 0; i < names.size(); ++i) {
    functions_.push_back(
        {strings_[names[i]], strings_[linkage_names[i]], starts[i], sizes[i], lines[i], marks[i]});
  }
  return absl::OkStatus();
}

size_t Tables::memory_size() const {
  return text_size_ + strings_.size() * sizeof(absl::string_view) +
         functions_.size() * sizeof(Function);
}

absl::StatusOr<Part> Part::Of(v1::ModuleColumns module, size_t address_count,
                              std::shared_ptr<const Tables> tables) {
  Part part;
  part.result = std::move(*module.mutable_result());
  part.tables = std::move(tables);
  if (part.result.status() != v1::MODULE_STATUS_OK) return part;
  RETURN_IF_ERROR(UnpackAll({{module.statuses(), part.statuses},
                             {module.function_offsets(), part.function_offsets},
                             {module.frame_counts(), part.frame_ends},
                             {module.members(), part.members},
                             {module.frame_functions(), part.functions},
                             {module.frame_files(), part.files},
                             {module.frame_lines(), part.lines},
                             {module.frame_columns(), part.columns}}));
  if (!AllOfSize(address_count, part.statuses, part.function_offsets, part.frame_ends)) {
    return MalformedReply("it does not have one answer for each address");
  }
  RETURN_IF_ERROR(SumAndCheckFrames(part));
  RETURN_IF_ERROR(CheckMembers(part));
  return part;
}

}  // namespace telesym::client
