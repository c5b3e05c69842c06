// The way in for every transport: it checks a caller's token, finds room for the call, and runs it
// in the tenant's library.
#pragma once

#include <span>
#include <vector>

#include "server/access/admission.h"
#include "server/access/tokens.h"
#include "server/cache/libraries.h"
#include "server/metrics/metrics.h"
#include "server/rpc/method.h"

namespace telesym {

// A call's messages as a transport gives them.
class CarriedMessages : public Messages {
 public:
  // Why a message could not be read or written.
  const absl::Status& fault() const { return fault_; }

 protected:
  ~CarriedMessages() = default;

  // Keeps the first fault, and says whether there has been none.
  bool Check(const absl::Status& status) {
    fault_.Update(status);
    return fault_.ok();
  }

 private:
  absl::Status fault_;
};

// Thread-safe. `authorization` is the value of that header, or empty.
class Gateway {
 public:
  // A method, with all that can be known before a call.
  struct Entry {
    const Method& method;
    const google::protobuf::MethodDescriptor& descriptor;
    Scopes scopes;  // A caller needs one of them.
    Resource slots;
    metrics::CallMeter meter;
  };

  struct Admitted {
    Caller caller;
    Permit permit;
  };

  // With null `tokens`, every caller is the default tenant's administrator. All must outlive it.
  Gateway(Libraries& libraries, const Tokens* tokens, Admission& admission);

  std::span<const Entry> entries() const { return entries_; }
  bool needs_tokens() const { return tokens_ != nullptr; }
  Admission& admission() const { return admission_; }

  // These come before a request is read. They give UNAUTHENTICATED without a known token,
  // PERMISSION_DENIED if it has none of the scopes, and UNAVAILABLE if there is no room.
  absl::StatusOr<Admitted> Admit(const Entry& entry, absl::string_view authorization) const;
  absl::StatusOr<Admitted> Admit(Scopes scopes, absl::string_view authorization) const;

  // Runs a call that was admitted as `call.caller`. A stream ends if its token is withdrawn.
  absl::Status Serve(const Entry& entry, absl::string_view authorization, const Permit& permit,
                     const Call& call, CarriedMessages& messages) const;

 private:
  class GuardedMessages;

  absl::StatusOr<Caller> Authorize(Scopes scopes, absl::string_view authorization) const;
  absl::StatusOr<Admitted> FindRoom(Caller caller, Resource slots) const;

  Libraries& libraries_;
  const Tokens* const tokens_;
  Admission& admission_;
  std::vector<Entry> entries_;
};

}  // namespace telesym
