// The debuginfod protocol, answered with the stored files as they were uploaded.

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "core/base/status_macros.h"
#include "core/base/text.h"
#include "core/convert/facts.h"
#include "server/http/handlers.h"

namespace telesym::http {
namespace {

bool Has(const FileRecord& file, absl::string_view content) {
  return file.facts().format() == "elf" && Holds(file.facts(), content);
}

// These two give 0 for a file that will not do.
int RankAsExecutable(const FileRecord& file) { return Has(file, "code") ? 1 : 0; }

int RankAsDebugInfo(const FileRecord& file) {
  if (Has(file, "dwarf") || Has(file, "dwz")) return 2;
  // A client keeps what it gets, so a binary without DWARF would hide a later debug file.
  return Has(file, "symtab") && !Has(file, "code") ? 1 : 0;
}

// A DWARF 5 dwz file has no build ID. It is asked for by its checksum.
absl::StatusOr<Library::Found> FindByChecksum(Library& library, const ModuleId& id,
                                              const absl::Status& not_found) {
  const std::string key = "dwz:" + absl::BytesToHexString(id.value());
  ASSIGN_OR_RETURN(const std::vector<ModuleId> providers, library.catalog().PossibleProviders(key));
  for (const ModuleId& provider : providers) {
    ASSIGN_OR_RETURN(BuildRecord build, library.catalog().Read(provider));
    std::erase_if(build.files, [&](const FileRecord& file) {
      return file.provenance().contributed() ||
             std::ranges::count(file.facts().provides(), key) == 0;
    });
    if (!build.files.empty()) return Library::Found{&library, std::move(build)};
  }
  return not_found;
}

absl::StatusOr<Library::Found> FindBuild(Libraries& libraries, const Request& request) {
  ASSIGN_OR_RETURN(const ModuleId id, ModuleId::Parse(request.arguments[0]));
  if (id.kind() != ModuleId::Kind::kGnu) {
    return absl::InvalidArgumentError("debuginfod takes only GNU build IDs");
  }
  Library& library = libraries.Of(request.caller.tenant);
  absl::StatusOr<Library::Found> found = library.Find(id);
  // Another spelling, such as Breakpad's, leads to a file that has a different ID.
  if (found.ok() && found->build.id != id && PaddedSpelling(found->build.id) != id) {
    found = absl::NotFoundError("no file has the build ID " + id.ToString());
  }
  if (absl::IsNotFound(found.status())) found = FindByChecksum(library, id, found.status());
  const std::string& shared = libraries.options().shared_tenant;
  if (absl::IsNotFound(found.status()) && !shared.empty()) {
    found = FindByChecksum(libraries.Of(shared), id, found.status());
  }
  return found;
}

Pairs HeadersOf(const FileRecord& file) {
  const absl::Time uploaded = absl::FromUnixSeconds(file.provenance().time().seconds());
  Pairs headers = {
      {"X-DEBUGINFOD-SIZE", absl::StrCat(file.size())},
      {"Last-Modified", absl::FormatTime("%a, %d %b %Y %T GMT", uploaded, absl::UTCTimeZone())}};
  std::string name = Printable(file.name());
  if (const size_t member = name.rfind("!/"); member != std::string::npos) {
    headers.emplace_back("X-DEBUGINFOD-ARCHIVE", name.substr(0, member));
    name.erase(0, member + 1);
  }
  headers.emplace_back("X-DEBUGINFOD-FILE", name);
  return headers;
}

absl::StatusOr<Response> ServeBest(Libraries& libraries, const Request& request,
                                   int (*rank)(const FileRecord&), absl::string_view what) {
  ASSIGN_OR_RETURN(const Library::Found found, FindBuild(libraries, request));
  // Of files that rank alike the largest is likely to say most.
  const auto best = std::ranges::max_element(found.build.files, {}, [&](const FileRecord& file) {
    return std::tuple(rank(file), file.size(), file.sha256());
  });
  if (best == found.build.files.end() || rank(*best) == 0) {
    return absl::NotFoundError(
        absl::StrCat("build ", found.build.id.ToString(), " has no ELF file with ", what));
  }
  uint64_t limit = 0;
  if (absl::SimpleAtoi(request.Header("x-debuginfod-maxsize"), &limit) && limit != 0 &&
      best->size() > limit) {
    return ErrorResponse(absl::OutOfRangeError("the file is larger than DEBUGINFOD_MAXSIZE"), 406);
  }
  ASSIGN_OR_RETURN(File blob, found.holder->catalog().FetchBlob(*best));
  found.holder->NoteUse(found.build.id);
  return Response{.type = kBinary, .file = std::move(blob), .headers = HeadersOf(*best)};
}

}  // namespace

absl::StatusOr<Response> DebugInfo(Libraries& libraries, const Request& request) {
  return ServeBest(libraries, request, RankAsDebugInfo, "debug information");
}

absl::StatusOr<Response> Executable(Libraries& libraries, const Request& request) {
  return ServeBest(libraries, request, RankAsExecutable, "code");
}

// Only a worker may parse an upload. On 503, and on no other status, elfutils' client fetches the
// whole file and takes the section from that.
absl::StatusOr<Response> Section(Libraries& libraries, const Request& request) {
  RETURN_IF_ERROR(FindBuild(libraries, request).status());
  return ErrorResponse(
      absl::UnimplementedError("sections are not served; fetch the debuginfo or the executable"),
      503);
}

absl::StatusOr<Response> Source(Libraries& /*libraries*/, const Request& /*request*/) {
  return absl::NotFoundError("the daemon stores no source files");
}

}  // namespace telesym::http
