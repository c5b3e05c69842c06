// Unpacks and checks a reply's columns once, so that they can then be read without checks.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "telesym/v1/symbolizer.pb.h"

namespace telesym::client {

// The strings and functions that replies have sent. Strings stay where they are as it grows.
class Tables {
 public:
  struct Function {
    absl::string_view name;
    absl::string_view linkage_name;
    uint64_t start;
    uint32_t size;
    uint32_t declaration_line;
    uint32_t marks;
  };

  Tables() = default;
  Tables(const Tables&) = delete;
  Tables& operator=(const Tables&) = delete;

  // Takes the strings and functions out of `columns`. After a failure, append no more.
  absl::Status Append(v1::Columns& columns);

  absl::string_view string(uint32_t number) const { return strings_[number]; }
  const Function& function(uint32_t number) const { return functions_[number]; }

  size_t string_count() const { return strings_.size(); }
  size_t function_count() const { return functions_.size(); }
  size_t memory_size() const;

 private:
  absl::Status AppendStrings(v1::StringColumns& strings);
  absl::Status AppendFunctions(const v1::FunctionColumns& functions);

  std::deque<std::string> text_;
  size_t text_size_ = 0;
  std::vector<absl::string_view> strings_;
  std::vector<Function> functions_;
};

// The checked answers for a module's addresses from `first` on, as one request brought them.
struct Part {
  // Fails unless `module` answers `address_count` addresses with numbers that the tables have.
  static absl::StatusOr<Part> Of(v1::ModuleColumns module, size_t address_count,
                                 std::shared_ptr<const Tables> tables);

  size_t first = 0;
  v1::ModuleResult result;
  std::shared_ptr<const Tables> tables;
  // For each address. Its frames start where those of the address before end.
  std::vector<uint32_t> statuses, function_offsets, frame_ends, members;
  // For each frame.
  std::vector<uint32_t> functions, files, lines, columns;
};

// The error for a reply that breaks the API's rules.
absl::Status MalformedReply(absl::string_view cause);

}  // namespace telesym::client
