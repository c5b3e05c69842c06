// Reads the PEM files of TLS. gRPC takes any text for one, and later fails without saying why.
#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace telesym {

// Each gives the file's text, or none for an empty path. No message holds any of a key.
absl::StatusOr<std::string> ReadCertificates(const std::string& path);
// The key must be that of the first of `certificates`.
absl::StatusOr<std::string> ReadPrivateKey(const std::string& path,
                                           const std::string& certificates);

}  // namespace telesym
