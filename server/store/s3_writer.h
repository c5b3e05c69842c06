// Writes objects to S3: whole, in parts, or only if absent.
#pragma once

#include <string>

#include "server/store/s3_client.h"

namespace telesym {

// Each returns the object's ETag, which may be empty if a reply was lost. Faults are UNAVAILABLE.
absl::StatusOr<std::string> PutS3Object(S3Client& client, const std::string& key,
                                        const File& contents);
// ALREADY_EXISTS if another call wrote the key. In one request, so for at most 5 GiB.
absl::StatusOr<std::string> PutS3ObjectIfAbsent(S3Client& client, const std::string& key,
                                                const File& contents);

// Fails unless the bucket can be written, and its server keeps the promise of PutS3ObjectIfAbsent.
absl::Status CheckConditionalWrites(S3Client& client);

}  // namespace telesym
