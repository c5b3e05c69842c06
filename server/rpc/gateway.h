// The way in for every transport: it checks a caller's token, and finds the tenant's library.
#pragma once

#include "server/access/tokens.h"
#include "server/cache/libraries.h"
#include "server/rpc/method.h"

namespace telesym {

// Thread-safe. `authorization` is the value of that header, or empty.
class Gateway {
 public:
  // With null `tokens`, every caller is the default tenant's administrator. Both must outlive it.
  Gateway(Libraries& libraries, const Tokens* tokens) : libraries_(libraries), tokens_(tokens) {}

  // UNAUTHENTICATED without a known token, and PERMISSION_DENIED if it has none of `scopes`.
  absl::StatusOr<Caller> Admit(absl::string_view authorization, Scopes scopes) const;
  Library& LibraryOf(const Caller& caller) const { return libraries_.Of(caller.tenant); }
  bool needs_tokens() const { return tokens_ != nullptr; }

  // Admits the caller to the method, and runs it. A stream ends if its token is withdrawn.
  absl::Status Serve(const Method& method, absl::string_view authorization, Call call,
                     Messages& messages) const;

 private:
  Libraries& libraries_;
  const Tokens* const tokens_;
};

}  // namespace telesym
