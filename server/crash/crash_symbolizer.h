// Symbolizes one crash, whose frames may arrive in several parts.
#pragma once

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/crash/report.h"
#include "server/crash/mappings.h"
#include "server/crash/stack_retracer.h"

namespace telesym::crash {

class CrashSymbolizer {
 public:
  // `retraced` is set for a Java frame that has a mapping. A failure ends the update.
  using Visit = absl::FunctionRef<absl::Status(const Frame& frame, const v1::CrashFrame& answer,
                                               const r8::RetracedFrame* retraced)>;

  // Resolves and visits the frames that `crash` has gained, with all its frames as evidence.
  absl::Status Update(const Crash& crash, Builds& builds, Mappings& mappings, Visit visit);

  // The class of a thread's exception in the source. It needs an Update of that thread.
  const std::string& ExceptionClass(size_t thread) const { return stacks_[thread].exception_class; }

  // It needs an Update of the whole crash.
  v1::Crash Finish(const Crash& crash, bool hide_runtime) &&;

 private:
  struct Stack {
    StackRetracer retracer;
    std::string exception_class = {};
    google::protobuf::RepeatedPtrField<v1::CrashFrame> frames = {};
  };

  std::vector<Stack> stacks_;
};

}  // namespace telesym::crash
