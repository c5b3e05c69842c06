// Writes answers as packed columns, sending each string and function once.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/rpc/module_lookup.h"
#include "server/rpc/renumbering.h"

namespace telesym {

// Serves one reader, whose tables it tracks. After a failure it is of no further use.
class ColumnWriter {
 public:
  absl::Status Write(std::span<const ModuleLookup> modules, const v1::SymbolizeOptions& options,
                     v1::Columns& out);

 private:
  // What the reader has been sent of one build, by the numbers that its tables give them.
  struct Sent {
    // An idle stream must not keep an evicted build open.
    std::weak_ptr<const OpenBuild> build;
    Renumbering files;
    Renumbering functions;
    // An index holds each string once, so its address identifies it.
    absl::flat_hash_map<const char*, uint32_t> strings;
  };
  class Reply;

  bool with_names_ = false;
  absl::flat_hash_map<const OpenBuild*, Sent> sent_;
  uint32_t string_count_ = 0;
  std::vector<uint64_t> function_starts_;
  uint64_t table_size_ = 0;  // Roughly, in the reader's memory and ours.
};

}  // namespace telesym
