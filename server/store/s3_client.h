// Signs requests to one S3 bucket, tells faults from answers, and retries.
#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "pugixml.hpp"
#include "server/net/http_client.h"
#include "server/store/aws_profile.h"
#include "server/store/s3_location.h"

namespace telesym {

struct S3Request {
  std::string method;
  // Under the store's prefix. Empty for a request to the bucket.
  std::string key = {};
  std::map<std::string, std::string> query = {};
  // libcurl 7.88 sorts these wrongly if one's name is the start of another's.
  decltype(HttpRequest::headers) headers = {};
  decltype(HttpRequest::body) body = {};
  const File* reply_file = nullptr;
  // If set, a success is an XML document with this root.
  absl::string_view root = {};
  // The error codes that are answers to this request, and not faults.
  std::vector<absl::string_view> answers = {};
};

struct S3Reply {
  HttpResponse http;
  pugi::xml_document xml;
  // Empty, or one of the request's `answers`.
  std::string code;
};

// Thread-safe. Once S3 is found to be down, Send fails at once, until a check in the background
// finds it up again.
class S3Client {
 public:
  S3Client(S3Location location, std::unique_ptr<AwsCredentialSource> credentials,
           absl::Duration timeout);
  ~S3Client();

  // Every fault is UNAVAILABLE. A request may be carried out more than once.
  absl::StatusOr<S3Reply> Send(const S3Request& request);

  const S3Location& location() const { return location_; }

 private:
  std::string UrlOf(const S3Request& request) const;
  // UNAVAILABLE and DEADLINE_EXCEEDED are worth another try.
  absl::StatusOr<S3Reply> Attempt(const S3Request& request, const std::string& body_hash);
  // OK if S3 answers, even with a refusal.
  absl::Status Probe();
  absl::Status Outage();
  void SetOutage(const absl::Status& outage);
  void WatchForRecovery(const std::stop_token& stop);

  const S3Location location_;
  const std::unique_ptr<AwsCredentialSource> credentials_;
  const absl::Duration timeout_;
  HttpClient http_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  absl::Status outage_;
  std::stop_source stop_;
  std::jthread watcher_;
};

}  // namespace telesym
