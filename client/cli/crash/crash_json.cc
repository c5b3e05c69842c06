#include "client/cli/crash/crash_json.h"

#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "client/cli/format.h"

namespace telesym::cli {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using Json = nlohmann::ordered_json;

std::string EnumName(const google::protobuf::EnumDescriptor& type, int number) {
  const google::protobuf::EnumValueDescriptor* value = type.FindValueByNumber(number);
  if (value == nullptr) return absl::StrCat("UNKNOWN_", number);
  // The first value is PREFIX_UNSPECIFIED.
  return value->name().substr(type.value(0)->name().rfind('_') + 1);
}

Json Scalar(const Message& message, const FieldDescriptor* field) {
  const google::protobuf::Reflection& fields = *message.GetReflection();
  switch (field->type()) {
    case FieldDescriptor::TYPE_BOOL:
      return fields.GetBool(message, field);
    case FieldDescriptor::TYPE_INT32:
      return fields.GetInt32(message, field);
    case FieldDescriptor::TYPE_UINT32:
      return fields.GetUInt32(message, field);
    case FieldDescriptor::TYPE_UINT64:
      return fields.GetUInt64(message, field);
    case FieldDescriptor::TYPE_FIXED64:
      return Hex(fields.GetUInt64(message, field));
    case FieldDescriptor::TYPE_ENUM:
      return EnumName(*field->enum_type(), fields.GetEnumValue(message, field));
    default:
      return fields.GetString(message, field);
  }
}

// A source frame always has the keys that `telesym symbolize` gives it.
bool IsAlwaysShown(const FieldDescriptor& field) {
  if (field.containing_type() == v1::Frame::descriptor()) {
    return field.number() <= v1::Frame::kColumnFieldNumber;
  }
  return field.name() == "frames" || field.name() == "threads";
}

// No message holds one of its own type, so the depth is that of crash.proto.
Json ToJson(const Message& message) {  // NOLINT(misc-no-recursion)
  const google::protobuf::Reflection& fields = *message.GetReflection();
  Json json = Json::object();
  for (int i = 0; i < message.GetDescriptor()->field_count(); ++i) {
    const FieldDescriptor* field = message.GetDescriptor()->field(i);
    const bool nested = field->type() == FieldDescriptor::TYPE_MESSAGE;
    const int count = field->is_repeated() ? fields.FieldSize(message, field)
                                           : static_cast<int>(fields.HasField(message, field));
    if (count == 0 && !IsAlwaysShown(*field)) continue;
    Json& value = json[field->name()];
    if (!field->is_repeated()) {
      value = nested ? ToJson(fields.GetMessage(message, field)) : Scalar(message, field);
      continue;
    }
    value = Json::array();
    for (int n = 0; n < count; ++n) {
      value.push_back(nested ? ToJson(fields.GetRepeatedMessage(message, field, n))
                             : Json(fields.GetRepeatedString(message, field, n)));
    }
  }
  return json;
}

}  // namespace

std::string CrashJson(const v1::Crash& crash) { return ToJson(crash).dump() + "\n"; }

}  // namespace telesym::cli
