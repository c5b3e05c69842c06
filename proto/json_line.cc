#include "proto/json_line.h"

#include <nlohmann/json.hpp>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "core/base/json_text.h"
#include "google/protobuf/timestamp.pb.h"
#include "google/protobuf/util/time_util.h"

namespace telesym {
namespace {

namespace protobuf = google::protobuf;
using Field = protobuf::FieldDescriptor;
using Json = nlohmann::ordered_json;
using protobuf::Message;
using protobuf::Reflection;

std::string EnumName(const protobuf::EnumDescriptor& type, int number) {
  const protobuf::EnumValueDescriptor* value = type.FindValueByNumber(number);
  if (value == nullptr) return absl::StrCat("UNKNOWN_", number);
  // The first value is PREFIX_UNSPECIFIED.
  return value->name().substr(type.value(0)->name().rfind('_') + 1);
}

// `index` is for a repeated field.
Json Scalar(const Message& message, const Field* field, int index) {
  const Reflection& fields = *message.GetReflection();
  const auto get = [&](auto single, auto repeated) {
    return field->is_repeated() ? (fields.*repeated)(message, field, index)
                                : (fields.*single)(message, field);
  };
  switch (field->cpp_type()) {
    case Field::CPPTYPE_BOOL:
      return get(&Reflection::GetBool, &Reflection::GetRepeatedBool);
    case Field::CPPTYPE_INT32:
      return get(&Reflection::GetInt32, &Reflection::GetRepeatedInt32);
    case Field::CPPTYPE_INT64:
      return get(&Reflection::GetInt64, &Reflection::GetRepeatedInt64);
    case Field::CPPTYPE_UINT32:
      return get(&Reflection::GetUInt32, &Reflection::GetRepeatedUInt32);
    case Field::CPPTYPE_UINT64: {
      const uint64_t number = get(&Reflection::GetUInt64, &Reflection::GetRepeatedUInt64);
      if (field->type() == Field::TYPE_FIXED64) return absl::StrCat("0x", absl::Hex(number));
      return number;
    }
    case Field::CPPTYPE_FLOAT:
      return get(&Reflection::GetFloat, &Reflection::GetRepeatedFloat);
    case Field::CPPTYPE_DOUBLE:
      return get(&Reflection::GetDouble, &Reflection::GetRepeatedDouble);
    case Field::CPPTYPE_ENUM:
      return EnumName(*field->enum_type(),
                      get(&Reflection::GetEnumValue, &Reflection::GetRepeatedEnumValue));
    default: {
      const std::string text = get(&Reflection::GetString, &Reflection::GetRepeatedString);
      return field->type() == Field::TYPE_BYTES ? absl::Base64Escape(text) : text;
    }
  }
}

// No printed message holds one of its own type, so the schema bounds the depth.
// NOLINTNEXTLINE(misc-no-recursion)
Json ToJson(const Message& message, absl::FunctionRef<bool(const Field&)> is_always_shown) {
  if (const auto* time = dynamic_cast<const protobuf::Timestamp*>(&message)) {
    return protobuf::util::TimeUtil::ToString(*time);
  }
  const Reflection& fields = *message.GetReflection();
  Json json = Json::object();
  for (int i = 0; i < message.GetDescriptor()->field_count(); ++i) {
    const Field* field = message.GetDescriptor()->field(i);
    const bool nested = field->type() == Field::TYPE_MESSAGE;
    const int count = field->is_repeated() ? fields.FieldSize(message, field)
                                           : static_cast<int>(fields.HasField(message, field));
    if (count == 0 && (field->has_presence() || !is_always_shown(*field))) continue;
    Json& value = json[field->name()];
    if (!field->is_repeated()) {
      value = nested ? ToJson(fields.GetMessage(message, field), is_always_shown)
                     : Scalar(message, field, 0);
      continue;
    }
    value = Json::array();
    for (int n = 0; n < count; ++n) {
      value.push_back(nested ? ToJson(fields.GetRepeatedMessage(message, field, n), is_always_shown)
                             : Scalar(message, field, n));
    }
  }
  return json;
}

}  // namespace

std::string JsonLine(const Message& message) {
  return JsonLine(message, [](const Field&) { return true; });
}

std::string JsonLine(const Message& message,
                     absl::FunctionRef<bool(const Field&)> is_always_shown) {
  return JsonText(ToJson(message, is_always_shown)) + "\n";
}

}  // namespace telesym
