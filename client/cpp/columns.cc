#include "client/cpp/columns.h"

#include <algorithm>
#include <utility>

#include "core/base/status_macros.h"

namespace telesym::client {
namespace {

using Column = google::protobuf::RepeatedField<uint32_t>;

bool AllBelow(const Column& numbers, size_t limit) {
  return std::ranges::all_of(numbers, [limit](uint32_t number) { return number < limit; });
}

template <typename... Columns>
bool AllOfSize(size_t size, const Columns&... columns) {
  return (std::cmp_equal(columns.size(), size) && ...);
}

// Grows as push_back does, but at most once.
template <typename T>
void MakeRoom(std::vector<T>& table, size_t more) {
  const size_t needed = table.size() + more;
  if (needed > table.capacity()) table.reserve(std::max(needed, 2 * table.capacity()));
}

absl::Status CheckMembers(const v1::ModuleColumns& module) {
  const std::string& statuses = module.statuses();
  const size_t count = module.result().members_size();
  const bool numbered = count > 0 || !module.members().empty();
  if (numbered && !AllOfSize(statuses.size(), module.members())) {
    return MalformedReply("it does not have one member for each address");
  }
  if (!AllBelow(module.members(), count + 1)) return MalformedReply("a member was never sent");
  for (size_t i = 0; (i = statuses.find(v1::ADDRESS_STATUS_MEMBER_FAILED, i)) < statuses.size();
       ++i) {
    if (!numbered || module.members(i) == 0) return MalformedReply("a failed member is not named");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status MalformedReply(absl::string_view cause) {
  return absl::DataLossError(absl::StrCat("the daemon's reply is malformed: ", cause));
}

absl::Status Tables::Append(v1::Columns& columns) {
  RETURN_IF_ERROR(AppendStrings(*columns.mutable_strings()));
  return AppendFunctions(columns.functions());
}

absl::Status Tables::AppendStrings(v1::StringColumns& strings) {
  if (strings.ends().empty()) return absl::OkStatus();
  const std::string& text = text_.emplace_back(std::move(*strings.mutable_data()));
  text_size_ += text.size();
  MakeRoom(strings_, strings.ends_size());
  uint32_t start = 0;
  for (const uint32_t end : strings.ends()) {
    if (end < start || end > text.size()) return MalformedReply("a string ends out of place");
    strings_.emplace_back(text.data() + start, end - start);
    start = end;
  }
  return absl::OkStatus();
}

absl::Status Tables::AppendFunctions(const v1::FunctionColumns& functions) {
  const int count = functions.names_size();
  if (!AllOfSize(count, functions.linkage_names(), functions.starts(), functions.sizes(),
                 functions.declaration_lines(), functions.marks())) {
    return MalformedReply("the function columns differ in length");
  }
  if (!AllBelow(functions.names(), strings_.size()) ||
      !AllBelow(functions.linkage_names(), strings_.size())) {
    return MalformedReply("a function's name was never sent");
  }
  MakeRoom(functions_, count);
  for (int i = 0; i < count; ++i) {
    functions_.push_back({strings_[functions.names(i)], strings_[functions.linkage_names(i)],
                          functions.starts(i), functions.sizes(i), functions.declaration_lines(i),
                          functions.marks(i)});
  }
  return absl::OkStatus();
}

absl::Status Tables::Check(const v1::ModuleColumns& module, size_t address_count) const {
  if (module.result().status() != v1::MODULE_STATUS_OK) return absl::OkStatus();
  if (!AllOfSize(address_count, module.statuses(), module.function_offsets(),
                 module.frame_ends())) {
    return MalformedReply("it does not have one answer for each address");
  }
  uint32_t start = 0;
  const char* status = module.statuses().data();
  for (const uint32_t end : module.frame_ends()) {
    if (end < start || (end > start) != (*status++ == v1::ADDRESS_STATUS_OK)) {
      return MalformedReply("an address's frames do not fit its status");
    }
    start = end;
  }
  if (!AllOfSize(start, module.frame_functions(), module.frame_files(), module.frame_lines(),
                 module.frame_columns())) {
    return MalformedReply("the frame columns differ in length");
  }
  if (!AllBelow(module.frame_functions(), functions_.size()) ||
      !AllBelow(module.frame_files(), strings_.size())) {
    return MalformedReply("a frame's function or file was never sent");
  }
  return CheckMembers(module);
}

size_t Tables::memory_size() const {
  return text_size_ + strings_.size() * sizeof(absl::string_view) +
         functions_.size() * sizeof(Function);
}

}  // namespace telesym::client
