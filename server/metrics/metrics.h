// The daemon's Prometheus metrics, which docs/http.md lists.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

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

void AddCallsInFlight(int change);
void CountCall(absl::string_view method, absl::StatusCode code, double seconds);
void CountHttpRequest(absl::string_view route, int status);
void CountModule(absl::string_view status, uint64_t addresses);

void CountCacheLookup(bool hit);
void CountCacheEviction();
void SetCacheBytes(uint64_t charged, uint64_t capacity);

void AddConversionsWaiting(int change);
void CountConversion(absl::string_view job, absl::StatusCode code, double seconds);

void CountStoreOperation(absl::string_view operation, bool failed, double seconds);

// In Prometheus's text format.
std::string Text();

}  // namespace telesym::metrics
