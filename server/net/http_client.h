// HTTP and HTTPS requests, through libcurl.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "core/base/cancelled.h"
#include "core/base/file.h"

namespace telesym {

struct FileRange {
  const File* file;
  uint64_t offset;
  uint64_t size;
};

struct HttpRequest {
  // Signature Version 4. libcurl 7.88 signs the URL as it is written, so its path must be escaped
  // and its query escaped and sorted, with `=` after every name.
  struct AwsSigner {
    std::string region;
    std::string service;
    std::string access_key;
    std::string secret_key;
  };

  std::string method = "GET";
  std::string url = {};
  std::vector<std::pair<std::string, std::string>> headers = {};
  std::variant<std::monostate, absl::string_view, FileRange> body = {};
  std::optional<AwsSigner> signer = {};

  // If set, it is emptied and takes the body of a 2xx reply in place of HttpResponse::body.
  const File* reply_file = nullptr;
  uint64_t max_reply_size = 16 << 20;

  absl::Duration connect_timeout = absl::Seconds(5);
  // The longest that no byte of either body may move. Checked once a second, as is `cancelled`.
  absl::Duration stall_timeout = absl::Seconds(30);
  absl::Duration total_timeout = absl::InfiniteDuration();
  Cancelled cancelled = {};
};

struct HttpResponse {
  bool ok() const { return status / 100 == 2; }
  // Empty if there is none. `name` is in lower case.
  absl::string_view header(const std::string& name) const;

  int status = 0;
  std::map<std::string, std::string> headers;
  // Of a reply other than 2xx, only the first 64 KiB.
  std::string body;
  // Where a redirect leads, as an absolute URL.
  std::string redirect_url;
};

// Thread-safe. It keeps connections open for later requests. It contacts only the host of a
// request's URL: proxy variables are ignored, and following a redirect is left to the caller.
class HttpClient {
 public:
  struct Options {
    // PEM certificates to trust in place of the system's.
    std::string ca_file = {};
  };

  HttpClient() : HttpClient(Options{}) {}
  explicit HttpClient(Options options);

  // Any whole reply is a success, whatever its status. The errors, which do not quote the URL:
  //   UNAVAILABLE          no connection, or a reply that is cut short
  //   DEADLINE_EXCEEDED    one of the three timeouts
  //   CANCELLED            `cancelled` said so
  //   RESOURCE_EXHAUSTED   a 2xx body over `max_reply_size`
  //   FAILED_PRECONDITION  a certificate that is not trusted
  //   INVALID_ARGUMENT     a bad header, or a URL that is not HTTP or HTTPS
  //   INTERNAL             a local file cannot be read or written
  // If a kept connection turns out to be closed, libcurl sends the request again by itself.
  absl::StatusOr<HttpResponse> Send(const HttpRequest& request);

 private:
  using Handle = std::unique_ptr<void, void (*)(void*)>;

  Handle TakeHandle();

  const Options options_;
  std::mutex mutex_;
  std::vector<Handle> idle_;
};

// Percent-encodes all but letters, digits and `-._~`.
std::string UrlEscape(absl::string_view text);

}  // namespace telesym
