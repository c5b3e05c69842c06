// Cuts a lookup of any size into requests, and puts the replies together.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/cpp/answers.h"
#include "client/cpp/options.h"

namespace telesym::client {

struct Batch {
  // On the wire this is also a SymbolizeStreamRequest.
  v1::SymbolizeColumnsRequest request;
  // The lookup needs no other request, if this one goes well.
  bool whole = false;
  absl::Time deadline;
};

struct Reply {
  // Not yet checked.
  google::protobuf::RepeatedPtrField<v1::ModuleColumns> modules;
  std::shared_ptr<const Tables> tables;
};

// Sends one batch, retrying if the daemon is unavailable.
using Exchange = absl::FunctionRef<absl::StatusOr<Reply>(const Batch&)>;

absl::StatusOr<std::vector<ModuleAnswers>> LookUp(std::span<const v1::Module> modules,
                                                  const SymbolizeOptions& options,
                                                  absl::Duration timeout, Exchange exchange);

}  // namespace telesym::client
