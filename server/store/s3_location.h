// Works out a bucket's URL from the options, the AWS variables and the AWS config file.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "server/store/store_options.h"

namespace telesym {

struct S3Location {
  std::string bucket_url;  // With no slash at its end.
  std::string prefix;      // Empty, or ends in a slash.
  std::string region;
  std::string ca_file;
};

// `url` is s3://BUCKET[/PREFIX]. No error quotes a URL, which might hold a password.
absl::StatusOr<S3Location> LocateS3(absl::string_view url, const S3Options& options);

}  // namespace telesym
