// Symbolizes one crash, whose frames may arrive in several parts.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/crash/report.h"
#include "server/crash/mappings.h"
#include "server/crash/module_frames.h"
#include "server/crash/stack_retracer.h"

namespace telesym::crash {

class CrashSymbolizer {
 public:
  // `retraced` is set for a Java frame that has a mapping. A failure ends the update.
  using Visit = absl::FunctionRef<absl::Status(const Frame& frame, const v1::CrashFrame& answer,
                                               const r8::RetracedFrame* retraced)>;

  // Resolves and visits the frames that `crash` has gained, with earlier ones as evidence. Until
  // the crash is `whole`, the time does not grow with what came before.
  absl::Status Update(const Crash& crash, bool whole, Builds& builds, Mappings& mappings,
                      Visit visit);

  // The threads that the last Update looked at, in order. No other has changed.
  const std::vector<size_t>& updated() const { return updated_; }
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

  void FindUpdated(const Crash& crash, bool whole);

  std::vector<Stack> stacks_;
  std::vector<size_t> updated_;
  size_t own_thread_ = 0;  // The last one whose role is kThread.
  ModuleGrouper grouper_;
  // The mappings that the crash's own frames name.
  std::set<std::string> mapping_ids_;
};

}  // namespace telesym::crash
