// The settings and credentials that AWS's tools keep in variables and in ~/.aws.
#pragma once

#include <initializer_list>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "absl/status/statusor.h"

namespace telesym {

// The value of the first of these variables that has one.
std::string FirstVariable(std::initializer_list<const char*> names);

// By name, in lower case.
using AwsSettings = std::map<std::string, std::string>;

// The chosen profile's part of the config file. Empty if there is no such file or part.
absl::StatusOr<AwsSettings> ReadAwsConfig();

struct AwsCredentials {
  std::string access_key;
  std::string secret_key;
  std::string session_token;
};

// Thread-safe. No error quotes a value or a line of the file.
class AwsCredentialSource {
 public:
  // From the variables if they are set, else from the credentials file.
  static absl::StatusOr<std::unique_ptr<AwsCredentialSource>> Open();

  // Follows the file as it changes. While it is missing or unsound, the last sound ones stand.
  AwsCredentials Current();

 private:
  absl::Status Reload();

  std::string path_;  // Empty if the variables are used.
  std::string profile_;

  std::mutex mutex_;
  AwsCredentials credentials_;
  std::string sound_text_;
  absl::Status last_reload_;
};

}  // namespace telesym
