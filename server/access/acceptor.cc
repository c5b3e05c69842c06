#include "server/access/acceptor.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "server/metrics/metrics.h"

namespace telesym {
namespace {

constexpr char kFlag[] = "max-connections";
constexpr std::chrono::milliseconds kCheckInterval(1000);
// At the limit, a flood of connections spends about a twentieth of the time on checking.
constexpr std::chrono::microseconds kIntervalPerConnection(10);

// 0 for what is not a socket.
uint64_t CookieOf(int fd) {
  uint64_t cookie = 0;
  socklen_t size = sizeof(cookie);
  return getsockopt(fd, SOL_SOCKET, SO_COOKIE, &cookie, &size) == 0 ? cookie : 0;
}

void SetTcpOption(int fd, int name, int value) {
  setsockopt(fd, IPPROTO_TCP, name, &value, sizeof(value));
}

}  // namespace

Acceptor::Acceptor(std::vector<File> listeners, const Limits& limits, Take take)
    : listeners_(std::move(listeners)),
      limit_(limits.connections),
      stall_timeout_(std::min(limits.stall_timeout, absl::Hours(24))),
      take_(std::move(take)),
      thread_([this](const std::stop_token& stop) { Run(stop); }) {}

void Acceptor::Run(const std::stop_token& stop) {
  metrics::CountRefusal(kFlag, 0);
  std::vector<pollfd> polled;
  polled.reserve(listeners_.size());
  for (const File& listener : listeners_) polled.push_back({listener.fd(), POLLIN, 0});
  const std::stop_callback wake(stop, [&] {
    for (const File& listener : listeners_) shutdown(listener.fd(), SHUT_RDWR);
  });
  while (!stop.stop_requested()) {
    ForgetClosed(kCheckInterval);
    metrics::SetLimitUse(kFlag, cookies_.size(), limit_);
    if (poll(polled.data(), polled.size(), kCheckInterval.count()) <= 0) continue;
    for (const pollfd& listener : polled) {
      if ((listener.revents & POLLIN) != 0) Accept(listener.fd);
    }
  }
}

void Acceptor::Accept(int listener) {
  const int fd = accept4(listener, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
  if (fd < 0) {
    // The connection stays in the backlog, so polling would not wait.
    if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) {
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
    return;
  }
  cookies_.erase(fd);
  if (cookies_.size() >= limit_) ForgetClosed(kIntervalPerConnection * cookies_.size());
  if (cookies_.size() >= limit_) {
    metrics::CountRefusal(kFlag);
    close(fd);
    return;
  }
  cookies_[fd] = CookieOf(fd);
  SetTcpOption(fd, TCP_NODELAY, 1);
  // Cancelling a call cannot end a write that the kernel is still trying to deliver. This comes
  // after the watchdog, which counts the client and tells it why.
  SetTcpOption(fd, TCP_USER_TIMEOUT,
               static_cast<int>(absl::ToInt64Milliseconds(2 * stall_timeout_)));
  take_(listener, fd);
}

void Acceptor::ForgetClosed(std::chrono::microseconds interval) {
  const auto now = std::chrono::steady_clock::now();
  if (now - checked_ < interval) return;
  checked_ = now;
  std::erase_if(cookies_, [](const auto& entry) { return CookieOf(entry.first) != entry.second; });
}

}  // namespace telesym
