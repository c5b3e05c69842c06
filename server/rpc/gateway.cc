#include "server/rpc/gateway.h"

#include <algorithm>
#include <thread>

#include "absl/container/flat_hash_map.h"
#include "core/base/status_macros.h"
#include "proto/method.h"

namespace telesym {
namespace {

// A method that is not listed is for administrators.
Scopes ScopesOf(const google::protobuf::MethodDescriptor& method) {
  constexpr Scopes kSend = kContributeScope | kUploadScope;
  // A token on a device must not list the builds whose symbols it could then read out.
  constexpr Scopes kBrowse = kUploadScope | kDownloadScope;
  static const absl::flat_hash_map<absl::string_view, Scopes> kScopes = {
      {"Symbolize", kSymbolizeScope},
      {"SymbolizeColumns", kSymbolizeScope},
      {"SymbolizeStream", kSymbolizeScope},
      {"SymbolizeCrash", kSymbolizeScope},
      {"SymbolizeLog", kSymbolizeScope},
      {"SymbolizeProfile", kSymbolizeScope},
      {"FindFunction", kSymbolizeScope},
      {"IdentifyModule", kSymbolizeScope},
      {"FindMissing", kSend},
      {"Upload", kSend},
      {"GetUploadOffset", kSend},
      {"GetBuild", kSymbolizeScope | kSend | kDownloadScope},
      {"ListBuilds", kBrowse},
      {"ListWanted", kBrowse},
      {"ExportBuild", kDownloadScope},
      {"DeleteBuild", kAdminScope},
      {"VerifyBuilds", kAdminScope},
  };
  const auto found = kScopes.find(method.name());
  return found == kScopes.end() ? Scopes{kAdminScope} : found->second;
}

Resource SlotsOf(const google::protobuf::MethodDescriptor& method) {
  if (!method.client_streaming()) return Resource::kCalls;
  return method.server_streaming() ? Resource::kStreams : Resource::kUploads;
}

}  // namespace

// A stream may last for ever, so each request has its token checked again, and keeps to the rate.
class Gateway::GuardedMessages final : public Messages {
 public:
  GuardedMessages(const Gateway& gateway, const Entry& entry, absl::string_view authorization,
                  const Call& call, Messages& messages)
      : gateway_(gateway),
        entry_(entry),
        authorization_(authorization),
        call_(call),
        messages_(messages) {}

  bool Read(google::protobuf::MessageLite& request) override {
    if (!messages_.Read(request)) return false;
    // The first request was counted when the call was admitted.
    if (entry_.slots == Resource::kStreams && std::exchange(begun_, true)) status_.Update(Pace());
    if (gateway_.needs_tokens()) status_.Update(CheckToken());
    return status_.ok();
  }
  bool Write(const google::protobuf::MessageLite& response) override {
    return messages_.Write(response);
  }

  const absl::Status& status() const { return status_; }

 private:
  // It waits where a call would be refused, since ending a stream would lose its state.
  absl::Status Pace() const {
    while (true) {
      const std::chrono::nanoseconds wait = Account::Current()->TryRequest();
      if (wait.count() == 0) return absl::OkStatus();
      if (call_.cancelled()) return CallCancelled();
      std::this_thread::sleep_for(std::min(wait, absl::ToChronoNanoseconds(kCancellationInterval)));
    }
  }

  absl::Status CheckToken() const {
    ASSIGN_OR_RETURN(const Caller now, gateway_.Authorize(entry_.scopes, authorization_));
    if (now.tenant == call_.caller.tenant && now.scopes == call_.caller.scopes)
      return absl::OkStatus();
    return absl::UnavailableError("the token's tenant or scopes have changed; call again");
  }

  const Gateway& gateway_;
  const Entry& entry_;
  const absl::string_view authorization_;
  const Call& call_;
  Messages& messages_;
  bool begun_ = false;
  absl::Status status_;
};

Gateway::Gateway(Libraries& libraries, const Tokens* tokens, Admission& admission)
    : libraries_(libraries), tokens_(tokens), admission_(admission) {
  for (const Method& method : AllMethods()) {
    const google::protobuf::MethodDescriptor& descriptor = *MethodTaking(*method.request());
    entries_.push_back({method, descriptor, ScopesOf(descriptor), SlotsOf(descriptor),
                        metrics::CallMeter(descriptor.name())});
  }
}

absl::StatusOr<Caller> Gateway::Authorize(Scopes scopes, absl::string_view authorization) const {
  if (tokens_ == nullptr) return Caller();
  ASSIGN_OR_RETURN(Caller caller, tokens_->Authenticate(authorization));
  if (caller.May(scopes)) return caller;
  return absl::PermissionDeniedError(
      absl::StrCat("this needs the scope ", ScopeNames(scopes, " or "), ", and the token has ",
                   ScopeNames(caller.scopes)));
}

absl::StatusOr<Gateway::Admitted> Gateway::FindRoom(Caller caller, Resource slots) const {
  ASSIGN_OR_RETURN(Permit permit, admission_.Admit(caller.tenant, slots));
  return Admitted{std::move(caller), std::move(permit)};
}

absl::StatusOr<Gateway::Admitted> Gateway::Admit(const Entry& entry,
                                                 absl::string_view authorization) const {
  absl::StatusOr<Caller> caller = Authorize(entry.scopes, authorization);
  if (caller.ok()) return FindRoom(*std::move(caller), entry.slots);
  entry.meter.Count(caller.status().code(), 0);
  return caller.status();
}

absl::StatusOr<Gateway::Admitted> Gateway::Admit(Scopes scopes,
                                                 absl::string_view authorization) const {
  ASSIGN_OR_RETURN(Caller caller, Authorize(scopes, authorization));
  return FindRoom(std::move(caller), Resource::kCalls);
}

absl::Status Gateway::Serve(const Entry& entry, absl::string_view authorization,
                            const Permit& permit, const Call& call,
                            CarriedMessages& messages) const {
  const metrics::Stopwatch watch;
  const Account::Scope scope(&permit.account());
  metrics::AddCallsInFlight(1);
  GuardedMessages guarded(*this, entry, authorization, call, messages);
  absl::Status status = entry.method.serve(
      libraries_.Of(call.caller.tenant), call,
      entry.slots == Resource::kCalls ? static_cast<Messages&>(messages) : guarded);
  if (!guarded.status().ok()) status = guarded.status();
  // The handler took it for the end of the requests, or for a client that has gone.
  if (!messages.fault().ok()) status = messages.fault();
  metrics::AddCallsInFlight(-1);
  entry.meter.Count(status.code(), watch.Seconds());
  return status;
}

}  // namespace telesym
