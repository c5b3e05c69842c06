#include "server/store/s3_location.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "core/base/status_macros.h"
#include "re2/re2.h"
#include "server/store/aws_profile.h"

namespace telesym {
namespace {

std::string FirstOf(std::initializer_list<std::string> values) {
  for (const std::string& value : values) {
    if (!value.empty()) return value;
  }
  return "";
}

absl::StatusOr<std::string> BucketUrl(const std::string& endpoint, const std::string& bucket,
                                      bool virtual_host) {
  std::string scheme, host, rest;
  if (!RE2::FullMatch(endpoint, R"((?i)(https?://)([\w.-]+|\[[0-9a-f:.]+\])((?::\d+)?)/?)", &scheme,
                      &host, &rest)) {
    return absl::InvalidArgumentError(
        "the S3 endpoint must be https://HOST[:PORT] or http://HOST[:PORT], with no user, bucket "
        "or path");
  }
  absl::AsciiStrToLower(&host);
  if (!virtual_host) return absl::StrCat(scheme, host, rest, "/", bucket);
  if (RE2::FullMatch(host, R"([\d.]+|\[.*)")) {
    return absl::InvalidArgumentError("virtual-host addressing needs an endpoint with a host name");
  }
  return absl::StrCat(scheme, bucket, ".", host, rest);
}

}  // namespace

absl::StatusOr<S3Location> LocateS3(absl::string_view url, const S3Options& options) {
  std::string bucket, path;
  if (!RE2::FullMatch(std::string(url), R"((?i)s3://([a-z0-9][\w.-]{2,254})(/\PC*)?)", &bucket,
                      &path)) {
    return absl::InvalidArgumentError(
        "an S3 store is s3://BUCKET or s3://BUCKET/PREFIX; its host goes in --s3-endpoint, and its "
        "keys in the AWS variables");
  }
  S3Location location;
  for (const absl::string_view part : absl::StrSplit(path, '/', absl::SkipEmpty())) {
    if (part == "." || part == "..") {
      return absl::InvalidArgumentError("an S3 prefix cannot have a part . or ..");
    }
    absl::StrAppend(&location.prefix, part, "/");
  }

  ASSIGN_OR_RETURN(AwsSettings config, ReadAwsConfig());
  location.ca_file =
      FirstOf({options.ca_file, FirstVariable({"AWS_CA_BUNDLE"}), config["ca_bundle"]});
  location.region = FirstOf(
      {options.region, FirstVariable({"AWS_REGION", "AWS_DEFAULT_REGION"}), config["region"]});
  std::string endpoint =
      FirstOf({options.endpoint, FirstVariable({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"}),
               config["endpoint_url"]});
  // A forgotten endpoint must not send requests to Amazon.
  if (endpoint.empty() && (location.region.empty() || config.contains("services"))) {
    return absl::InvalidArgumentError(
        location.region.empty()
            ? "say where the bucket is: --s3-region for Amazon S3, or --s3-endpoint for another "
              "server"
            : "the AWS profile has a `services` section, which is not read; give --s3-endpoint");
  }
  if (location.region.empty()) location.region = "us-east-1";
  if (!RE2::FullMatch(location.region, R"([\w-]{1,64})")) {
    return absl::InvalidArgumentError("the S3 region must be a name such as eu-west-1");
  }

  // Amazon's certificates do not cover a bucket's name that has dots.
  const bool virtual_host = options.addressing == S3Options::Addressing::kAuto
                                ? endpoint.empty() && RE2::FullMatch(bucket, "[a-z0-9-]+")
                                : options.addressing == S3Options::Addressing::kVirtualHost;
  if (endpoint.empty()) {
    endpoint = absl::StrCat("https://s3.", location.region, ".amazonaws.com",
                            absl::StartsWith(location.region, "cn-") ? ".cn" : "");
  }
  ASSIGN_OR_RETURN(location.bucket_url, BucketUrl(endpoint, bucket, virtual_host));
  return location;
}

}  // namespace telesym
