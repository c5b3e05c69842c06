// Chooses the R8 mapping for a Java class. A mapping with another ID than the code's is never used.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "core/r8/mapping.h"
#include "server/crash/reply.h"

namespace telesym::crash {

struct OpenMapping {
  std::shared_ptr<const OpenBuild> build;
  r8::Mapping mapping;
};

struct MappingChoice {
  std::optional<OpenMapping> open;  // If empty, `failure` says why.
  Failure failure = {};
};

// The `r8:` ID that a frame's source file holds from AGP 8.12 on, or an empty string.
std::string MappingIdInFile(absl::string_view source_file);

class Mappings {
 public:
  Mappings(Builds& builds, Reply& reply);

  // For code that names its mapping's ID, or is in an APK that one may be tied to, or both.
  MappingChoice ForCode(const std::string& mapping_id, const OpenBuild* apk);
  // For any other code: the mapping that its crash's frames name in `own_ids` or else, of the
  // request's mappings, the one that has the class.
  MappingChoice ForClass(absl::string_view class_name, const std::set<std::string>& own_ids);

  // Those of the code that the request names, and the named ones that such code does not rule out.
  std::span<const OpenMapping> defaults() const { return defaults_; }

 private:
  void AddDefault(MappingChoice choice);

  Builds& builds_;
  std::vector<OpenMapping> named_;
  std::vector<OpenMapping> defaults_;
  // Why a mapping that belongs among the defaults is not there.
  std::optional<Failure> lacking_;
};

}  // namespace telesym::crash
