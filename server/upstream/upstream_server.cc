#include "server/upstream/upstream_server.h"

#include <curl/curl.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "core/base/status_macros.h"
#include "core/base/text.h"
#include "spdlog/spdlog.h"

namespace telesym {
namespace {

constexpr int kMaxRedirects = 5;
// debuginfod sends nothing while it unpacks a package.
constexpr absl::Duration kStallTimeout = absl::Seconds(90);
constexpr absl::Duration kFirstPause = absl::Seconds(1);
constexpr absl::Duration kMaxPause = absl::Seconds(30);

// Parsed by libcurl, so that the host which is checked is the host which is contacted.
class Url {
 public:
  explicit Url(const std::string& text)
      : valid_(url_ && curl_url_set(url_.get(), CURLUPART_URL, text.c_str(), 0) == CURLUE_OK) {}

  // Empty if there is none, or the URL is not valid.
  std::string Part(CURLUPart part, unsigned flags = 0) const {
    char* text = nullptr;
    if (!valid_ || curl_url_get(url_.get(), part, &text, flags) != CURLUE_OK) return "";
    return std::unique_ptr<char, void (*)(void*)>(text, curl_free).get();
  }

  std::string Origin() const {
    return absl::AsciiStrToLower(absl::StrCat(Part(CURLUPART_SCHEME), "://", Part(CURLUPART_HOST),
                                              ":", Part(CURLUPART_PORT, CURLU_DEFAULT_PORT)));
  }

