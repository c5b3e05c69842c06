// Retraces the Java methods of one stack into the API's frames.
#pragma once

#include <optional>
#include <string>

#include "core/r8/retracer.h"
#include "server/crash/mappings.h"

namespace telesym::crash {

// A frame's meaning can depend on the one before, so frames must come innermost first.
class StackRetracer {
 public:
  // `thrown` is the obfuscated class of the stack's exception, or empty.
  explicit StackRetracer(std::string thrown) : thrown_(std::move(thrown)) {}

  // `out` has the method as compiled for its only frame, which is replaced if the mapping knows it.
  // The result has views of `frame`.
  r8::RetracedFrame Retrace(const OpenMapping& open, const r8::ObfuscatedFrame& frame,
                            v1::CrashFrame& out);

 private:
  std::string thrown_;
  std::shared_ptr<const OpenBuild> build_;
  r8::WithoutLine without_line_ = {};
  std::optional<r8::Retracer> retracer_;
};

}  // namespace telesym::crash
