#include "server/rpc/gateway.h"

#include "absl/container/flat_hash_map.h"
#include "core/base/status_macros.h"
#include "proto/method.h"
#include "server/metrics/metrics.h"
#include "server/rpc/scopes.h"

namespace telesym {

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
  };
  const auto found = kScopes.find(method.name());
  return found == kScopes.end() ? Scopes{kAdminScope} : found->second;
}

namespace {

// Checks the token again for each request, since a stream may last for ever.
class GuardedMessages final : public Messages {
 public:
  GuardedMessages(Messages& messages, absl::FunctionRef<absl::Status()> check)
      : messages_(messages), check_(check) {}

  bool Read(google::protobuf::MessageLite& request) override {
    if (!messages_.Read(request)) return false;
    status_.Update(check_());
    return status_.ok();
  }
  bool Write(const google::protobuf::MessageLite& response) override {
    return messages_.Write(response);
  }

  const absl::Status& status() const { return status_; }

 private:
  Messages& messages_;
  const absl::FunctionRef<absl::Status()> check_;
  absl::Status status_;
};

absl::Status AdmitAndRun(const Gateway& gateway, const Method& method,
                         const google::protobuf::MethodDescriptor& descriptor,
                         absl::string_view authorization, Call& call, Messages& messages) {
  const Scopes scopes = ScopesOf(descriptor);
  ASSIGN_OR_RETURN(call.caller, gateway.Admit(authorization, scopes));
  Library& library = gateway.LibraryOf(call.caller);
  if (!gateway.needs_tokens() || !descriptor.client_streaming())
    return method.serve(library, call, messages);
  const auto check = [&]() -> absl::Status {
    ASSIGN_OR_RETURN(const Caller now, gateway.Admit(authorization, scopes));
    if (now.tenant == call.caller.tenant && now.scopes == call.caller.scopes)
      return absl::OkStatus();
    return absl::UnavailableError("the token's tenant or scopes have changed; call again");
  };
  GuardedMessages guarded(messages, check);
  const absl::Status status = method.serve(library, call, guarded);
  return guarded.status().ok() ? status : guarded.status();
}

}  // namespace

absl::StatusOr<Caller> Gateway::Admit(absl::string_view authorization, Scopes scopes) const {
  if (tokens_ == nullptr) return Caller();
  ASSIGN_OR_RETURN(Caller caller, tokens_->Authenticate(authorization));
  if (caller.May(scopes)) return caller;
  return absl::PermissionDeniedError(
      absl::StrCat("this needs the scope ", ScopeNames(scopes, " or "), ", and the token has ",
                   ScopeNames(caller.scopes)));
}

absl::Status Gateway::Serve(const Method& method, absl::string_view authorization, Call call,
                            Messages& messages) const {
  const google::protobuf::MethodDescriptor& descriptor = *MethodTaking(*method.request());
  const metrics::Stopwatch watch;
  metrics::AddCallsInFlight(1);
  absl::Status status = AdmitAndRun(*this, method, descriptor, authorization, call, messages);
  metrics::AddCallsInFlight(-1);
  metrics::CountCall(descriptor.name(), status.code(), watch.Seconds());
  return status;
}

}  // namespace telesym
