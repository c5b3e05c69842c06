// Shares the daemon's capacity among tenants, and refuses what does not fit.
#pragma once

#include <array>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "server/access/fair_queue.h"
#include "server/access/limits.h"

namespace telesym {

class Admission;

enum class Resource : uint8_t { kCalls, kUploads, kStreams, kLoads, kMemory };
inline constexpr size_t kResourceCount = 5;

// Every refusal here is UNAVAILABLE, and its message starts with "the server is busy". This tells
// whether the cause is the tenant's own rate or share, and not the daemon's whole capacity.
bool IsTenantsExcess(const absl::Status& refusal);

// What one tenant is using. Thread-safe.
class Account {
 public:
  // While it lasts, the thread works for `account`, which may be null. The loads and conversions
  // that the thread starts, in whatever library, are that account's.
  class Scope {
   public:
    explicit Scope(Account* account);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    Account* const outer_;
  };

  // Null for the daemon's own work.
  static Account* Current();

  Account(Admission& all, uint64_t rate) : all_(all), rate_(rate) {}

  // Counts a request against the rate and gives zero, or else gives the time until it could.
  std::chrono::nanoseconds TryRequest();

 private:
  friend class Admission;
  friend class Hold;
  friend class WorkerTurn;

  Admission& all_;
  const uint64_t rate_;
  // When the requests so far would have come, had they kept to the rate.
  std::chrono::steady_clock::time_point paid_until_;
  std::array<uint64_t, kResourceCount> held_ = {};
};

// An amount of one resource, which is given back on destruction.
class Hold {
 public:
  Hold(Account& account, Resource resource) : account_(&account), resource_(resource) {}
  Hold(Hold&& other) noexcept
      : account_(other.account_),
        resource_(other.resource_),
        amount_(std::exchange(other.amount_, 0)) {}
  Hold& operator=(Hold&& other) noexcept {
    std::swap(account_, other.account_);
    std::swap(resource_, other.resource_);
    std::swap(amount_, other.amount_);
    return *this;
  }
  ~Hold() { Resize(0).IgnoreError(); }

  // Shrinking never fails, and a refusal changes nothing.
  absl::Status Resize(uint64_t amount);
  Account& account() const { return *account_; }

 private:
  Account* account_;
  Resource resource_;
  uint64_t amount_ = 0;
};

// A place among the queued loads for the current account. It is null for the daemon's own work.
absl::StatusOr<std::shared_ptr<Hold>> QueueLoad();

// A call's place in the daemon, from its headers to the last byte of its reply.
class Permit {
 public:
  explicit Permit(Hold slot)
      : slot_(std::move(slot)), memory_(slot_.account(), Resource::kMemory) {}

  // Says that the call now has a message of this size in memory, in place of the last.
  absl::Status HoldMessage(uint64_t size);
  Account& account() const { return slot_.account(); }

 private:
  Hold slot_;
  Hold memory_;
};

// The current account's place in the line for a worker. One thread at a time is at its head, and
// only that one may take a worker, so tenants take turns.
class WorkerTurn {
 public:
  WorkerTurn();
  WorkerTurn(const WorkerTurn&) = delete;
  WorkerTurn& operator=(const WorkerTurn&) = delete;
  ~WorkerTurn();

  // Whether it is at the head within `time`. The daemon's own work always is.
  bool Await(std::chrono::milliseconds time);

 private:
  Account* const account_ = Account::Current();
  std::condition_variable called_;
};

// Thread-safe. It must outlive all work that is done for its accounts.
class Admission {
 public:
  explicit Admission(Limits limits);

  // While there are several tenants, each may take three quarters of what the others leave.
  void SetShared(bool shared);
  // Takes one of `slots`, and counts a request against the tenant's rate.
  absl::StatusOr<Permit> Admit(const std::string& tenant, Resource slots);
  // Brings the metrics of use up to date.
  void Publish();

  const Limits& limits() const { return limits_; }

 private:
  friend class Account;
  friend class Hold;
  friend class WorkerTurn;

  Account& AccountOf(const std::string& tenant);

  const Limits limits_;
  std::mutex mutex_;  // Also guards the accounts.
  bool shared_ = false;
  std::array<uint64_t, kResourceCount> used_ = {};
  std::map<std::string, Account> accounts_;
  WorkerTurn* head_of_line_ = nullptr;
  FairQueue<WorkerTurn*> line_;
};

}  // namespace telesym
