// What both the readers and the daemon know of a file's facts.
#pragma once

#include <algorithm>
#include <cstdint>

#include "absl/strings/string_view.h"
#include "core/convert/file_facts.pb.h"

namespace telesym {

// An APK's limits. Its own size bounds the members that are not deflated.
inline constexpr int kMaxMembers = 1'000;
inline constexpr uint64_t kMaxInflatedTotal = uint64_t{8} << 30;

inline bool Holds(const FileFacts& facts, absl::string_view content) {
  return std::ranges::count(facts.contents(), content) != 0;
}

inline bool IsR8Mapping(const FileFacts& facts) { return facts.format() == "mapping"; }

}  // namespace telesym
