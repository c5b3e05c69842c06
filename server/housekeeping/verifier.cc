#include "server/housekeeping/verifier.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "core/base/status_macros.h"
#include "core/base/text.h"
#include "core/index/index.h"
#include "server/catalog/generation.h"
#include "server/catalog/upkeep.h"
#include "server/store/parallel.h"

namespace telesym {
namespace {

using Page = v1::VerifyBuildsResponse;

constexpr uint32_t kMaxPageSize = 1000;
constexpr absl::Duration kPageTime = absl::Seconds(5);
// A build may lack thousands of pointers, and a page must fit in a reply.
constexpr int kMaxFindings = 1000;
constexpr uint64_t kMaxIndexInMemory = 4 << 20;
constexpr char kRepairAdvice[] = "run verify with --repair";

struct Scope {
  ObjectStore& store;
  const std::string& tenant;
  const Keys keys;
  const Catalog catalog;
  const int converter_version;
  const v1::VerifyBuildsRequest& request;
  const Cancelled& cancelled;
};

v1::StoreFinding& AddFinding(const Scope& scope, v1::StoreFindingKind kind, const std::string& key,
                             absl::string_view message, Page& page) {
  v1::StoreFinding& finding = *page.add_findings();
  finding.set_kind(kind);
  finding.set_tenant(scope.tenant);
  finding.set_key(ValidUtf8(key));
  finding.set_message(ValidUtf8(message));
  return finding;
}

// Checks one build as of one entry of its log.
class BuildCheck {
 public:
  BuildCheck(const Scope& scope, EntryName log)
      : scope_(scope), store_(scope.store), keys_(scope.keys), log_(std::move(log)) {}

  absl::StatusOr<Page> Run() && {
    const absl::StatusOr<BuildRecord> build = scope_.catalog.ReadEntry(log_.id, log_.number);
    if (build.ok() && build->files.empty()) return Page();
    page_.set_build_count(1);
    RETURN_IF_ERROR(build.ok() ? Check(*build)
                               : Judge(build.status(), v1::STORE_FINDING_KIND_DAMAGED_MANIFEST,
                                       keys_.LogEntry(log_.id, log_.number)));
    return std::move(page_);
  }

 private:
  v1::StoreFinding& Add(v1::StoreFindingKind kind, const std::string& key,
                        absl::string_view message) {
    v1::StoreFinding& finding = AddFinding(scope_, kind, key, message, page_);
    finding.set_build_id(log_.id.ToString());
    return finding;
  }

  // Makes a finding of an object's failure, unless it is the whole store that fails.
  absl::Status Judge(const absl::Status& failure, v1::StoreFindingKind kind,
                     const std::string& key) {
    if (failure.ok() || absl::IsCancelled(failure)) return failure;
    if (!absl::IsUnavailable(failure)) {
      Add(kind, key, failure.message());
      return absl::OkStatus();
    }
    RETURN_IF_ERROR(CheckStoreFormat(store_));
    Add(v1::STORE_FINDING_KIND_UNREADABLE, key,
        absl::StrCat(failure.message(),
                     "; verify again and, if it stays, look at the disk and the permissions"));
    return absl::OkStatus();
  }

  absl::Status Check(const BuildRecord& build) {
    for (const FileRecord& file : build.files) RETURN_IF_ERROR(CheckFile(file));
    RETURN_IF_ERROR(CheckPointers(build));
    return scope_.request.quick() ? absl::OkStatus() : CheckIndexes(build);
  }

  absl::Status CheckFile(const FileRecord& file) {
    page_.set_file_count(page_.file_count() + 1);
    page_.set_file_bytes(page_.file_bytes() + file.size());
    const BlobCheck check = scope_.request.quick() ? BlobCheck::kSize : BlobCheck::kDigest;
    const absl::Status status = CheckBlob(store_, keys_, file, check, scope_.cancelled);
    if (status.ok()) return absl::OkStatus();
    RETURN_IF_ERROR(Judge(status,
                          absl::IsNotFound(status) ? v1::STORE_FINDING_KIND_MISSING_FILE
                                                   : v1::STORE_FINDING_KIND_DAMAGED_FILE,
                          keys_.Blob(file.blob())));
    v1::StoreFinding& finding = *page_.mutable_findings()->rbegin();
    finding.set_file_name(file.name());
    finding.set_file_sha256(file.sha256());
    return absl::OkStatus();
  }

