#include "server/metrics/measured_store.h"

#include "server/metrics/metrics.h"

namespace telesym::metrics {
namespace {

bool IsFault(const absl::Status& status) {
  return !status.ok() && !absl::IsNotFound(status) && !absl::IsAlreadyExists(status);
}

template <typename T>
bool IsFault(const absl::StatusOr<T>& result) {
  return IsFault(result.status());
}

template <typename Operation>
auto Measure(absl::string_view name, Operation operation) {
  const Stopwatch watch;
  auto result = operation();
  CountStoreOperation(name, IsFault(result), watch.Seconds());
  return result;
}

class MeasuredStore final : public ObjectStore {
 public:
  explicit MeasuredStore(std::unique_ptr<ObjectStore> store) : store_(std::move(store)) {}

  absl::Status Put(const std::string& key, const File& contents) override {
    return Measure("put", [&] { return store_->Put(key, contents); });
  }
  absl::Status PutIfAbsent(const std::string& key, const File& contents) override {
    return Measure("put_if_absent", [&] { return store_->PutIfAbsent(key, contents); });
  }
  absl::Status Sync(const std::string& key) override {
    return Measure("sync", [&] { return store_->Sync(key); });
  }
  absl::StatusOr<std::string> Read(const std::string& key, uint64_t offset,
                                   uint64_t size) override {
    return Measure("read", [&] { return store_->Read(key, offset, size); });
  }
  absl::StatusOr<File> Fetch(const std::string& key) override {
    return Measure("fetch", [&] { return store_->Fetch(key); });
  }
  absl::StatusOr<std::vector<ObjectInfo>> List(const std::string& folder, const std::string& after,
                                               uint64_t limit) override {
    return Measure("list", [&] { return store_->List(folder, after, limit); });
  }
  absl::Status Delete(const std::string& key) override {
    return Measure("delete", [&] { return store_->Delete(key); });
  }
  absl::StatusOr<File> CreateScratch() override {
    return Measure("create_scratch", [&] { return store_->CreateScratch(); });
  }

 private:
  const std::unique_ptr<ObjectStore> store_;
};

}  // namespace

std::unique_ptr<ObjectStore> Measured(std::unique_ptr<ObjectStore> store) {
  return std::make_unique<MeasuredStore>(std::move(store));
}

}  // namespace telesym::metrics
