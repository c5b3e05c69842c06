#include "server/cache/indexer.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "core/base/status_macros.h"
#include "core/base/text.h"
#include "core/convert/conflict.h"
#include "server/cache/fallback.h"
#include "server/catalog/generation.h"
#include "server/store/file_system.h"
#include "spdlog/spdlog.h"

namespace telesym {
namespace {

// Without this, every request for such a build would set a worker going again.
constexpr absl::Duration kFailureLifetime = absl::Minutes(10);

// A larger index stays in the page cache, which the kernel can reclaim, and opens sooner.
constexpr uint64_t kMaxCopiedIndex = 64 << 20;

// So that the order of the uploads makes no difference.
std::vector<FileRecord> ByDigest(std::vector<FileRecord> files) {
  std::ranges::sort(files, {}, &FileRecord::sha256);
  return files;
}

// Adds what the records say and the index does not.
OpenBuild Complete(OpenBuild open, const Inputs& inputs) {
  open.needs = inputs.needs;
  open.missing = inputs.missing;
  open.disputed = inputs.disputed;
  for (const FileRecord& file : inputs.build.files) {
    open.code.push_back(CodeFacts(file.facts()));
    open.file_names.push_back(file.name());
  }
  open.is_apk = inputs.build.id.kind() == ModuleId::Kind::kApk;
  const FileRecord& first = *std::ranges::min_element(inputs.build.files, {}, &FileRecord::sha256);
  for (const Member& member : first.facts().members()) {
    // A symbol file has no code, and must not stand for its library.
    if (member.error().empty() && member.facts().code_segments().empty()) continue;
    auto& members = member.has_file_offset() ? open.members : open.compressed_members;
    OpenBuild::Member& out = members.emplace_back(OpenBuild::Member{
        member.name(), member.file_offset(), member.size(), member.facts(), member.error(), {}});
    for (const CodeSegment& segment : member.facts().code_segments()) {
      out.segments.push_back({FileOffset{segment.file_offset()},
                              VirtualAddress{segment.virtual_address()}, segment.file_size()});
    }
  }
  std::ranges::sort(open.members, {}, &OpenBuild::Member::file_offset);
  return open;
}

}  // namespace

absl::StatusOr<Index> OpenStoredIndex(const File& file) {
  ASSIGN_OR_RETURN(const uint64_t size, file.Size());
  if (size > kMaxCopiedIndex) return Index::Open(file);
  ASSIGN_OR_RETURN(const File copy, File::InMemory());
  const int error = FileSystem::Real().Copy(file, copy);
  // A bad sector spoils an index as any other damage does.
  if (error == EIO) return absl::DataLossError("the index cannot be read");
  if (error != 0) return absl::ErrnoToStatus(error, "cannot read an index");
  return Index::Open(copy);
}

// The blobs' names count, so that a failure is not held against a file that has been mended.
std::string Indexer::MemoryKey(const BuildRecord& build, const Inputs& inputs) const {
  const std::string blobs = absl::StrJoin(build.Blobs(), " ");
  return absl::StrCat(GenerationOf(build), " ", inputs.disputed, " ",
                      absl::Hash<std::string>()(blobs));
}

std::string Indexer::GenerationOf(const BuildRecord& build) const {
  return telesym::GenerationOf(build, converter_version_);
}

absl::StatusOr<OpenBuild> Indexer::OpenStored(const BuildRecord& build) const {
  absl::StatusOr<OpenBuild> full = OpenStored(build, GenerationOf(build));
  if (!absl::IsNotFound(full.status()) || !MayFallBack(build)) return full;
  return OpenStored(build, FallbackGeneration(GenerationOf(build), workers_));
}

absl::StatusOr<OpenBuild> Indexer::OpenStored(const BuildRecord& build,
                                              std::string generation) const {
  ASSIGN_OR_RETURN(const File file, store_.Fetch(keys_.Index(build.id, generation)));
  absl::StatusOr<Index> index = OpenStoredIndex(file);
  if (absl::IsDataLoss(index.status())) {
    spdlog::warn("{}: {}; it will be made again", build.id.ToString(), index.status().ToString());
    return absl::NotFoundError("no sound index");
  }
  RETURN_IF_ERROR(AsStoreError(index.status()));
  spdlog::debug("opened the index of {}", build.id.ToString());
  return OpenBuild{build.id.ToString(), std::move(generation), *std::move(index), {}};
}

absl::StatusOr<OpenBuild> Indexer::Convert(const BuildRecord& build, const Job& job) const {
  const absl::Time start = absl::Now();
  absl::flat_hash_set<absl::string_view> provided;
  for (const FileRecord& record : build.files) {
    provided.insert(record.facts().provides().begin(), record.facts().provides().end());
  }
  std::vector<NamedFile> files;
  for (const FileRecord& record : ByDigest(build.files)) {
    ASSIGN_OR_RETURN(File blob, record.blob() == job.new_blob ? catalog_.FetchNewBlob(record)
                                                              : catalog_.FetchBlob(record));
    const auto& keys = record.facts().provides();
    const bool incomplete = std::ranges::any_of(
        record.facts().needs(), [&](const std::string& key) { return !provided.contains(key); });
    files.push_back({record.name(), std::move(blob), {keys.begin(), keys.end()}, incomplete});
  }
  ASSIGN_OR_RETURN(const File out, store_.CreateScratch());
  RETURN_IF_ERROR(workers_.Convert(files, job.dwarf, out, job.cancelled));
  absl::StatusOr<Index> index = OpenStoredIndex(out);
  if (absl::IsDataLoss(index.status())) return absl::InternalError(index.status().message());
  RETURN_IF_ERROR(AsStoreError(index.status()));

  std::string generation = GenerationOf(build);
  if (job.dwarf == WorkerPool::Dwarf::kLeaveOut) {
    generation = FallbackGeneration(generation, workers_);
  }
  // An index can be made again, so one that cannot be stored still serves.
  const absl::Status stored = store_.Put(keys_.Index(build.id, generation), out);
  if (!stored.ok()) spdlog::warn("{}", stored.ToString());
  spdlog::info("indexed {} in {:.2f} s: {} bytes", build.id.ToString(),
               absl::ToDoubleSeconds(absl::Now() - start), index->size());
  return OpenBuild{build.id.ToString(), std::move(generation), *std::move(index), {}};
}

absl::StatusOr<OpenBuild> Indexer::OpenOrConvert(const BuildRecord& build, const Job& job) const {
  absl::StatusOr<OpenBuild> stored = OpenStored(build, GenerationOf(build));
  return absl::IsNotFound(stored.status()) ? Convert(build, job) : std::move(stored);
}

// Tries without the supplements, then each file alone, and merges those that work.
absl::StatusOr<OpenBuild> Indexer::Salvage(const Inputs& inputs, const absl::Status& failure,
                                           const Job& job) const {
  const BuildRecord& build = inputs.build;
  if (!inputs.supplements.empty()) {
    absl::StatusOr<OpenBuild> own = OpenOrConvert(build, job);
    if (own.ok()) own->left_out.push_back({"its supplements", "", failure});
    if (!IsLasting(own.status())) return own;
  }
  if (build.files.size() == 1) return failure;
  BuildRecord sound = {build.id, {}};
  std::vector<OpenBuild::LeftOut> left_out;
  for (const FileRecord& file : ByDigest(build.files)) {
    absl::Status alone = OpenOrConvert({build.id, {file}}, job).status();
    if (alone.ok()) {
      sound.files.push_back(file);
    } else if (IsLasting(alone)) {
      left_out.push_back({file.name(), file.sha256(), alone});
    } else {
      return alone;
    }
  }
  if (sound.files.empty() || left_out.empty()) return failure;
  ASSIGN_OR_RETURN(OpenBuild rest, OpenOrConvert(sound, job));
  rest.left_out = std::move(left_out);
  return rest;
}

// Some of a build's DWARF is better than none, so leaving it all out comes last.
absl::StatusOr<OpenBuild> Indexer::Recover(const Inputs& inputs, const absl::Status& failure,
                                           const Job& job) const {
  absl::StatusOr<OpenBuild> salvaged = Salvage(inputs, failure, job);
  const bool lacks_dwarf = salvaged.ok()
                               ? salvaged->index.properties().symbol_source != SymbolSource::kDwarf
                               : IsLasting(salvaged.status());
  const BuildRecord build = AllFiles(inputs);
  if (!lacks_dwarf || failure != workers_.OutOfMemory() || !MayFallBack(build)) return salvaged;
  absl::StatusOr<OpenBuild> fallback =
      Convert(build, {job.cancelled, job.new_blob, WorkerPool::Dwarf::kLeaveOut});
  return IsLasting(fallback.status()) ? std::move(salvaged) : std::move(fallback);
}

BuildOrError Indexer::Remember(const std::string& key, const Inputs& inputs,
                               absl::StatusOr<OpenBuild> result) {
  if (!result.ok() && !IsLasting(result.status())) return result.status();
  const absl::Time now = absl::Now();
  const std::lock_guard lock(mutex_);
  if (memories_.size() >= next_sweep_) {
    absl::erase_if(memories_, [&](const auto& entry) {
      return entry.second.build.expired() && entry.second.failure_expiry < now;
    });
    next_sweep_ = 2 * memories_.size() + 16;
  }
  Memory& memory = memories_[key];
  if (!result.ok()) {
    memory = {{}, result.status(), now + kFailureLifetime};
    return result.status();
  }
  std::shared_ptr<const OpenBuild> build = memory.build.lock();
  if (!build || IsFallback(*build)) {
    NoteFallback(AllFiles(inputs), workers_, *result);
    build = std::make_shared<const OpenBuild>(Complete(*std::move(result), inputs));
  }
  memory = {build, {}};
  return build;
}

std::optional<BuildOrError> Indexer::Find(const Inputs& inputs) {
  const BuildRecord build = AllFiles(inputs);
  const std::string key = MemoryKey(build, inputs);
  std::shared_ptr<const OpenBuild> open;
  {
    const std::lock_guard lock(mutex_);
    if (const auto found = memories_.find(key); found != memories_.end()) {
      open = found->second.build.lock();
      if (open && !IsFallback(*open)) return open;
      if (absl::Now() < found->second.failure_expiry) return found->second.failure;
    }
  }
  // A daemon with more memory may since have made the full index.
  absl::StatusOr<OpenBuild> stored =
      open ? OpenStored(build, GenerationOf(build)) : OpenStored(build);
  if (open && !stored.ok()) return open;
  if (absl::IsNotFound(stored.status())) return std::nullopt;
  return Remember(key, inputs, std::move(stored));
}

BuildOrError Indexer::Make(const Inputs& inputs, const Cancelled& cancelled,
                           absl::string_view new_blob) {
  const BuildRecord build = AllFiles(inputs);
  const std::string key = MemoryKey(build, inputs);
  const std::string generation = GenerationOf(build);
  {
    std::unique_lock lock(mutex_);
    while (in_progress_.contains(generation)) {
      if (cancelled()) return CallCancelled();
      made_.wait_for(lock, absl::ToChronoMilliseconds(kCancellationInterval));
    }
    if (auto open = memories_[key].build.lock()) return open;
    in_progress_.insert(generation);
  }
  const absl::Cleanup done = [&] {
    const std::lock_guard lock(mutex_);
    in_progress_.erase(generation);
    made_.notify_all();
  };
  const Job job = {cancelled, new_blob};
  absl::StatusOr<OpenBuild> result = OpenOrConvert(build, job);
  if (IsLasting(result.status())) {
    spdlog::warn("cannot index {}: {}", build.id.ToString(), Printable(result.status().message()));
    result = Recover(inputs, result.status(), job);
  }
  return Remember(key, inputs, std::move(result));
}

void Indexer::DropOtherIndexes(const Inputs& inputs) {
  const BuildRecord build = AllFiles(inputs);
  const absl::Status status =
      DeleteFolder(store_, keys_.IndexFolder(build.id), keys_.Index(build.id, GenerationOf(build)));
  if (!status.ok()) spdlog::warn("an unused index stays: {}", status.ToString());
}

}  // namespace telesym
