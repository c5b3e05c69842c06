// Lays merged tables out as an index file.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "core/base/file.h"
#include "core/index/format.h"
#include "core/index/string_pool.h"

namespace telesym {

// An index before it is paged and demangled.
struct IndexTables {
  // Adds the row that starts at `address`, which is at or past the last row's start.
  void Append(uint64_t address, index_format::Row row) {
    if (!addresses.empty() && addresses.back() == address) {
      addresses.pop_back();
      rows.pop_back();
    }
    if (!rows.empty() && rows.back() == row) return;
    addresses.push_back(address);
    rows.push_back(row);
  }

  index_format::Properties properties;
  std::vector<AddressRange> code;  // In any order; it covers every row that has a scope.
  std::vector<uint64_t> addresses;
  std::vector<index_format::Row> rows;  // One for each address.
  std::vector<index_format::Scope> scopes;
  std::vector<index_format::Function> functions;
  std::vector<index_format::StringRef> qualified_names;  // One for each function.
  std::vector<index_format::StringRef> files;
  std::vector<index_format::StringRef> warnings;
  std::vector<Segment> segments;
  StringPool strings;
  std::array<std::string, kAttachmentCount> attachments;
};

// Writes to the empty file `out`. `qualified_names` is the pool of the table of that name.
absl::Status WriteIndex(const IndexTables& tables, const StringPool& qualified_names,
                        const File& out, int threads = 1);

}  // namespace telesym