 private:
  const std::unique_ptr<CURLU, void (*)(CURLU*)> url_{curl_url(), curl_url_cleanup};
  const bool valid_;
};

// A reply's body is never quoted: it may echo the request.
absl::Status StatusOf(const HttpResponse& response) {
  const int status = response.status;
  if (status == 200) return absl::OkStatus();
  if (status == 404 || status == 410) return absl::NotFoundError("");
  const std::string message = absl::StrCat("it answers with HTTP status ", status);
  if (status == 401 || status == 403) {
    return absl::UnavailableError(message + "; check the credentials in telesymd's --upstream");
  }
  const bool may_pass = status >= 500 || status == 408 || status == 429;
  return may_pass ? absl::UnavailableError(message) : absl::NotFoundError(message);
}

}  // namespace

absl::StatusOr<std::unique_ptr<UpstreamServer>> UpstreamServer::Create(
    const std::string& text, const Upstream::Options& options) {
  const Url url(std::string(absl::StripAsciiWhitespace(text)));
  const std::string scheme = url.Part(CURLUPART_SCHEME);
  const std::string path = url.Part(CURLUPART_PATH);
  // With a bare slash in a password, its start would pass for a port and its end for a path.
  if ((scheme != "http" && scheme != "https") || absl::StrContains(path, "@") ||
      text.find_first_of("?#") != std::string::npos) {
    return absl::InvalidArgumentError(
        "expected http[s]://[USER:PASSWORD@]HOST[:PORT][/PATH], with the user and password "
        "percent-encoded");
  }
  std::unique_ptr<UpstreamServer> server(new UpstreamServer(options));
  server->origin_ = url.Origin();
  server->base_url_ = absl::StrCat(server->origin_, absl::StripSuffix(path, "/"), "/buildid/");
  const std::string credentials = absl::StrCat(url.Part(CURLUPART_USER, CURLU_URLDECODE), ":",
                                               url.Part(CURLUPART_PASSWORD, CURLU_URLDECODE));
  if (credentials != ":") server->authorization_ = "Basic " + absl::Base64Escape(credentials);
  return server;
}

absl::StatusOr<HttpResponse> UpstreamServer::Follow(const std::string& path, const File& out,
                                                    const std::function<bool()>& cancelled) {
  HttpRequest request;
  request.url = base_url_ + path;
  if (!authorization_.empty()) request.headers.emplace_back("Authorization", authorization_);
  request.reply_file = &out;
  request.max_reply_size = options_.max_size;
  request.stall_timeout = kStallTimeout;
  request.cancelled = cancelled;
  const absl::Duration deadline = SteadyNow() + options_.timeout;
  for (int redirects = 0; redirects <= kMaxRedirects; ++redirects) {
    request.total_timeout = deadline - SteadyNow();
    absl::StatusOr<HttpResponse> response = http_.Send(request);
    if (!response.ok() || response->redirect_url.empty()) return response;
    if (Url(response->redirect_url).Origin() != origin_) {
      return absl::NotFoundError("it redirects to another scheme, host or port");
    }
    request.url = response->redirect_url;
  }
  return absl::NotFoundError(absl::StrCat("it redirects more than ", kMaxRedirects, " times"));
}

// Returns the server's name for the file.
absl::StatusOr<std::string> UpstreamServer::Download(const std::string& path, const File& out,
                                                     const std::function<bool()>& cancelled) {
  const absl::StatusOr<HttpResponse> response = Follow(path, out, cancelled);
  if (!response.ok()) {
    const absl::Status& error = response.status();
    if (absl::IsNotFound(error) || absl::IsCancelled(error)) return error;
    if (!absl::IsResourceExhausted(error)) return absl::UnavailableError(error.message());
    return absl::NotFoundError(
        absl::StrCat(error.message(), "; raise telesymd's --upstream-max-size"));
  }
  RETURN_IF_ERROR(StatusOf(*response));
  // Behind a proxy that drops Content-Length, only this header shows that a reply was cut.
  uint64_t announced = 0;
  const uint64_t size = out.Size().value_or(0);
  if (absl::SimpleAtoi(response->header("x-debuginfod-size"), &announced) && size < announced) {
    return absl::UnavailableError(absl::StrCat("it sent ", size, " of ", announced, " bytes"));
  }
  return std::string(response->header("x-debuginfod-file"));
}

absl::Status UpstreamServer::OutageError() const {
  if (outage_->length < options_.give_up_after) {
    return About("the upstream server " + origin_ + " is failing", outage_->cause);
  }
  return absl::NotFoundError(
      absl::StrCat("the upstream server ", origin_, " keeps failing: ", outage_->cause.message()));
}

std::optional<absl::Status> UpstreamServer::KnownError(const std::string& path) const {
  if (std::optional<absl::Status> miss = misses_.Get(path)) return miss;
  if (!outage_) return std::nullopt;
  // Other files get the first try, in case the server fails only for this one.
  const absl::Duration pause = outage_->pause * (path == outage_->path ? 2 : 1);
  if (probing_ || SteadyNow() < outage_->last_failure + pause) return OutageError();
  return std::nullopt;
}

void UpstreamServer::NoteFailure(const std::string& path, const absl::Status& cause,
                                 bool was_probe) {
  const absl::Duration now = SteadyNow();
  if (!outage_) {
    outage_ = {cause, now, absl::ZeroDuration(), kFirstPause, path};
  } else if (was_probe) {
    // Two failures an hour apart do not show an hour's outage.
    const absl::Duration since = std::min(now - outage_->last_failure, 2 * kMaxPause);
    outage_ = {cause, now, outage_->length + since, std::min(2 * outage_->pause, kMaxPause), path};
  } else {
    return;
  }
  spdlog::warn("{}", Printable(OutageError().message()));
}

std::optional<absl::Status> UpstreamServer::Recall(const std::string& path) {
  const std::lock_guard lock(mutex_);
  return KnownError(path);
}

absl::Status UpstreamServer::Get(const std::string& path, const File& out, Check check,
                                 const std::function<bool()>& cancelled) {
  std::unique_lock lock(mutex_);
  if (std::optional<absl::Status> known = KnownError(path)) return *std::move(known);
  const bool is_probe = outage_.has_value();
  if (is_probe) probing_ = true;
  lock.unlock();

  const absl::StatusOr<std::string> name = Download(path, out, cancelled);

  lock.lock();
  if (is_probe) probing_ = false;
  if (absl::IsCancelled(name.status())) return name.status();
  if (absl::IsUnavailable(name.status())) {
    NoteFailure(path, name.status(), is_probe);
    return OutageError();
  }
  if (std::exchange(outage_, std::nullopt)) spdlog::info("{} answers again", origin_);
  lock.unlock();

  absl::Status status = name.ok() ? check(*name) : name.status();
  if (status.ok() || absl::IsUnavailable(status) || absl::IsCancelled(status)) return status;
  if (!status.message().empty()) {
    status = absl::NotFoundError(
        absl::StrCat("refused ", path, " from ", origin_, ": ", status.message()));
    spdlog::warn("{}", Printable(status.message()));
  }
  lock.lock();
  misses_.Put(path, status, options_.miss_lifetime);
  return status;
}

}  // namespace telesym
