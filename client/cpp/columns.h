// Checks a reply's packed columns once, so that they can then be read without checks.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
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

  // Fails unless `module` answers `address_count` addresses with numbers that the tables have.
  absl::Status Check(const v1::ModuleColumns& module, size_t address_count) const;

  absl::string_view string(uint32_t number) const { return strings_[number]; }
  const Function& function(uint32_t number) const { return functions_[number]; }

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
  size_t first = 0;
  v1::ModuleColumns columns;
  std::shared_ptr<const Tables> tables;
};

// The error for a reply that breaks the API's rules.
absl::Status MalformedReply(absl::string_view cause);

}  // namespace telesym::client
