// Finds builds by ID, by the start of an ID and by name, without reading through the store.

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "core/base/status_macros.h"
#include "server/http/handlers.h"
#include "server/rpc/describe.h"

namespace telesym::http {
namespace {

constexpr size_t kPageSize = 50;
constexpr size_t kMinPrefixSize = 4;

// Builds are listed in the order of their IDs, so those with one prefix are together.
absl::Status AddPrefixed(const Library& library, const std::string& text,
                         std::vector<ModuleId>& ids) {
  const std::string prefix = absl::AsciiStrToLower(text);
  if (prefix.size() < kMinPrefixSize || !std::ranges::all_of(prefix, absl::ascii_isxdigit)) {
    return absl::OkStatus();
  }
  const std::optional<ModuleId> before = ModuleId::FromValue(
      ModuleId::Kind::kGnu, absl::HexStringToBytes(prefix.size() % 2 == 0 ? prefix : prefix + "0"));
  if (!before) return absl::OkStatus();
  // Each build that is listed costs reads, and most prefixes have one build or none.
  for (std::optional<ModuleId> after = before; ids.size() < NamedBuilds::kMax; after = ids.back()) {
    ASSIGN_OR_RETURN(const std::vector<BuildRecord> builds, library.catalog().List(after, 4));
    if (builds.empty()) break;
    for (const BuildRecord& build : builds) {
      if (!absl::StartsWith(build.id.ToString(), prefix)) return absl::OkStatus();
      ids.push_back(build.id);
    }
  }
  return absl::OkStatus();
}

absl::Status AddNamed(Library& library, const std::string& text, std::vector<ModuleId>& ids) {
  const NameCache::Ticket ticket = library.FindByName(ModuleName(text));
  std::shared_ptr<const NamedBuilds> named = ticket.known;
  if (ticket.load.valid()) {
    if (ticket.load.wait_for(absl::ToChronoSeconds(Call::kMaxWait)) != std::future_status::ready) {
      return absl::UnavailableError("the builds of that name are being read; ask again");
    }
    ASSIGN_OR_RETURN(named, ticket.load.get());
  }
  if (!named->complete) {
    return absl::ResourceExhaustedError(
        absl::StrCat("more than ", NamedBuilds::kMax, " builds have that name; search by ID"));
  }
  for (const NamedBuilds::Build& build : named->builds) ids.push_back(build.id);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<ModuleId>> Matches(Library& library, const std::string& text) {
  if (const absl::StatusOr<ModuleId> id = ModuleId::Parse(text); id.ok()) {
    const absl::StatusOr<Library::Found> found = library.Find(*id);
    if (found.ok()) return std::vector{found->build.id};
    if (!absl::IsNotFound(found.status())) return found.status();
  }
  std::vector<ModuleId> ids;
  RETURN_IF_ERROR(AddPrefixed(library, text, ids));
  RETURN_IF_ERROR(AddNamed(library, text, ids));
  // A file may be named for its ID.
  std::ranges::sort(ids, {}, [](const ModuleId& id) { return std::pair(id.kind(), id.value()); });
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
  return ids;
}

absl::Status AddBuild(Library& library, const ModuleId& id, v1::ListBuildsResponse& page) {
  const absl::StatusOr<Library::Found> found = library.Find(id);
  if (absl::IsNotFound(found.status())) return absl::OkStatus();
  if (absl::IsDataLoss(found.status())) {
    page.add_builds()->set_id(id.ToString());
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(found.status());
  v1::Build& build = *page.add_builds();
  Describe(found->build, build);
  build.clear_members();
  if (found->holder == &library) return absl::OkStatus();
  // Who uploads for the shared tenant is its own affair.
  for (v1::BuildFile& file : *build.mutable_files()) {
    file.clear_uploader();
    file.clear_token_name();
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Response> Search(Libraries& libraries, const Request& request) {
  std::string text;
  uint32_t first = 0;
  for (const auto& [name, value] : request.query) {
    if (name == "q") {
      text = std::string(absl::StripAsciiWhitespace(value));
    } else if (name != "page_token" || (!value.empty() && !absl::SimpleAtoi(value, &first))) {
      return absl::InvalidArgumentError("this route has q, and a page_token from its last reply");
    }
  }
  if (text.empty())
    return absl::InvalidArgumentError("set q to an ID, its start, or a file's name");
  Library& library = libraries.Of(request.caller.tenant);
  ASSIGN_OR_RETURN(const std::vector<ModuleId> ids, Matches(library, text));
  v1::ListBuildsResponse page;
  const size_t end = std::min(ids.size(), first + kPageSize);
  for (size_t i = first; i < end; ++i) RETURN_IF_ERROR(AddBuild(library, ids[i], page));
  if (end < ids.size()) page.set_next_page_token(absl::StrCat(end));
  return JsonResponse(page);
}

}  // namespace telesym::http
