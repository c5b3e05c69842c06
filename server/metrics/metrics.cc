#include "server/metrics/metrics.h"

#include <mutex>
#include <type_traits>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "core/base/version.h"
#include "prometheus/counter.h"
#include "prometheus/gauge.h"
#include "prometheus/histogram.h"
#include "prometheus/registry.h"
#include "prometheus/text_serializer.h"

namespace telesym::metrics {
namespace {

using prometheus::Counter;
using prometheus::Gauge;
using prometheus::Histogram;

// A metric with up to two labels. It remembers its series, since the library allocates several
// times to find one.
template <typename T>
class Metric {
 public:
  Metric(prometheus::Registry& registry, const char* name, const char* help,
         std::vector<std::string> labels = {})
      : family_(prometheus::detail::Builder<T>().Name(name).Help(help).Register(registry)),
        labels_(std::move(labels)) {
    if (labels_.empty()) only_ = &Add({}, {});
  }

  T* operator->() const { return only_; }

  T& With(absl::string_view first, absl::string_view second = {}) {
    const std::lock_guard lock(mutex_);
    T*& series = series_[first][second];
    if (series == nullptr) series = &Add(first, second);
    return *series;
  }

 private:
  T& Add(absl::string_view first, absl::string_view second) {
    prometheus::Labels labels;
    for (size_t i = 0; i < labels_.size(); ++i) {
      labels.emplace(labels_[i], std::string(i == 0 ? first : second));
    }
    if constexpr (std::is_same_v<T, Histogram>) {
      return family_.Add(labels, Histogram::BucketBoundaries{
                                     .0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1,
                                     .25,   .5,     1,     2.5,  5,     10,   30,  60,   180, 600});
    } else {
      return family_.Add(labels);
    }
  }

  prometheus::Family<T>& family_;
  const std::vector<std::string> labels_;
  T* only_ = nullptr;
  std::mutex mutex_;
  absl::flat_hash_map<std::string, absl::flat_hash_map<std::string, T*>> series_;
};

struct Metrics {
  Metrics() {
    build_info.With(kVersion).Set(1);
    // So that a rate sees the first.
    collections.With("stopped");
  }

  prometheus::Registry all;
  Metric<Gauge> build_info{all, "telesym_build_info", "The daemon's version.", {"version"}};
  Metric<Counter> calls{all, "telesym_calls_total", "Calls of the API.", {"method", "code"}};
  Metric<Histogram> call_seconds{all, "telesym_call_seconds", "The time of calls.", {"method"}};
  Metric<Gauge> in_flight{all, "telesym_calls_in_flight", "Calls under way."};
  Metric<Counter> http{all, "telesym_http_requests_total", "HTTP requests.", {"route", "status"}};
  Metric<Counter> refusals{
      all, "telesym_limit_refusals_total", "Work shed, and clients dropped.", {"limit"}};
  Metric<Gauge> limit_used{all, "telesym_limit_used", "How much of a limit is in use.", {"limit"}};
  Metric<Gauge> limit_capacity{all, "telesym_limit_capacity", "A limit's value.", {"limit"}};
  Metric<Counter> modules{all, "telesym_modules_total", "Modules looked up.", {"status"}};
  Metric<Counter> addresses{all, "telesym_addresses_total", "Addresses of modules looked up."};
  Metric<Counter> hits{all, "telesym_cache_hits_total", "Requests for an open build."};
  Metric<Counter> misses{all, "telesym_cache_misses_total", "Requests for any other build."};
  Metric<Counter> evictions{all, "telesym_cache_evictions_total", "Entries dropped for room."};
  Metric<Gauge> cache_bytes{all, "telesym_cache_bytes", "What the open indexes are charged."};
  Metric<Gauge> cache_capacity{all, "telesym_cache_capacity_bytes", "The limit on that charge."};
  Metric<Counter> conversions{
      all, "telesym_conversions_total", "The jobs of workers.", {"kind", "outcome"}};
  Metric<Histogram> conversion_seconds{
      all, "telesym_conversion_seconds", "The time of workers' jobs.", {"kind"}};
  Metric<Gauge> waiting{all, "telesym_conversions_waiting", "Jobs that wait for a worker."};
  Metric<Counter> collections{
      all, "telesym_collections_total", "Passes of housekeeping.", {"outcome"}};
  Metric<Counter> store_operations{
      all, "telesym_store_operations_total", "Operations on the store.", {"operation"}};
  Metric<Counter> store_errors{
      all, "telesym_store_errors_total", "Operations that met a fault.", {"operation"}};
  Metric<Histogram> store_seconds{
      all, "telesym_store_seconds", "The time of operations on the store.", {"operation"}};
};

Metrics& The() {
  static auto* const metrics = new Metrics;
  return *metrics;
}

absl::string_view OutcomeOf(absl::StatusCode code) {
  switch (code) {
    case absl::StatusCode::kOk:
      return "ok";
    case absl::StatusCode::kInvalidArgument:
      return "refused";
    case absl::StatusCode::kResourceExhausted:
      return "limit";
    case absl::StatusCode::kCancelled:
      return "cancelled";
    case absl::StatusCode::kUnavailable:
      return "unavailable";
    default:
      return "crashed";
  }
}

}  // namespace

void AddCallsInFlight(int change) { The().in_flight->Increment(change); }

CallMeter::CallMeter(std::string method)
    : method_(std::move(method)),
      succeeded_(&The().calls.With(method_, "OK")),
      seconds_(&The().call_seconds.With(method_)) {}

void CallMeter::Count(absl::StatusCode code, double seconds) const {
  Counter& calls = code == absl::StatusCode::kOk
                       ? *succeeded_
                       : The().calls.With(method_, absl::StatusCodeToString(code));
  calls.Increment();
  seconds_->Observe(seconds);
}

void CountHttpRequest(absl::string_view route, int status) {
  The().http.With(route, absl::StrCat(status)).Increment();
}

void CountModule(absl::string_view status, uint64_t addresses) {
  The().modules.With(status).Increment();
  The().addresses->Increment(static_cast<double>(addresses));
}

void CountRefusal(absl::string_view limit, int count) {
  The().refusals.With(limit).Increment(count);
}

void SetLimitUse(absl::string_view limit, uint64_t used, uint64_t capacity) {
  The().limit_used.With(limit).Set(static_cast<double>(used));
  The().limit_capacity.With(limit).Set(static_cast<double>(capacity));
}

void CountCacheLookup(bool hit) { (hit ? The().hits : The().misses)->Increment(); }

void CountCacheEviction() { The().evictions->Increment(); }

void SetCacheBytes(uint64_t charged, uint64_t capacity) {
  The().cache_bytes->Set(static_cast<double>(charged));
  The().cache_capacity->Set(static_cast<double>(capacity));
}

void AddConversionsWaiting(int change) { The().waiting->Increment(change); }

void CountConversion(absl::string_view kind, absl::StatusCode code, double seconds) {
  The().conversions.With(kind, OutcomeOf(code)).Increment();
  The().conversion_seconds.With(kind).Observe(seconds);
}

void CountCollection(bool finished) {
  The().collections.With(finished ? "ok" : "stopped").Increment();
}

void CountStoreOperation(absl::string_view operation, bool failed, double seconds) {
  The().store_operations.With(operation).Increment();
  // A series that starts at 0 lets a rate see the first error.
  The().store_errors.With(operation).Increment(failed ? 1 : 0);
  The().store_seconds.With(operation).Observe(seconds);
}

std::string Text() { return prometheus::TextSerializer().Serialize(The().all.Collect()); }

}  // namespace telesym::metrics
