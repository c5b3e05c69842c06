#include "server/housekeeping/verify_command.h"

#include "absl/strings/str_cat.h"
#include "core/base/status_macros.h"
#include "core/base/text.h"
#include "proto/json_line.h"
#include "server/catalog/keys.h"
#include "server/housekeeping/collector.h"
#include "server/housekeeping/verifier.h"
#include "spdlog/spdlog.h"

namespace telesym {
namespace {

std::string PlainLine(const v1::StoreFinding& finding) {
  const char* separator = finding.build_id().empty() ? "" : " ";
  return Printable(absl::StrCat(finding.tenant(), separator, finding.build_id(), ": ",
                                finding.message())) +
         "\n";
}

absl::Status VerifyTenant(ObjectStore& store, const std::string& tenant, int converter_version,
                          const VerifyOptions& options, std::ostream& out) {
  v1::VerifyBuildsRequest request;
  request.set_repair(options.repair);
  request.set_quick(options.quick);
  uint64_t builds = 0;
  uint64_t files = 0;
  uint64_t found = 0;
  uint64_t repaired = 0;
  do {
    ASSIGN_OR_RETURN(const v1::VerifyBuildsResponse page,
                     VerifyPage(store, tenant, converter_version, request, NeverCancelled));
    builds += page.build_count();
    files += page.file_count();
    for (const v1::StoreFinding& finding : page.findings()) {
      out << (options.json ? JsonLine(finding) : PlainLine(finding)) << std::flush;
      ++found;
      repaired += finding.repaired() ? 1 : 0;
    }
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
  spdlog::info("{}: builds {}, files {}, problems {}, repaired {}", tenant, builds, files, found,
               repaired);
  return found == repaired ? absl::OkStatus() : absl::DataLossError("the store is damaged");
}

}  // namespace

absl::Status VerifyStore(ObjectStore& store, int converter_version, const VerifyOptions& options,
                         std::ostream& out) {
  ASSIGN_OR_RETURN(const std::vector<std::string> tenants, ListTenants(store));
  // A mistyped path must not pass for a sound store.
  if (tenants.empty()) return absl::NotFoundError("the store is empty; check --store");
  RETURN_IF_ERROR(CheckStoreFormat(store));
  absl::Status result;
  for (const std::string& tenant : tenants) {
    const absl::Status status = VerifyTenant(store, tenant, converter_version, options, out);
    if (absl::IsUnavailable(status)) {
      spdlog::error("{} was not checked to its end: {}", tenant, Printable(status.message()));
    }
    result.Update(status);
  }
  return result;
}

}  // namespace telesym
