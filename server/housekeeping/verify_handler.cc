// The handler of VerifyBuilds.

#include "core/base/status_macros.h"
#include "core/base/text.h"
#include "server/cache/libraries.h"
#include "server/housekeeping/verifier.h"
#include "server/rpc/method.h"
#include "spdlog/spdlog.h"

namespace telesym {
namespace {

absl::Status VerifyBuilds(Library& library, const v1::VerifyBuildsRequest& request,
                          const Call& call, v1::VerifyBuildsResponse& response) {
  // A transport expects to be asked by one thread at a time.
  std::mutex mutex;
  const auto cancelled = [&] {
    const std::lock_guard lock(mutex);
    return call.cancelled();
  };
  const Libraries& all = library.all();
  ASSIGN_OR_RETURN(response, VerifyPage(all.store(), library.tenant(),
                                        all.options().converter_version, request, cancelled));
  for (const v1::StoreFinding& finding : response.findings()) {
    spdlog::warn("verify: {}: {}", Printable(finding.key()), Printable(finding.message()));
  }
  return absl::OkStatus();
}

const MethodRegistration kMethods = {Unary(VerifyBuilds)};

}  // namespace
}  // namespace telesym
