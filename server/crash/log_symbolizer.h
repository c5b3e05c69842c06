// Symbolizes text a part at a time: the same lines come back, with their frames filled in.
#pragma once

#include <cstdint>

#include "absl/container/flat_hash_map.h"
#include "core/base/bytes.h"
#include "core/crash/text_parser.h"
#include "server/crash/crash_symbolizer.h"
#include "server/crash/reply.h"

namespace telesym::crash {

class LogSymbolizer {
 public:
  // Which crashes end with a part, beside those that their writers end.
  enum class End { kNone, kQuiet, kAll };

  explicit LogSymbolizer(uint64_t lines_before = 0) : parser_(lines_before) {}

  // `text` is whole lines. After a failure the object is of no further use.
  absl::Status Add(Bytes text, End end, Builds& builds, Reply& reply);

 private:
  class Part;

  TextParser parser_;
  // The crashes under way, by their first lines.
  absl::flat_hash_map<uint64_t, CrashSymbolizer> crashes_;
  // The last line of the last part that ended the quiet crashes.
  uint64_t quiet_since_ = 0;
};

}  // namespace telesym::crash
