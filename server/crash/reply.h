// Builds the answer to one request, within the limit on its size.
#pragma once

#include <string>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "core/crash/report.h"
#include "server/crash/builds.h"

namespace telesym::crash {

class Reply {
 public:
  // Notes the builds that the request names and that could not be opened.
  Reply(const Builds& builds, v1::SymbolizedReport& out);

  // Counts the frame, and notes why it has no lines or, if that was in doubt, how it was read.
  absl::Status CountFrame(const Frame& parsed, const v1::CrashFrame& frame);
  // Counts bytes that will be part of the reply.
  absl::Status Charge(size_t size);
  // A sentence is kept once, and there are only so many.
  void Note(absl::string_view sentence);

  v1::SymbolizedReport& out() { return out_; }

 private:
  v1::SymbolizedReport& out_;
  absl::flat_hash_set<std::string> noted_;
  size_t size_ = 0;
};

}  // namespace telesym::crash
