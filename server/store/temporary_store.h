// For tests: an empty store that is removed afterwards.
#pragma once

#include <cstdlib>
#include <filesystem>

#include "gtest/gtest.h"
#include "server/store/directory_store.h"

namespace telesym {

class TemporaryStore {
 public:
  TemporaryStore() {
    std::string pattern = testing::TempDir() + "/store-XXXXXX";
    root_ = mkdtemp(pattern.data());
    store_ = OpenDirectoryStore(root_).value();
  }
  ~TemporaryStore() { std::filesystem::remove_all(root_); }

  const std::filesystem::path& root() const { return root_; }
  ObjectStore& operator*() const { return *store_; }
  ObjectStore* operator->() const { return store_.get(); }

 private:
  std::filesystem::path root_;
  std::unique_ptr<ObjectStore> store_;
};

}  // namespace telesym
