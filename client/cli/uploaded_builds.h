// The builds that one `telesym upload` has touched: its closing table, and its verdict on them.
#pragma once

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "client/cpp/client.h"

namespace telesym::cli {

enum class Requirement { kNames, kLines, kInlined };

// From "names", "lines" or "inlined".
absl::StatusOr<Requirement> ParseRequirement(absl::string_view text);

class UploadedBuilds {
 public:
  void Add(const v1::UploadResponse& response);
  bool Contains(const std::string& id) const { return positions_.contains(id); }

  // Forgets the index of each build that lacked something which a later file may have brought.
  void ForgetOutdated();
  // Asks about each build whose index is forgotten. After a failure, some remain unknown.
  absl::Status Refresh(const client::Client& client, bool wait);

  // Prints the table, and each build's warnings.
  absl::Status Print() const;

  // These name each build at fault on standard error, and then fail with their number.
  absl::Status CheckIndexed() const;
  absl::Status Check(Requirement requirement) const;

 private:
  struct Entry {
    v1::Build build;
    // The number of the response that described it last.
    size_t response = 0;
  };

  // In order of first mention, which puts an APK's libraries below it.
  std::vector<Entry> entries_;
  absl::flat_hash_map<std::string, size_t> positions_;
  size_t responses_ = 0;
};

}  // namespace telesym::cli
