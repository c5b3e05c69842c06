// Bearer tokens, kept as a file of their hashes. docs/access.md gives its format.
#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "server/access/caller.h"

namespace telesym {

// Thread-safe. No message holds a token.
class Tokens {
 public:
  static absl::StatusOr<std::unique_ptr<Tokens>> Load(std::string path);

  // Reads the file again. After a failure the earlier tokens stand.
  absl::Status Reload();
  // Takes an Authorization header's value. Fails with UNAUTHENTICATED.
  absl::StatusOr<Caller> Authenticate(absl::string_view authorization) const;
  size_t size() const;
  bool HasTenant(absl::string_view tenant) const;
  bool HasSeveralTenants() const;

 private:
  explicit Tokens(std::string path) : path_(std::move(path)) {}

  const std::string path_;
  mutable std::mutex mutex_;
  absl::flat_hash_map<std::string, Caller> by_hash_;
};

// Makes a token, adds its hash to the file at `path`, and returns it. The file need not exist.
absl::StatusOr<std::string> AddToken(const std::string& path, const Caller& caller);

}  // namespace telesym
