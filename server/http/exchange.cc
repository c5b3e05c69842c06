#include "server/http/exchange.h"

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "core/base/status_macros.h"
#include "server/http/origin.h"
#include "server/metrics/metrics.h"

namespace telesym::http {
namespace {

// Closing a connection on unread bytes resets it, and the client may never see why it was refused.
// So this much of a refused body is read.
constexpr uint64_t kMaxDiscarded = 32 << 20;

}  // namespace

void Site::BeginDrain() {
  const std::lock_guard lock(mutex_);
  draining_ = true;
}

void Site::AwaitIdle(absl::Time deadline) {
  std::unique_lock lock(mutex_);
  idle_.wait_until(lock, absl::ToChronoTime(deadline), [&] { return under_way_ == 0; });
}

bool Site::Enter() {
  const std::lock_guard lock(mutex_);
  if (!draining_) ++under_way_;
  return !draining_;
}

void Site::Leave() {
  const std::lock_guard lock(mutex_);
  if (--under_way_ == 0) idle_.notify_all();
}

Exchange::Exchange(Site& site, absl::string_view verb, absl::string_view path, Request request)
    : site_(site), request_(std::move(request)) {
  if (!absl::SimpleAtoi(request_.Header("content-length"), &announced_size_)) announced_size_ = 0;
  refusal_ = Begin(verb == "HEAD" ? "GET" : verb, path);
}

Exchange::~Exchange() {
  if (entered_) site_.Leave();
}

std::optional<Response> Exchange::Begin(absl::string_view verb, absl::string_view path) {
  for (const Route& route : site_.routes_) {
    if (std::optional<std::vector<std::string>> arguments = route.Match(path)) {
      route_ = &route;
      request_.arguments = *std::move(arguments);
      break;
    }
  }
  if (route_ == nullptr) {
    return ErrorResponse(absl::NotFoundError("there is no such route; GET /v1/routes lists them"));
  }
  if (verb != route_->verb) {
    Response response =
        ErrorResponse(absl::UnimplementedError("this route takes only " + route_->verb), 405);
    response.headers.emplace_back("Allow", route_->verb == "GET" ? "GET, HEAD" : route_->verb);
    return response;
  }
  absl::Status status;
  if (site_.local_host_) status.Update(CheckLocalHost(request_, *site_.local_host_));
  if (route_->kind != Route::Kind::kPage) status.Update(CheckSameOrigin(request_));
  if (!status.ok()) return ErrorResponse(status);
  if (route_->kind != Route::Kind::kProbe) {
    entered_ = site_.Enter();
    if (!entered_) {
      Response response = ErrorResponse(absl::UnavailableError("the server is shutting down"));
      response.headers.emplace_back("Connection", "close");
      return response;
    }
  }
  if (route_->admit) status = route_->admit(request_);
  if (!status.ok()) return ErrorResponse(status);
  if (announced_size_ > route_->max_body_size) return TooLarge();
  if (request_.file) hash_.emplace();
  return std::nullopt;
}

Response Exchange::TooLarge() const {
  return ErrorResponse(absl::ResourceExhaustedError(
      absl::StrCat("the body passes the limit of ", route_->max_body_size, " bytes",
                   request_.file ? "; raise telesymd's --max-upload-size" : "")));
}

bool Exchange::WantsBody() const {
  return !refusal_ || (announced_size_ <= kMaxDiscarded && request_.Header("expect").empty());
}

bool Exchange::Append(absl::string_view bytes) {
  if (!refusal_) refusal_ = Keep(bytes);
  if (!refusal_) return true;
  std::string().swap(request_.body);
  request_.permit.reset();
  discarded_ += bytes.size();
  return discarded_ <= kMaxDiscarded;
}

std::optional<Response> Exchange::Keep(absl::string_view bytes) {
  request_.body_size += bytes.size();
  if (request_.body_size > route_->max_body_size) return TooLarge();
  if (request_.file && hash_) {
    hash_->Add(AsBytes(bytes));
    const absl::Status written = About("the store", request_.file->Write(AsBytes(bytes)));
    if (!written.ok()) return ErrorResponse(absl::UnavailableError(written.message()));
    return std::nullopt;
  }
  // A route that takes a body has a permit.
  const absl::Status room =
      request_.permit ? request_.permit->HoldMessage(request_.body_size) : absl::OkStatus();
  if (!room.ok()) return ErrorResponse(room);
  request_.body.append(bytes.data(), bytes.size());
  return std::nullopt;
}

absl::StatusOr<Response> Exchange::Serve() {
  if (!request_.permit) return route_->serve(request_);
  Permit& permit = *request_.permit;
  const Account::Scope scope(&permit.account());
  absl::StatusOr<Response> response = route_->serve(request_);
  std::string().swap(request_.body);
  RETURN_IF_ERROR(permit.HoldMessage(response.ok() ? response->body.size() : 0));
  return response;
}

Response Exchange::Answer() {
  if (hash_) request_.file_sha256 = absl::BytesToHexString(hash_->Finish());
  absl::StatusOr<Response> answer = refusal_ ? *std::move(refusal_) : Serve();
  Response response = answer.ok() ? *std::move(answer) : ErrorResponse(answer.status());
  metrics::CountHttpRequest(route_ != nullptr ? route_->pattern.c_str() : "other", response.status);
  return response;
}

}  // namespace telesym::http
