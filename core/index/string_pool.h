// Lays strings end to end, each distinct one once.
#pragma once

#include <xxhash.h>

#include <cstdint>
#include <string>

#include "absl/container/flat_hash_set.h"
#include "core/index/format.h"

namespace telesym {

class StringPool {
 public:
  StringPool() : entries_(0, Hash(), Equal{&data_}) {}
  StringPool(const StringPool&) = delete;
  StringPool& operator=(const StringPool&) = delete;

  // Equal strings get equal offsets, and no others do. Offsets wrap once data() passes 4 GiB,
  // which the index writer refuses.
  index_format::StringRef Add(absl::string_view text) {
    if (data_.empty()) data_.push_back('\0');  // Offset 0 is the empty string's alone.
    if (text.empty()) return {};
    const Query query = {text, XXH3_64bits(text.data(), text.size())};
    const auto entry = entries_.lazy_emplace(query, [&](const auto& construct) {
      const index_format::StringRef ref = {static_cast<uint32_t>(data_.size()),
                                           static_cast<uint32_t>(text.size())};
      data_.append(text.data(), text.size());
      construct(Entry{ref, query.hash});
    });
    return entry->ref;
  }

  // Valid until the next Add.
  absl::string_view Get(index_format::StringRef ref) const {
    return {data_.data() + ref.offset, ref.size};
  }
  const std::string& data() const { return data_; }

 private:
  // The hash is kept so that growing the table does not read every string again.
  struct Entry {
    index_format::StringRef ref;
    uint64_t hash;
  };
  struct Query {
    absl::string_view text;
    uint64_t hash;
  };
  struct Hash {
    using is_transparent = void;
    size_t operator()(const auto& key) const { return key.hash; }
  };
  struct Equal {
    using is_transparent = void;
    bool operator()(const Entry& a, const Entry& b) const { return a.ref.offset == b.ref.offset; }
    bool operator()(const Entry& a, const Query& b) const {
      return a.hash == b.hash &&
             absl::string_view(data->data() + a.ref.offset, a.ref.size) == b.text;
    }
    const std::string* data;
  };

  std::string data_;
  absl::flat_hash_set<Entry, Hash, Equal> entries_;
};

}  // namespace telesym
