#include "server/rpc/value_count.h"

#include "absl/strings/str_cat.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/wire_format_lite.h"

namespace telesym {
namespace {

namespace protobuf = google::protobuf;
using Wire = protobuf::internal::WireFormatLite;

// False at damage or past the limit. No request holds its own type, so the schema bounds the depth.
bool Count(const protobuf::Descriptor& type, protobuf::io::CodedInputStream& in, size_t& count) {
  for (uint32_t tag = in.ReadTag(); tag != 0; tag = in.ReadTag()) {
    const protobuf::FieldDescriptor* field = type.FindFieldByNumber(Wire::GetTagFieldNumber(tag));
    const Wire::WireType wire_type = Wire::GetTagWireType(tag);
    const bool delimited = wire_type == Wire::WIRETYPE_LENGTH_DELIMITED;
    if (++count > kMaxValues) return false;
    if (delimited && field != nullptr && field->message_type() != nullptr) {
      const auto outer = in.ReadLengthAndPushLimit();
      if (!Count(*field->message_type(), in, count)) return false;
      in.PopLimit(outer);
      continue;
    }
    const int start = in.CurrentPosition();
    const bool sound = Wire::SkipField(&in, tag);
    // The parser keeps each field of a group, though it knows none.
    if (wire_type == Wire::WIRETYPE_START_GROUP) count += (in.CurrentPosition() - start) / 2;
    if (!sound) return false;
  }
  return true;
}

}  // namespace

absl::Status TooManyValues() {
  return absl::ResourceExhaustedError(
      absl::StrCat("the request has more fields than the limit of ", kMaxValues, "; split it"));
}

absl::StatusOr<size_t> CountValues(const protobuf::Descriptor& type,
                                   protobuf::io::ZeroCopyInputStream& bytes) {
  protobuf::io::CodedInputStream in(&bytes);
  size_t count = 0;
  Count(type, in, count);
  if (count > kMaxValues) return TooManyValues();
  return count;
}

}  // namespace telesym
