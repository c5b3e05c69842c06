#include "server/store/s3_client.h"

#include <algorithm>

#include "absl/random/random.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "core/base/sha256.h"
#include "core/base/status_macros.h"
#include "core/base/text.h"
#include "server/store/object_store.h"
#include "spdlog/spdlog.h"

namespace telesym {
namespace {

constexpr int kMaxAttempts = 5;
constexpr int kMaxTimeouts = 2;
constexpr absl::Duration kFirstPause = absl::Milliseconds(100);
constexpr std::chrono::milliseconds kProbeInterval{500};
// A write is answered only when it is durable.
constexpr int kWritePatience = 6;
// These bound a server that trickles bytes.
constexpr absl::Duration kMaxRequestTime = absl::Minutes(10);
constexpr absl::Duration kMaxDownloadTime = absl::Hours(1);
constexpr uint64_t kMaxReplyInMemory = 1 << 30;
constexpr size_t kMaxQuoted = 300;

bool MayPass(const absl::Status& fault) {
  return absl::IsUnavailable(fault) || absl::IsDeadlineExceeded(fault);
}

bool MayPass(int status, absl::string_view code) {
  return (status >= 500 && status != 501) || status == 200 || status == 408 || status == 429 ||
         code == "RequestTimeout" || code == "IncompleteBody" || code == "OperationAborted" ||
         code == "ConditionalRequestConflict" || code == "XAmzContentSHA256Mismatch";
}

// S3 checks the body against this, so bytes damaged on the way are never stored.
absl::StatusOr<std::string> HashOfBody(const S3Request& request) {
  constexpr uint64_t kStep = 1 << 20;
  Sha256 hash;
  if (const auto* bytes = std::get_if<absl::string_view>(&request.body)) {
    hash.Add(AsBytes(*bytes));
  } else if (const auto* range = std::get_if<FileRange>(&request.body)) {
    for (uint64_t done = 0; done < range->size; done += kStep) {
      ASSIGN_OR_RETURN(
          const std::string bytes,
          range->file->Read(range->offset + done, std::min(kStep, range->size - done)));
      hash.Add(AsBytes(bytes));
    }
  }
  return absl::BytesToHexString(hash.Finish());
}

// A server may quote the request in its message.
std::string Quotable(absl::string_view text, const AwsCredentials& credentials) {
  const std::string hidden = absl::StrReplaceAll(text, {{credentials.session_token, "(secret)"},
                                                        {credentials.secret_key, "(secret)"},
                                                        {credentials.access_key, "(access key)"}});
  return Printable(hidden.substr(0, kMaxQuoted));
}

absl::Status Refusal(const S3Reply& reply, const AwsCredentials& credentials) {
  std::string text = absl::StrCat("HTTP ", reply.http.status);
  if (!reply.code.empty()) {
    absl::StrAppend(&text, " ", reply.code, ": ", reply.xml.child("Error").child_value("Message"));
  }
  const absl::string_view region = reply.http.header("x-amz-bucket-region");
  if (!region.empty() && (reply.http.status / 100 == 3 || reply.http.status == 400)) {
    absl::StrAppend(&text, " (the bucket's region is ", region, ")");
  }
  return {MayPass(reply.http.status, reply.code) ? absl::StatusCode::kUnavailable
                                                 : absl::StatusCode::kFailedPrecondition,
          Quotable(text, credentials)};
}

absl::StatusOr<S3Reply> Interpret(const S3Request& request, HttpResponse response,
                                  const AwsCredentials& credentials) {
  S3Reply reply = {std::move(response), {}, {}};
  const HttpResponse& http = reply.http;
  if (http.ok() && request.method == "GET" && request.root.empty()) {
    // With neither, a connection that breaks looks like the object's end.
    if (http.header("content-length").empty() && http.header("transfer-encoding").empty()) {
      return absl::UnavailableError("the reply does not give its length");
    }
    if (http.header("etag").empty()) return absl::UnavailableError("the reply is not an object");
    return reply;
  }

  const bool parsed = reply.xml.load_buffer(http.body.data(), http.body.size());
  // S3 may send "200 OK" before it knows, and then an error as the body.
  const pugi::xml_node error = reply.xml.child("Error");
  if (http.ok() && !error) {
    if (!request.root.empty() && (!parsed || request.root != reply.xml.document_element().name())) {
      return absl::UnavailableError(absl::StrCat("the reply is not a whole ", request.root));
    }
    if (request.method == "PUT" && http.header("etag").empty()) {
      return absl::UnavailableError("the reply has no ETag");
    }
    return reply;
  }
  reply.code = error.child_value("Code");
  // These have no body to give a code.
  if (http.status == 304) reply.code = "NotModified";
  if (http.status == 404 && request.method == "HEAD") reply.code = "NotFound";
  if (std::ranges::count(request.answers, reply.code) > 0) return reply;
  return Refusal(reply, credentials);
}

}  // namespace

S3Client::S3Client(S3Location location, std::unique_ptr<AwsCredentialSource> credentials,
                   absl::Duration timeout)
    : location_(std::move(location)),
      credentials_(std::move(credentials)),
      timeout_(timeout),
      http_({.ca_file = location_.ca_file}),
      watcher_([this] { WatchForRecovery(stop_.get_token()); }) {}

S3Client::~S3Client() { stop_.request_stop(); }

// In the canonical form of Signature Version 4, which libcurl 7.88 does not make by itself.
std::string S3Client::UrlOf(const S3Request& request) const {
  const std::string path = request.key.empty() ? "" : location_.prefix + request.key;
  std::string url =
      absl::StrCat(location_.bucket_url, "/", absl::StrReplaceAll(UrlEscape(path), {{"%2F", "/"}}));
  const char* separator = "?";
  for (const auto& [name, value] : request.query) {
    absl::StrAppend(&url, std::exchange(separator, "&"), name, "=", UrlEscape(value));
  }
  return url;
}

absl::StatusOr<S3Reply> S3Client::Attempt(const S3Request& request, const std::string& body_hash) {
  const AwsCredentials credentials = credentials_->Current();
  const bool has_body = !std::holds_alternative<std::monostate>(request.body);
  HttpRequest http = {
      .method = request.method,
      .url = UrlOf(request),
      .headers = request.headers,
      .body = request.body,
      .signer = {{location_.region, "s3", credentials.access_key, credentials.secret_key}},
      .reply_file = request.reply_file,
      .max_reply_size = request.reply_file != nullptr ? ObjectStore::kAll : kMaxReplyInMemory,
      .connect_timeout = timeout_,
      .stall_timeout = has_body ? kWritePatience * timeout_ : timeout_,
      .total_timeout = request.reply_file != nullptr ? kMaxDownloadTime : kMaxRequestTime,
      .cancelled = [stop = stop_.get_token()] { return stop.stop_requested(); },
  };
  http.headers.emplace_back("x-amz-content-sha256", body_hash);
  if (!credentials.session_token.empty()) {
    http.headers.emplace_back("x-amz-security-token", credentials.session_token);
  }
  if (has_body) {
    http.headers.emplace_back("content-type", "application/octet-stream");
  }
  ASSIGN_OR_RETURN(HttpResponse response, http_.Send(http));
  spdlog::debug("S3: {} {}: {}", http.method, http.url, response.status);
  return Interpret(request, std::move(response), credentials);
}

absl::StatusOr<S3Reply> S3Client::Send(const S3Request& request) {
  const absl::StatusOr<std::string> body_hash = HashOfBody(request);
  RETURN_IF_ERROR(AsStoreError(body_hash.status()));
  for (int attempt = 1, timeouts = 0;; ++attempt) {
    RETURN_IF_ERROR(Outage());
    absl::StatusOr<S3Reply> reply = Attempt(request, *body_hash);
    if (reply.ok()) return reply;
    const absl::Status& fault = reply.status();
    if (!MayPass(fault)) return AsStoreError(fault);
    const bool timed_out = absl::IsDeadlineExceeded(fault);
    const bool last = attempt == kMaxAttempts || (timed_out && ++timeouts == kMaxTimeouts);
    // One object that keeps failing is not an outage.
    if ((last || timed_out) && Outage().ok()) SetOutage(Probe());
    if (last) return AsStoreError(fault);
    spdlog::debug("S3: {} {} will be tried again: {}", request.method, request.key,
                  fault.ToString());
    absl::SleepFor(kFirstPause * (1 << (attempt - 1)) * absl::Uniform(absl::BitGen(), 0.5, 1.0));
  }
}

absl::Status S3Client::Probe() {
  const S3Request request = {
      .method = "GET",
      .query = {{"list-type", "2"}, {"max-keys", "1"}, {"prefix", location_.prefix + ".probe"}},
      .root = "ListBucketResult"};
  const absl::Status status = Attempt(request, *HashOfBody(request)).status();
  if (!MayPass(status)) return absl::OkStatus();
  return absl::UnavailableError(absl::StrCat("S3 is down: ", status.message()));
}

absl::Status S3Client::Outage() {
  const std::lock_guard lock(mutex_);
  return outage_;
}

void S3Client::SetOutage(const absl::Status& outage) {
  const std::lock_guard lock(mutex_);
  if (outage_.ok() && !outage.ok()) spdlog::warn("{}", std::string(outage.message()));
  if (!outage_.ok() && outage.ok()) spdlog::info("S3 is up again");
  outage_ = outage;
  changed_.notify_all();
}

void S3Client::WatchForRecovery(const std::stop_token& stop) {
  while (true) {
    {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, stop, [this] { return !outage_.ok(); });
      changed_.wait_for(lock, stop, kProbeInterval, [] { return false; });
    }
    const absl::Status outage = stop.stop_requested() ? absl::OkStatus() : Probe();
    if (stop.stop_requested()) return;
    SetOutage(outage);
  }
}

}  // namespace telesym
