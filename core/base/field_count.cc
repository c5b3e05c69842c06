#include "core/base/field_count.h"

#include "google/protobuf/wire_format_lite.h"

namespace telesym {
namespace {

namespace protobuf = google::protobuf;
using Wire = protobuf::internal::WireFormatLite;

// With another wire type, the parser keeps even a known field as an unknown one.
bool IsKnownNumber(const protobuf::FieldDescriptor* field, Wire::WireType wire_type) {
  if (field == nullptr || !protobuf::FieldDescriptor::IsTypePackable(field->type())) return false;
  if (wire_type == Wire::WIRETYPE_LENGTH_DELIMITED) return field->is_repeated();
  return wire_type == Wire::WireTypeForFieldType(static_cast<Wire::FieldType>(field->type()));
}

struct Counter {
  // False at damage or past the limit.
  bool Add(const protobuf::Descriptor& type) {
    for (uint32_t tag = in.ReadTag(); tag != 0; tag = in.ReadTag()) {
      const protobuf::FieldDescriptor* field = type.FindFieldByNumber(Wire::GetTagFieldNumber(tag));
      const Wire::WireType wire_type = Wire::GetTagWireType(tag);
      const bool counts = numbers == KnownNumbers::kCounted || !IsKnownNumber(field, wire_type);
      if (counts && ++count > limit) return false;
      if (wire_type == Wire::WIRETYPE_LENGTH_DELIMITED && field != nullptr &&
          field->message_type() != nullptr) {
        const auto outer = in.ReadLengthAndPushLimit();
        if (!Add(*field->message_type())) return false;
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

  protobuf::io::CodedInputStream& in;
  size_t limit;
  KnownNumbers numbers;
  size_t count = 0;
};

}  // namespace

size_t CountFields(const protobuf::Descriptor& type, protobuf::io::CodedInputStream& in,
                   size_t limit, KnownNumbers numbers) {
  Counter counter = {in, limit, numbers};
  counter.Add(type);
  return counter.count;
}

}  // namespace telesym
