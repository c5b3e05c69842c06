#include "server/net/http_client.h"

#include <curl/curl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>

#include "absl/strings/ascii.h"
#include "core/base/status_macros.h"
#include "core/base/version.h"

namespace telesym {
namespace {

constexpr size_t kMaxErrorBody = 64 << 10;
constexpr size_t kMaxIdleHandles = 64;
constexpr long kBufferSize = 256 << 10;

using Clock = std::chrono::steady_clock;

// To libcurl, 0 is no limit.
long Milliseconds(absl::Duration limit) {
  if (limit == absl::InfiniteDuration()) return 0;
  return std::max<long>(1, absl::ToInt64Milliseconds(limit));
}

absl::StatusCode CodeOf(CURLcode code) {
  switch (code) {
    case CURLE_OPERATION_TIMEDOUT:
      return absl::StatusCode::kDeadlineExceeded;
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
      return absl::StatusCode::kFailedPrecondition;
    case CURLE_URL_MALFORMAT:
    case CURLE_UNSUPPORTED_PROTOCOL:
      return absl::StatusCode::kInvalidArgument;
    default:
      return absl::StatusCode::kUnavailable;
  }
}

// One request on one handle, which must be reset before this is destroyed.
class Transfer {
 public:
  Transfer(CURL* curl, const HttpRequest& request) : curl_(curl), request_(request) {}

  absl::StatusOr<HttpResponse> Run(const HttpClient::Options& options) {
    SetConnection(options);
    SetMethodAndBody();
    RETURN_IF_ERROR(SetHeaders());
    if (const File* file = request_.reply_file) {
      if (ftruncate(file->fd(), 0) != 0 || lseek(file->fd(), 0, SEEK_SET) != 0) {
        return absl::InternalError(ErrnoError("cannot empty a file").message());
      }
    }
    Set(CURLOPT_WRITEFUNCTION, &OnWrite);
    Set(CURLOPT_WRITEDATA, this);
    Set(CURLOPT_XFERINFOFUNCTION, &OnProgress);
    Set(CURLOPT_XFERINFODATA, this);
    Set(CURLOPT_NOPROGRESS, 0L);
    Set(CURLOPT_ERRORBUFFER, error_);

    const CURLcode code = curl_easy_perform(curl_);
    RETURN_IF_ERROR(failure_);
    if (code != CURLE_OK && !error_body_cut_) {
      return absl::Status(CodeOf(code), error_[0] != '\0' ? error_ : curl_easy_strerror(code));
    }
    response_.status = StatusLine();
    for (curl_header* header = nullptr;
         (header = curl_easy_nextheader(curl_, CURLH_HEADER, -1, header)) != nullptr;) {
      response_.headers[absl::AsciiStrToLower(header->name)] = header->value;
    }
    const char* redirect = nullptr;
    curl_easy_getinfo(curl_, CURLINFO_REDIRECT_URL, &redirect);
    if (redirect != nullptr) response_.redirect_url = redirect;
    return std::move(response_);
  }

 private:
  template <typename T>
  void Set(CURLoption option, T value) {
    curl_easy_setopt(curl_, option, value);
  }

  void SetConnection(const HttpClient::Options& options) {
    Set(CURLOPT_URL, request_.url.c_str());
    Set(CURLOPT_PROTOCOLS_STR, "http,https");
    Set(CURLOPT_PROXY, "");
    Set(CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
    Set(CURLOPT_PATH_AS_IS, 1L);
    Set(CURLOPT_NOSIGNAL, 1L);
    Set(CURLOPT_TCP_KEEPALIVE, 1L);
    Set(CURLOPT_BUFFERSIZE, kBufferSize);
    Set(CURLOPT_USERAGENT, absl::StrCat("telesym/", kVersion).c_str());
    Set(CURLOPT_CONNECTTIMEOUT_MS, Milliseconds(request_.connect_timeout));
    Set(CURLOPT_TIMEOUT_MS, Milliseconds(request_.total_timeout));
    if (!options.ca_file.empty()) {
      Set(CURLOPT_CAINFO, options.ca_file.c_str());
      Set(CURLOPT_CAPATH, nullptr);
    }
    if (const auto& signer = request_.signer) {
      Set(CURLOPT_AWS_SIGV4,
          absl::StrCat("aws:amz:", signer->region, ":", signer->service).c_str());
      Set(CURLOPT_USERNAME, signer->access_key.c_str());
      Set(CURLOPT_PASSWORD, signer->secret_key.c_str());
    }
  }

  // Every body goes as a POST's does, since CURLOPT_UPLOAD waits for "100 Continue" even before a
  // small one. The header that turns that off would be signed by libcurl 7.88, but not sent.
  void SetMethodAndBody() {
    Set(CURLOPT_CUSTOMREQUEST, request_.method.c_str());
    if (request_.method == "HEAD") Set(CURLOPT_NOBODY, 1L);
    if (const auto* bytes = std::get_if<absl::string_view>(&request_.body)) {
      Set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(bytes->size()));
      Set(CURLOPT_POSTFIELDS, bytes->empty() ? "" : bytes->data());
    } else if (const auto* range = std::get_if<FileRange>(&request_.body)) {
      Set(CURLOPT_POST, 1L);
      Set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(range->size));
      Set(CURLOPT_READFUNCTION, &OnRead);
      Set(CURLOPT_READDATA, this);
      Set(CURLOPT_SEEKFUNCTION, &OnSeek);
      Set(CURLOPT_SEEKDATA, this);
    }
  }

