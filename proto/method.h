// Finds a method of the API from the type of its request, which no two methods share.
#pragma once

#include <string>

#include "google/protobuf/descriptor.h"

namespace telesym {

// Null if no method in the message's own file takes it.
inline const google::protobuf::MethodDescriptor* MethodTaking(
    const google::protobuf::Descriptor& request) {
  const google::protobuf::FileDescriptor& file = *request.file();
  for (int s = 0; s < file.service_count(); ++s) {
    for (int m = 0; m < file.service(s)->method_count(); ++m) {
      if (file.service(s)->method(m)->input_type() == &request) return file.service(s)->method(m);
    }
  }
  return nullptr;
}

// Such as "/telesym.v1.ArtifactService/GetBuild".
inline std::string PathOf(const google::protobuf::MethodDescriptor& method) {
  return "/" + method.service()->full_name() + "/" + method.name();
}

}  // namespace telesym
