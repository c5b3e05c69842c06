#include "server/upstream/build_fetch.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "core/base/status_macros.h"
#include "core/base/text.h"
#include "core/convert/facts.h"
#include "spdlog/spdlog.h"

namespace telesym {
namespace {

// The protocol's names. A fetched file's Provenance.client is one of them, " from " and the origin.
constexpr char kDebugInfo[] = "debuginfo";
constexpr char kExecutable[] = "executable";
constexpr size_t kMaxNameSize = 255;

std::string PathOf(const ModuleId& id, absl::string_view kind) {
  return absl::StrCat(id.ToString(), "/", kind);
}

bool HasFetched(const BuildRecord& build, absl::string_view kind) {
  return std::ranges::any_of(build.files, [&](const FileRecord& file) {
    return absl::StartsWith(file.provenance().client(), absl::StrCat(kind, " from "));
  });
}

bool LacksExecutable(const BuildRecord& build) {
  return std::ranges::none_of(build.files, [](const FileRecord& file) {
    return Holds(file.facts(), "code") || file.facts().supplement();
  });
}

// Of two errors, the one that says more: a fault, else a miss with a reason.
void KeepWorse(absl::Status& kept, const absl::Status& error) {
  if (absl::IsNotFound(kept) && (!absl::IsNotFound(error) || kept.message().empty())) kept = error;
}

absl::StatusOr<std::vector<ModuleId>> MissingDwzFiles(const Catalog& catalog,
                                                      const BuildRecord& build) {
  ASSIGN_OR_RETURN(const Inputs inputs, GatherInputs(catalog, build));
  std::vector<ModuleId> ids;
  for (absl::string_view key : inputs.missing) {
    if (!absl::ConsumePrefix(&key, "dwz:")) continue;
    if (absl::StatusOr<ModuleId> id = ModuleId::Parse(key); id.ok()) ids.push_back(*std::move(id));
  }
  // Each file names at most one, whatever its worker says.
  while (ids.size() > build.files.size()) ids.pop_back();
  return ids;
}

}  // namespace

std::optional<absl::Status> BuildFetcher::Recall(const ModuleId& id) const {
  absl::Status worst = absl::NotFoundError("");
  for (const char* kind : {kDebugInfo, kExecutable}) {
    for (const auto& server : servers_) {
      const std::optional<absl::Status> known = server->Recall(PathOf(id, kind));
      if (!known) return std::nullopt;
      KeepWorse(worst, *known);
    }
    if (!absl::IsNotFound(worst)) break;
  }
  return worst;
}

absl::Status BuildFetcher::Verify(const BuildRecord& build, Role role, Fetched& file,
                                  const Cancelled& cancelled) const {
  // Checked first, so that an upstream server reaches no other format's reader.
  const absl::StatusOr<std::string> magic = file.contents.Read(0, 4);
  RETURN_IF_ERROR(AsStoreError(magic.status()));
  if (*magic != "\177ELF") return absl::InvalidArgumentError("it is not an ELF file");
  // No ID is given, since a file that has none would take it.
  ASSIGN_OR_RETURN(*file.record.mutable_facts(),
                   workers_.Inspect(file.contents, std::nullopt, cancelled));
  const std::string& id = file.record.facts().id();
  if (id != build.id.ToString()) {
    return absl::InvalidArgumentError(absl::StartsWith(id, "sha256:") ? "it has no build ID"
                                                                      : "it has the ID " + id);
  }
  if (role == Role::kExecutable && !Holds(file.record.facts(), "code")) {
    return absl::InvalidArgumentError("it has no code");
  }
  if (role == Role::kDwz && !Holds(file.record.facts(), "dwz")) {
    return absl::InvalidArgumentError("it is not a dwz file");
  }
  RETURN_IF_ERROR(SetDigest(file.contents, file.record, cancelled));
  if (build.With(file.record, /*replace=*/false).ok()) return absl::OkStatus();
  return absl::InvalidArgumentError("its code is not that of the build's other files");
}

// From the first server that has a sound one.
absl::StatusOr<BuildFetcher::Fetched> BuildFetcher::Download(const BuildRecord& build, Role role,
                                                             const Cancelled& cancelled) const {
  const char* kind = role == Role::kExecutable ? kExecutable : kDebugInfo;
  ASSIGN_OR_RETURN(File scratch, libraries_.store().CreateScratch());
  Fetched file = {std::move(scratch), {}};
  Provenance& provenance = *file.record.mutable_provenance();
  provenance.set_contributed(true);
  provenance.mutable_time()->set_seconds(absl::ToUnixSeconds(absl::Now()));
  const auto check = [&](absl::string_view path) {
    const absl::string_view name = path.substr(path.rfind('/') + 1, kMaxNameSize);
    file.record.set_name(name.empty() ? absl::StrCat(build.id.ToString(), ".", kind)
                                      : ValidUtf8(name));
    return Verify(build, role, file, cancelled);
  };
  absl::Status worst = absl::NotFoundError("");
  for (const auto& server : servers_) {
    if (cancelled()) return absl::CancelledError("the fetch was cancelled");
    provenance.set_client(absl::StrCat(kind, " from ", ValidUtf8(server->origin())));
    const absl::Status got = server->Get(PathOf(build.id, kind), file.contents, check, cancelled);
    if (got.ok()) return file;
    KeepWorse(worst, got);
  }
  return worst;
}

absl::Status BuildFetcher::Store(Library& library, const std::vector<Fetched>& files,
                                 const Cancelled& cancelled) const {
  // There must be room for all of them, or a part would stand for the build.
  FileRecord all = files.back().record;
  all.set_size(0);
  for (const Fetched& file : files) all.set_size(all.size() + file.record.size());
  RETURN_IF_ERROR(library.Admit(all));
  // The lookup converts them together, once.
  const Intake::Options options = {.id = std::nullopt, .replace = false, .wait = false};
  for (const auto& [contents, record] : files) {
    RETURN_IF_ERROR(library.intake().Add(contents, record, options, cancelled).status());
    spdlog::info("fetched {} for {}: {}, {} bytes", record.facts().id(), library.tenant(),
                 Printable(record.provenance().client()), record.size());
  }
  return absl::OkStatus();
}

absl::StatusOr<BuildFetcher::Outcome> BuildFetcher::Fetch(Library& library, const ModuleId& id,
                                                          const Cancelled& cancelled) const {
  ASSIGN_OR_RETURN(BuildRecord build, library.catalog().Read(id));
  const bool has_debug_info = HasFetched(build, kDebugInfo);
  if (!build.files.empty() && !has_debug_info && !HasFetched(build, kExecutable)) {
    return Outcome::kSettled;
  }

  std::vector<Fetched> files;
  absl::Status worst = absl::NotFoundError("");
  const auto add = [&](Role role) {
    absl::StatusOr<Fetched> file = Download(build, role, cancelled);
    if (!file.ok()) return KeepWorse(worst, file.status());
    build.files.push_back(file->record);
    files.push_back(*std::move(file));
  };
  if (!has_debug_info) add(Role::kDebugInfo);
  // An executable must not answer in place of a debug file that may come in a moment.
  if (absl::IsNotFound(worst) && LacksExecutable(build)) add(Role::kExecutable);
  if (build.files.empty()) return worst;

  ASSIGN_OR_RETURN(const std::vector<ModuleId> dwz_ids, MissingDwzFiles(library.catalog(), build));
  for (const ModuleId& dwz_id : dwz_ids) {
    absl::StatusOr<Fetched> dwz = Download({dwz_id, {}}, Role::kDwz, cancelled);
    if (dwz.ok()) {
      // It goes in first, so that the build is never seen without it.
      files.insert(files.begin(), *std::move(dwz));
    } else {
      KeepWorse(worst, dwz.status());
    }
  }
  if (cancelled()) return absl::CancelledError("the fetch was cancelled");
  if (!files.empty()) RETURN_IF_ERROR(Store(library, files, cancelled));
  return absl::IsNotFound(worst) ? Outcome::kSettled : Outcome::kInterrupted;
}

}  // namespace telesym