  absl::Status SetHeaders() {
    for (const auto& [name, value] : request_.headers) {
      const std::string line = absl::StrCat(name, ": ", value);
      if (value.empty() || std::ranges::any_of(line, absl::ascii_iscntrl)) {
        return absl::InvalidArgumentError(
            absl::StrCat("the header ", name, " is empty or has a control character"));
      }
      headers_.reset(curl_slist_append(headers_.release(), line.c_str()));
    }
    Set(CURLOPT_HTTPHEADER, headers_.get());
    return absl::OkStatus();
  }

  int StatusLine() const {
    long status = 0;
    curl_easy_getinfo(curl_, CURLINFO_RESPONSE_CODE, &status);
    return static_cast<int>(status);
  }

  // Returns whether to go on.
  bool Receive(absl::string_view bytes) {
    if (StatusLine() / 100 != 2) {
      const size_t room = kMaxErrorBody - response_.body.size();
      absl::StrAppend(&response_.body, bytes.substr(0, room));
      error_body_cut_ = bytes.size() > room;
      return !error_body_cut_;
    }
    curl_off_t announced = -1;
    curl_easy_getinfo(curl_, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &announced);
    received_ += bytes.size();
    if (received_ > request_.max_reply_size ||
        std::cmp_greater(announced, request_.max_reply_size)) {
      failure_ = absl::ResourceExhaustedError(
          absl::StrCat("the reply passes the limit of ", request_.max_reply_size, " bytes"));
    } else if (request_.reply_file == nullptr) {
      absl::StrAppend(&response_.body, bytes);
    } else if (const absl::Status wrote = request_.reply_file->Write(AsBytes(bytes)); !wrote.ok()) {
      failure_ = absl::InternalError(wrote.message());
    }
    return failure_.ok();
  }

  static size_t OnWrite(char* data, size_t /*one*/, size_t size, void* self) {
    return static_cast<Transfer*>(self)->Receive({data, size}) ? size : CURL_WRITEFUNC_ERROR;
  }

  static size_t OnRead(char* data, size_t /*one*/, size_t size, void* pointer) {
    Transfer& self = *static_cast<Transfer*>(pointer);
    const auto& range = std::get<FileRange>(self.request_.body);
    size = std::min<uint64_t>(size, range.size - self.sent_);
    const ssize_t count =
        TEMP_FAILURE_RETRY(pread(range.file->fd(), data, size, range.offset + self.sent_));
    if (count < 0 || (count == 0 && size > 0)) {
      self.failure_ = absl::InternalError(count < 0 ? ErrnoError("cannot read").message()
                                                    : "the file to send ends early");
      return CURL_READFUNC_ABORT;
    }
    self.sent_ += count;
    return count;
  }

  // libcurl seeks only from the start.
  static int OnSeek(void* self, curl_off_t offset, int /*origin*/) {
    static_cast<Transfer*>(self)->sent_ = offset;
    return CURL_SEEKFUNC_OK;
  }

  // CURLOPT_LOW_SPEED_TIME would notice a stall late, as it averages over several seconds.
  static int OnProgress(void* pointer, curl_off_t /*to_receive*/, curl_off_t received,
                        curl_off_t /*to_send*/, curl_off_t sent) {
    Transfer& self = *static_cast<Transfer*>(pointer);
    const HttpRequest& request = self.request_;
    const Clock::time_point now = Clock::now();
    if (std::exchange(self.moved_, received + sent) != received + sent) self.last_moved_ = now;
    if (request.cancelled && request.cancelled()) {
      self.failure_ = absl::CancelledError("the request was cancelled");
    } else if (absl::FromChrono(now - self.last_moved_) > request.stall_timeout) {
      self.failure_ = absl::DeadlineExceededError(
          absl::StrCat("the server was silent for ", absl::FormatDuration(request.stall_timeout)));
    }
    return self.failure_.ok() ? 0 : 1;
  }

  CURL* const curl_;
  const HttpRequest& request_;
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers_{nullptr, curl_slist_free_all};
  HttpResponse response_;
  absl::Status failure_;
  char error_[CURL_ERROR_SIZE] = {};
  bool error_body_cut_ = false;
  uint64_t sent_ = 0;
  uint64_t received_ = 0;
  curl_off_t moved_ = 0;
  Clock::time_point last_moved_ = Clock::now();
};

}  // namespace

absl::string_view HttpResponse::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? absl::string_view() : found->second;
}

HttpClient::HttpClient(Options options) : options_(std::move(options)) {
  static std::once_flag once;
  std::call_once(once, curl_global_init, CURL_GLOBAL_DEFAULT);
}

HttpClient::Handle HttpClient::TakeHandle() {
  const std::lock_guard lock(mutex_);
  if (idle_.empty()) return {curl_easy_init(), curl_easy_cleanup};
  Handle handle = std::move(idle_.back());
  idle_.pop_back();
  return handle;
}

absl::StatusOr<HttpResponse> HttpClient::Send(const HttpRequest& request) {
  Handle handle = TakeHandle();
  if (!handle) return absl::InternalError("libcurl cannot start");
  Transfer transfer(handle.get(), request);
  absl::StatusOr<HttpResponse> response = transfer.Run(options_);
  // This forgets the options and keeps the connections.
  curl_easy_reset(handle.get());
  const std::lock_guard lock(mutex_);
  if (idle_.size() < kMaxIdleHandles) idle_.push_back(std::move(handle));
  return response;
}

std::string UrlEscape(absl::string_view text) {
  // Given a length of 0, libcurl looks for a terminator.
  if (text.empty()) return "";
  const std::unique_ptr<char, void (*)(void*)> escaped(
      curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())), curl_free);
  return escaped.get();
}

}  // namespace telesym