  absl::Status CheckPointers(const BuildRecord& build) {
    std::set<std::string> pointers;
    for (const FileRecord& file : build.files) {
      for (std::string& key : PointersOf(keys_, build.id, file)) pointers.insert(std::move(key));
    }
    std::vector<std::string> lost;
    for (const std::string& key : pointers) {
      const absl::StatusOr<bool> exists = Exists(store_, key);
      RETURN_IF_ERROR(Judge(exists.status(), v1::STORE_FINDING_KIND_UNREADABLE, key));
      if (!exists.value_or(true)) lost.push_back(key);
    }
    const bool repair = scope_.request.repair();
    if (repair) RETURN_IF_ERROR(RestorePointers(store_, keys_, build.id, lost));
    for (const std::string& key : lost) {
      Add(v1::STORE_FINDING_KIND_MISSING_POINTER, key,
          absl::StrCat("the pointer ", key, repair ? " was" : " is", " missing; ",
                       repair ? "it has been restored" : kRepairAdvice))
          .set_repaired(repair);
    }
    return absl::OkStatus();
  }

  // Those of other files or converters are never opened here, and may be of another version.
  absl::Status CheckIndexes(const BuildRecord& build) {
    const int version = scope_.converter_version;
    std::set<std::string> current;
    const absl::StatusOr<Inputs> inputs = GatherInputs(scope_.catalog, build);
    RETURN_IF_ERROR(
        Judge(inputs.status(), v1::STORE_FINDING_KIND_UNREADABLE, keys_.IndexFolder(build.id)));
    if (inputs.ok()) {
      for (std::string& key : IndexKeysOf(keys_, *inputs, version)) current.insert(std::move(key));
    }
    for (const std::string& folder : {keys_.IndexFolder(build.id), keys_.CodeMapFolder(build.id)}) {
      const auto objects = store_.List(folder, "", ObjectStore::kAll);
      RETURN_IF_ERROR(Judge(objects.status(), v1::STORE_FINDING_KIND_UNREADABLE, folder));
      if (!objects.ok()) continue;
      for (const ObjectInfo& object : *objects) {
        const std::string name(WithoutVariant(object.key));
        if (current.contains(name)) RETURN_IF_ERROR(CheckIndex(object));
      }
    }
    return absl::OkStatus();
  }

  absl::Status CheckIndex(const ObjectInfo& object) {
    // Not by Fetch, which would push the indexes in use out of the disk cache.
    ASSIGN_OR_RETURN(const File copy,
                     object.size <= kMaxIndexInMemory ? File::InMemory() : store_.CreateScratch());
    absl::Status status = ReadInPieces(store_, object.key, [&](absl::string_view piece) {
      return scope_.cancelled() ? CallCancelled() : AsStoreError(copy.Write(AsBytes(piece)));
    });
    if (absl::IsNotFound(status)) return absl::OkStatus();
    if (!status.ok()) return Judge(status, v1::STORE_FINDING_KIND_UNREADABLE, object.key);
    page_.set_index_count(page_.index_count() + 1);
    status = Index::Open(copy).status();
    if (!absl::IsDataLoss(status)) return AsStoreError(status);
    const bool repair = scope_.request.repair();
    if (repair) RETURN_IF_ERROR(store_.Delete(object.key));
    Add(v1::STORE_FINDING_KIND_DAMAGED_INDEX, object.key,
        absl::StrCat(status.message(), "; ",
                     repair ? "it has been removed, and is made again when needed" : kRepairAdvice))
        .set_repaired(repair);
    return absl::OkStatus();
  }

