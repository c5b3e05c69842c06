// Ends the calls and connections whose clients keep the daemon waiting.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

#include "absl/status/status.h"
#include "server/access/limits.h"

namespace telesym {

class Watch;

// Thread-safe. It must outlive its watches.
class Watchdog {
 public:
  // What a client must send or take within each stall timeout.
  static constexpr uint64_t kStep = 1 << 20;

  explicit Watchdog(const Limits& limits);

 private:
  friend class Watch;

  void Patrol(const std::stop_token& stop);

  const absl::Duration stall_timeout_;
  const absl::Duration idle_timeout_;
  std::mutex mutex_;
  std::list<Watch*> watches_;
  std::jthread thread_;
};

// The clock on one client, for one thread at a time. It runs from an Await to the next call.
class Watch {
 public:
  // Gets an UNAVAILABLE that names the limit. It is called on another thread, and must not block.
  using End = std::function<void(const absl::Status&)>;

  Watch(Watchdog& dog, End end);
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch();

  // Allows `steps` stall timeouts, and `extra`.
  void Await(uint64_t steps = 1, absl::Duration extra = absl::ZeroDuration());
  // Allows the idle timeout, for a client that owes nothing.
  void AwaitIdle();
  // For a body that comes in pieces. The waits for each kStep bytes share one stall timeout, so a
  // trickle gains nothing, and the daemon's own time between them costs the client nothing.
  void AwaitPiece();
  void GotPiece(uint64_t size);
  // Stops, and forgets the pieces of an earlier body.
  void Restart();
  // The time is up in a second, unless another call comes first.
  void EndSoon() { Allow(absl::Seconds(1), /*idle=*/false); }
  void Stop() { deadline_ = Clock::time_point::max(); }

 private:
  friend class Watchdog;
  using Clock = std::chrono::steady_clock;

  void Allow(absl::Duration time, bool idle);

  Watchdog& dog_;
  const End end_;
  std::list<Watch*>::iterator place_;
  std::atomic<Clock::time_point> deadline_ = Clock::time_point::max();
  std::atomic<bool> idle_ = false;
  Clock::time_point since_;
  // Of the current step.
  Clock::duration waited_ = {};
  uint64_t received_ = 0;
};

}  // namespace telesym
