// What a caller can choose: for a client, for a lookup and for an upload.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace telesym::client {

// The paths of PEM files. Each may be empty.
struct TlsOptions {
  // The authorities to trust, in place of the system's.
  std::string ca_file = {};
  // The client's own certificate chain and its key, for a daemon that asks for them.
  std::string certificate_file = {};
  std::string key_file = {};
};

struct Credentials {
  // Sent with each call, even without TLS. Blanks and line ends around it are dropped.
  std::string token = {};
  // Plain text if there is none.
  std::optional<TlsOptions> tls = {};
};

struct ClientOptions {
  // HOST:PORT.
  std::string server = "127.0.0.1:7433";
  // The time limit of one call, retries included. An upload may take longer while it advances.
  absl::Duration timeout = absl::Seconds(60);
  // Told of each failure that is about to be retried, on the thread that made the call.
  std::function<void(const absl::Status&)> on_retry;
  Credentials credentials = {};
};

struct SymbolizeOptions {
  // Leaves out the demangled names, which in C++ are most of a reply.
  bool linkage_names_only = false;
  // The most addresses in one request, up to the daemon's limit of 1,000,000.
  size_t batch_size = 10'000;
  // In place of the client's timeout.
  std::optional<absl::Duration> timeout;
  // How long to wait for modules that are PENDING or UNAVAILABLE before returning them so. The
  // wait always ends in time for the other modules to be answered.
  absl::Duration max_wait = absl::InfiniteDuration();
};

struct UploadProgress {
  enum class Phase { kHashing, kSending, kIndexing };

  Phase phase;
  // In bytes. Sending starts again from what the daemon holds after a failure.
  uint64_t done;
  uint64_t total;
};

struct UploadOptions {
  // The name to store. By default it is the last part of the path. One that is too long for the
  // API loses its middle.
  std::string name;
  // The build ID, for a file that carries none. A file that carries another is refused.
  std::string id;
  // Makes the file its build's only one.
  bool replace = false;
  // Returns once the build is indexed, rather than once the file is durable.
  bool wait = true;
  std::function<void(const UploadProgress&)> on_progress;
  // For a mapping: the `apk:` IDs to tie it to, beside those that it is tied to already.
  std::vector<std::string> mapping_for;
};

}  // namespace telesym::client
