#include "client/cli/crash/crash_json.h"

#include "proto/json_line.h"

namespace telesym::cli {
namespace {

// A source frame always has the keys that `telesym symbolize` gives it.
bool IsAlwaysShown(const google::protobuf::FieldDescriptor& field) {
  if (field.containing_type() == v1::Frame::descriptor()) {
    return field.number() <= v1::Frame::kColumnFieldNumber;
  }
  return field.name() == "frames" || field.name() == "threads";
}

}  // namespace

std::string CrashJson(const v1::Crash& crash) { return JsonLine(crash, IsAlwaysShown); }

}  // namespace telesym::cli
