#include "server/rpc/value_count.h"

#include "absl/strings/str_cat.h"
#include "core/base/field_count.h"

namespace telesym {

absl::Status TooManyValues() {
  return absl::ResourceExhaustedError(
      absl::StrCat("the request has more fields than the limit of ", kMaxValues, "; split it"));
}

absl::StatusOr<size_t> CountValues(const google::protobuf::Descriptor& type,
                                   google::protobuf::io::ZeroCopyInputStream& bytes) {
  google::protobuf::io::CodedInputStream in(&bytes);
  const size_t count = CountFields(type, in, kMaxValues, KnownNumbers::kCounted);
  if (count > kMaxValues) return TooManyValues();
  return count;
}

}  // namespace telesym
