#include "server/access/watchdog.h"

#include <condition_variable>

#include "absl/strings/str_cat.h"
#include "server/metrics/metrics.h"

namespace telesym {
namespace {

constexpr auto kInterval = std::chrono::milliseconds(250);
// Longer counts as for ever, which keeps the clock's sums from overflowing.
constexpr absl::Duration kLongest = absl::Hours(24 * 365);
constexpr char kStallFlag[] = "stall-timeout";
constexpr char kIdleFlag[] = "idle-timeout";

absl::Duration OrNoLimit(absl::Duration timeout) {
  return timeout == absl::ZeroDuration() ? absl::InfiniteDuration() : timeout;
}

}  // namespace

Watchdog::Watchdog(const Limits& limits)
    : stall_timeout_(OrNoLimit(limits.stall_timeout)),
      idle_timeout_(OrNoLimit(limits.idle_timeout)),
      thread_([this](const std::stop_token& stop) { Patrol(stop); }) {
  for (const char* flag : {kStallFlag, kIdleFlag}) metrics::CountRefusal(flag, 0);
}

void Watchdog::Patrol(const std::stop_token& stop) {
  std::condition_variable_any stopped;
  std::unique_lock lock(mutex_);
  while (!stopped.wait_for(lock, stop, kInterval, [&] { return stop.stop_requested(); })) {
    const auto now = Watch::Clock::now();
    for (Watch* watch : watches_) {
      auto deadline = watch->deadline_.load();
      if (deadline > now ||
          !watch->deadline_.compare_exchange_strong(deadline, Watch::Clock::time_point::max())) {
        continue;
      }
      const bool idle = watch->idle_;
      const char* flag = idle ? kIdleFlag : kStallFlag;
      metrics::CountRefusal(flag);
      watch->end_(absl::UnavailableError(absl::StrCat(
          idle ? "the stream was idle" : "the client stalled", " for longer than the limit of ",
          absl::FormatDuration(idle ? idle_timeout_ : stall_timeout_), " (telesymd's --", flag,
          "); call again")));
    }
  }
}

Watch::Watch(Watchdog& dog, End end) : dog_(dog), end_(std::move(end)) {
  const std::lock_guard lock(dog_.mutex_);
  place_ = dog_.watches_.insert(dog_.watches_.end(), this);
}

Watch::~Watch() {
  const std::lock_guard lock(dog_.mutex_);
  dog_.watches_.erase(place_);
}

void Watch::Allow(absl::Duration time, bool idle) {
  since_ = Clock::now();
  idle_ = idle;
  deadline_ = time > kLongest ? Clock::time_point::max() : since_ + absl::ToChronoNanoseconds(time);
}

void Watch::Await(uint64_t steps, absl::Duration extra) {
  Allow(dog_.stall_timeout_ * static_cast<int64_t>(steps) + extra, /*idle=*/false);
}

void Watch::AwaitIdle() { Allow(dog_.idle_timeout_, /*idle=*/true); }

void Watch::AwaitPiece() { Await(1, -absl::FromChrono(waited_)); }

void Watch::GotPiece(uint64_t size) {
  Stop();
  waited_ += Clock::now() - since_;
  received_ += size;
  if (received_ >= Watchdog::kStep) waited_ = {};
  received_ %= Watchdog::kStep;
}

void Watch::Restart() {
  Stop();
  waited_ = {};
  received_ = 0;
}

}  // namespace telesym
