// Accepts connections for gRPC, which has no limit on their number of its own.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <thread>
#include <vector>

#include "core/base/file.h"
#include "server/access/limits.h"

namespace telesym {

// Destruction closes the listeners, and leaves the connections alone.
class Acceptor {
 public:
  // Takes ownership of the connection, which does not block.
  using Take = std::function<void(int listener, int connection)>;

  Acceptor(std::vector<File> listeners, const Limits& limits, Take take);

 private:
  void Run(const std::stop_token& stop);
  void Accept(int listener);
  // Does nothing if it was last done within `interval`.
  void ForgetClosed(std::chrono::microseconds interval);

  const std::vector<File> listeners_;
  const uint64_t limit_;
  const absl::Duration stall_timeout_;
  const Take take_;
  // The new owner never says when it closes a connection. But a socket's cookie is never reused, so
  // a descriptor that still has the cookie listed here is still open.
  std::map<int, uint64_t> cookies_;
  std::chrono::steady_clock::time_point checked_;
  std::jthread thread_;
};

}  // namespace telesym
