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
constexpr absl::Duration kFileFaultLifetime = absl::Hours(1);
// No build has this ID, which spells "telesym-health-probe", so a sound server misses it quickly.
constexpr char kProbePath[] = "74656c6573796d2d6865616c74682d70726f6265/debuginfo";
constexpr absl::Duration kProbeTimeout = absl::Seconds(15);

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

// Judges a reply whose body went to `out`, and returns the server's name for the file.
absl::StatusOr<std::string> NameOf(const absl::StatusOr<HttpResponse>& response, const File& out) {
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

absl::Status Logged(absl::Status error) {
  spdlog::warn("{}", Printable(error.message()));
  return error;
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
                                                    absl::Duration timeout,
                                                    const Cancelled& cancelled) {
  HttpRequest request;
  request.url = base_url_ + path;
  if (!authorization_.empty()) request.headers.emplace_back("Authorization", authorization_);
  request.reply_file = &out;
  request.max_reply_size = options_.max_size;
  request.stall_timeout = kStallTimeout;
  request.cancelled = cancelled;
  const absl::Duration deadline = SteadyNow() + timeout;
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

bool UpstreamServer::IsDown(const absl::StatusOr<HttpResponse>& failed, const File& scratch,
                            const Cancelled& cancelled) {
  // That asks for fewer requests of any kind.
  if (failed.ok() && failed->status == 429) return true;
  const absl::Duration timeout = std::min(kProbeTimeout, options_.timeout);
  return absl::IsUnavailable(
      NameOf(Follow(kProbePath, scratch, timeout, cancelled), scratch).status());
}

void UpstreamServer::Failures::Add(const absl::Status& error) {
  const absl::Duration now = SteadyNow();
  // Two failures an hour apart do not show an hour's outage.
  if (!cause.ok()) length += std::min(now - last, 2 * kMaxPause);
  cause = error;
  last = now;
  pause = std::clamp(2 * pause, kFirstPause, kMaxPause);
}

absl::Status UpstreamServer::ErrorOf(const Failures& failures, absl::string_view scope) const {
  const bool given_up = failures.length >= options_.give_up_after;
  return {given_up ? absl::StatusCode::kNotFound : absl::StatusCode::kUnavailable,
          absl::StrCat("the upstream server ", origin_, given_up ? " keeps failing" : " is failing",
                       scope, ": ", failures.cause.message())};
}

std::optional<absl::Status> UpstreamServer::KnownError(const std::string& path) const {
  if (std::optional<absl::Status> miss = misses_.Get(path)) return miss;
  const absl::Duration now = SteadyNow();
  const std::optional<Failures> own = file_faults_.Get(path);
  if (own && now < own->last + own->pause) return ErrorOf(*own, " for " + path);
  if (!outage_) return std::nullopt;
  // Files that have not failed get the first try, in case the server fails for all that it lacks.
  const absl::Duration pause = outage_->pause * (own ? 2 : 1);
  if (in_trial_ || now < outage_->last + pause) return ErrorOf(*outage_);
  return std::nullopt;
}

absl::Status UpstreamServer::NoteOutage(const std::string& path, const absl::Status& cause,
                                        bool was_trial) {
  // The file is marked but not blamed, so it is asked for as soon as the outage ends.
  file_faults_.Put(path, file_faults_.Get(path).value_or(Failures{}), kFileFaultLifetime);
  if (outage_ && !was_trial) return ErrorOf(*outage_);
  if (!outage_) outage_ = Failures{};
  outage_->Add(cause);
  return Logged(ErrorOf(*outage_));
}

absl::Status UpstreamServer::NoteFileFault(const std::string& path, const absl::Status& cause) {
  Failures failures = file_faults_.Get(path).value_or(Failures{});
  failures.Add(cause);
  file_faults_.Put(path, failures, kFileFaultLifetime);
  return Logged(ErrorOf(failures, " for " + path));
}

std::optional<absl::Status> UpstreamServer::Recall(const std::string& path) {
  const std::lock_guard lock(mutex_);
  return KnownError(path);
}

absl::Status UpstreamServer::Get(const std::string& path, const File& out, Check check,
                                 const Cancelled& cancelled) {
  std::unique_lock lock(mutex_);
  if (std::optional<absl::Status> known = KnownError(path)) return *std::move(known);
  const bool is_trial = outage_.has_value();
  if (is_trial) in_trial_ = true;
  lock.unlock();

  const absl::StatusOr<HttpResponse> response = Follow(path, out, options_.timeout, cancelled);
  const absl::StatusOr<std::string> name = NameOf(response, out);
  const bool failed = absl::IsUnavailable(name.status());
  const bool is_down = failed && IsDown(response, out, cancelled);

  lock.lock();
  if (is_trial) in_trial_ = false;
  if (cancelled()) return absl::CancelledError("the fetch was cancelled");
  if (is_down) return NoteOutage(path, name.status(), is_trial);
  if (std::exchange(outage_, std::nullopt)) spdlog::info("{} answers again", origin_);
  if (failed) return NoteFileFault(path, name.status());
  file_faults_.Forget(path);
  lock.unlock();

  absl::Status status = name.ok() ? check(*name) : name.status();
  if (status.ok() || absl::IsUnavailable(status) || absl::IsCancelled(status)) return status;
  if (!status.message().empty()) {
    status = Logged(absl::NotFoundError(
        absl::StrCat("refused ", path, " from ", origin_, ": ", status.message())));
  }
  lock.lock();
  misses_.Put(path, status, options_.miss_lifetime);
  return status;
}

}  // namespace telesym
