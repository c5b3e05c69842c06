// Prints what was found for each address, for people or as JSON lines.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "client/cpp/answers.h"

namespace telesym::cli {

// Where a live process's address lies. What is not known is empty.
struct Origin {
  absl::string_view module_id;
  absl::string_view path;
  uint64_t file_offset = 0;
};

struct Finding {
  uint64_t address = 0;
  std::optional<Origin> origin;
  std::string status;
  // The library that holds the address, if it is in an APK.
  const v1::MemberResult* member = nullptr;
  // Why the address was not looked up. If it was, there is an `answer`.
  absl::string_view message;
  std::optional<client::Answer> answer;
  v1::LayoutSource layout_source = v1::LAYOUT_SOURCE_UNSPECIFIED;
};

// The finding for `address`, which is at `index` in its module.
Finding Find(uint64_t address, const client::ModuleAnswers& module, size_t index);

class AnswerPrinter {
 public:
  explicit AnswerPrinter(bool json) : json_(json) {}

  // Buffers the finding. Each distinct message also goes to standard error, once.
  void Add(const Finding& finding);
  absl::Status Flush();

 private:
  void AddText(const Finding& finding);

  const bool json_;
  std::string text_;
  std::string heading_;
  absl::flat_hash_set<std::string> messages_;
};

}  // namespace telesym::cli
