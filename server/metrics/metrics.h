// The daemon's Prometheus metrics, which docs/http.md lists.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace prometheus {
class Counter;
class Histogram;
}  // namespace prometheus

// Thread-safe. Anyone may read the metrics and each label's value lasts for ever, so a value must
// come from a fixed set, and never from a caller.
namespace telesym::metrics {

class Stopwatch {
 public:
  double Seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

// Counts one method's calls. It finds its series once, and not for each call.
class CallMeter {
 public:
  explicit CallMeter(std::string method);

  void Count(absl::StatusCode code, double seconds) const;

 private:
  std::string method_;
  prometheus::Counter* succeeded_;
  prometheus::Histogram* seconds_;
};

void AddCallsInFlight(int change);
void CountHttpRequest(absl::string_view route, int status);
void CountModule(absl::string_view status, uint64_t addresses);

// `limit` is its flag's name. A count of 0 starts the series, so that a rate sees the first
// refusal.
void CountRefusal(absl::string_view limit, int count = 1);
void SetLimitUse(absl::string_view limit, uint64_t used, uint64_t capacity);

void CountCacheLookup(bool hit);
void CountCacheEviction();
void SetCacheBytes(uint64_t charged, uint64_t capacity);

void AddConversionsWaiting(int change);
void CountConversion(absl::string_view kind, absl::StatusCode code, double seconds);

void CountCollection(bool finished);
void CountStoreOperation(absl::string_view operation, bool failed, double seconds);

// In Prometheus's text format.
std::string Text();

}  // namespace telesym::metrics
