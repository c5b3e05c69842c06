#include "server/cache/code_maps.h"

#include <tuple>

#include "absl/time/clock.h"
#include "core/base/status_macros.h"
#include "core/convert/conflict.h"
#include "spdlog/spdlog.h"

namespace telesym {
namespace {

// They all have the same code. One with sections tells it from data. Null if there is none.
const FileRecord* BinaryOf(const BuildRecord& build) {
  const auto order = [](const FileRecord& file) {
    return std::tuple(file.facts().coarse_code_ranges(), absl::string_view(file.sha256()));
  };
  const FileRecord* best = nullptr;
  for (const FileRecord& file : build.files) {
    if (file.facts().code_segments().empty()) continue;
    if (best == nullptr || order(file) < order(*best)) best = &file;
  }
  return best;
}

}  // namespace

std::string CodeMaps::KeyOf(const BuildRecord& build, const FileRecord& binary) const {
  return keys_.CodeMap(build.id, binary.sha256(), converter_version_);
}

BuildOrError CodeMaps::Remember(const BuildRecord& build, const FileRecord& binary, Index index) {
  OpenBuild open = {build.id.ToString(), "", std::move(index)};
  open.code = {CodeFacts(binary.facts())};
  auto shared = std::make_shared<const OpenBuild>(std::move(open));
  const std::lock_guard lock(mutex_);
  if (open_.size() >= next_sweep_) {
    absl::erase_if(open_, [](const auto& entry) { return entry.second.expired(); });
    next_sweep_ = 2 * open_.size() + 16;
  }
  open_[KeyOf(build, binary)] = shared;
  return shared;
}

std::optional<BuildOrError> CodeMaps::Find(const BuildRecord& build) {
  const FileRecord* binary = BinaryOf(build);
  if (binary == nullptr) return absl::NotFoundError("the build is stored without its code");
  const std::string key = KeyOf(build, *binary);
  {
    const std::lock_guard lock(mutex_);
    if (const auto found = open_.find(key); found != open_.end()) {
      if (auto open = found->second.lock()) return open;
    }
  }
  const absl::StatusOr<File> file = store_.Fetch(key);
  absl::StatusOr<Index> index = file.ok() ? OpenStoredIndex(*file) : file.status();
  if (absl::IsNotFound(index.status()) || absl::IsDataLoss(index.status())) return std::nullopt;
  RETURN_IF_ERROR(AsStoreError(index.status()));
  return Remember(build, *binary, *std::move(index));
}

BuildOrError CodeMaps::Make(const BuildRecord& build, const Cancelled& cancelled) {
  if (std::optional<BuildOrError> found = Find(build)) return *std::move(found);
  const absl::Time start = absl::Now();
  const FileRecord& binary = *BinaryOf(build);
  ASSIGN_OR_RETURN(const File blob, catalog_.FetchBlob(binary));
  ASSIGN_OR_RETURN(const File out, store_.CreateScratch());
  RETURN_IF_ERROR(workers_.MapCode(blob, out, cancelled));
  absl::StatusOr<Index> index = Index::Open(out);
  if (absl::IsDataLoss(index.status())) return absl::InternalError(index.status().message());
  RETURN_IF_ERROR(AsStoreError(index.status()));
  spdlog::info("mapped the code of {} in {:.2f} s: {} bytes", build.id.ToString(),
               absl::ToDoubleSeconds(absl::Now() - start), index->size());

  const absl::Status stored = store_.Put(KeyOf(build, binary), out);
  if (!stored.ok()) spdlog::warn("{}", stored.ToString());
  // The stored copy gives the scratch file's space back, but the map serves without one.
  if (std::optional<BuildOrError> copy = Find(build); copy && copy->ok()) return *std::move(copy);
  return Remember(build, binary, *std::move(index));
}

void CodeMaps::DropOthers(const BuildRecord& build) {
  const FileRecord* binary = BinaryOf(build);
  const absl::Status status = DeleteFolder(store_, keys_.CodeMapFolder(build.id),
                                           binary == nullptr ? "" : KeyOf(build, *binary));
  if (!status.ok()) spdlog::warn("an unused code map stays: {}", status.ToString());
}

}  // namespace telesym
