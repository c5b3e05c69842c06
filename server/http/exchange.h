// One request on its way from headers to a response: routing, admission and the limits on its body.
#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "core/base/sha256.h"
#include "server/http/route.h"

namespace telesym::http {

// What a server's exchanges share. Thread-safe.
class Site {
 public:
  // With `local_host`, each request must pass CheckLocalHost.
  Site(std::vector<Route> routes, std::optional<std::string> local_host)
      : routes_(std::move(routes)), local_host_(std::move(local_host)) {}

  // From now on only probes are answered.
  void BeginDrain();
  // Waits for the exchanges that were let in before that.
  void AwaitIdle(absl::Time deadline);

 private:
  friend class Exchange;

  bool Enter();
  void Leave();

  const std::vector<Route> routes_;
  const std::optional<std::string> local_host_;

  std::mutex mutex_;
  std::condition_variable idle_;
  bool draining_ = false;
  int under_way_ = 0;
};

// It lasts until its response has been sent.
class Exchange {
 public:
  // `request` has all but its arguments and its body.
  Exchange(Site& site, absl::string_view verb, absl::string_view path, Request request);
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  ~Exchange();

  // False if the request is refused, and its body is better left unread.
  bool WantsBody() const;
  // False if a refused body has gone on for too long.
  bool Append(absl::string_view bytes);
  // Call it once.
  Response Answer();

 private:
  std::optional<Response> Begin(absl::string_view verb, absl::string_view path);
  std::optional<Response> Keep(absl::string_view bytes);
  absl::StatusOr<Response> Serve();
  Response TooLarge() const;

  Site& site_;
  Request request_;
  const Route* route_ = nullptr;
  bool entered_ = false;
  uint64_t announced_size_ = 0;
  uint64_t discarded_ = 0;
  std::optional<Sha256> hash_;
  std::optional<Response> refusal_;
};

}  // namespace telesym::http