  const Scope& scope_;
  ObjectStore& store_;
  const Keys& keys_;
  const EntryName log_;
  Page page_;
};

// What a later entry has dropped is no loss.
absl::StatusOr<Page> CheckLatest(const Scope& scope, EntryName log) {
  while (true) {
    ASSIGN_OR_RETURN(Page page, BuildCheck(scope, log).Run());
    if (page.findings().empty()) return page;
    ASSIGN_OR_RETURN(const uint64_t length, scope.catalog.LogLength(log.id));
    if (length == log.number) return page;
    log.number = length;
  }
}

absl::StatusOr<Page> CheckOne(const Scope& scope) {
  if (!scope.request.page_token().empty()) {
    return absl::InvalidArgumentError("id cannot go with page_token");
  }
  ASSIGN_OR_RETURN(const ModuleId asked, ModuleId::Parse(scope.request.id()));
  ASSIGN_OR_RETURN(const ModuleId id, scope.catalog.OwnId(asked));
  ASSIGN_OR_RETURN(const uint64_t length, scope.catalog.LogLength(id));
  return CheckLatest(scope, {id, length});
}

// The results for the first of `logs`: at least one, and as many as time and room allow.
absl::StatusOr<std::vector<Page>> CheckSome(const Scope& scope,
                                            const std::vector<EntryName>& logs) {
  const absl::Time end = absl::Now() + kPageTime;
  std::vector<Page> results(logs.size());
  std::mutex mutex;
  size_t started = 0;
  int findings = 0;
  RETURN_IF_ERROR(InParallel(logs.size(), [&](size_t) -> absl::Status {
    if (scope.cancelled()) return CallCancelled();
    std::unique_lock lock(mutex);
    if (started > 0 && (absl::Now() > end || findings >= kMaxFindings)) return absl::OkStatus();
    const size_t i = started++;
    lock.unlock();
    ASSIGN_OR_RETURN(results[i], CheckLatest(scope, logs[i]));
    lock.lock();
    findings += results[i].findings_size();
    return absl::OkStatus();
  }));
  results.resize(started);
  return results;
}

}  // namespace

absl::StatusOr<Page> VerifyPage(ObjectStore& store, const std::string& tenant,
                                int converter_version, const v1::VerifyBuildsRequest& request,
                                const Cancelled& cancelled) {
  const Keys keys(tenant);
  const Scope scope = {store, tenant, keys, {store, keys}, converter_version, request, cancelled};
  if (!request.id().empty()) return CheckOne(scope);
  std::optional<ModuleId> after;
  if (!request.page_token().empty()) {
    const absl::StatusOr<ModuleId> id = ModuleId::Parse(request.page_token());
    if (!id.ok()) return absl::InvalidArgumentError("page_token did not come from VerifyBuilds");
    after = *id;
  }
  const uint32_t size =
      request.page_size() == 0 ? kMaxPageSize : std::min(request.page_size(), kMaxPageSize);
  ASSIGN_OR_RETURN(const Catalog::Logs logs, scope.catalog.ListLogs(after, size));
  ASSIGN_OR_RETURN(const std::vector<Page> results, CheckSome(scope, logs.ends));

  Page page;
  for (const Page& result : results) {
    page.mutable_findings()->MergeFrom(result.findings());
    page.set_build_count(page.build_count() + result.build_count());
    page.set_file_count(page.file_count() + result.file_count());
    page.set_file_bytes(page.file_bytes() + result.file_bytes());
    page.set_index_count(page.index_count() + result.index_count());
  }
  std::string next_start;
  if (logs.more || results.size() < logs.ends.size()) {
    const ModuleId& last = logs.ends[results.size() - 1].id;
    page.set_next_page_token(last.ToString());
    next_start = keys.EndOfLog(last);
  }
  for (const std::string& key : logs.strays) {
    if (!next_start.empty() && key > next_start) break;
    AddFinding(scope, v1::STORE_FINDING_KIND_STRAY_OBJECT, key,
               key +
                   " is no entry of a build's log, and stops collection; remove it, or use the "
                   "release that wrote it",
               page);
  }
  return page;
}

}  // namespace telesym
