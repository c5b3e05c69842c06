// Many threads at once in the caches and the worker pool, for ThreadSanitizer to watch.

#include <array>
#include <atomic>
#include <random>
#include <thread>

#include "absl/strings/str_cat.h"
#include "core/index/builder.h"
#include "gtest/gtest.h"
#include "server/access/executor.h"
#include "server/cache/build_cache.h"
#include "server/cache/name_cache.h"
#include "server/worker/worker_pool.h"

namespace telesym {
namespace {

constexpr int kThreads = 6;
constexpr int kKeys = 8;
constexpr int kRounds = 500;

// Calls step(random) `rounds` times in each thread.
template <typename Step>
void Race(int rounds, const Step& step) {
  std::array<std::jthread, kThreads> threads;
  for (int i = 0; i < kThreads; ++i) {
    threads[i] = std::jthread([&, i] {
      std::mt19937 random(i);
      for (int round = 0; round < rounds; ++round) step(random);
    });
  }
}

// Stands for the store, where each key's version only rises. A thread that has raised one and told
// the cache must never be given an older one.
class CacheThreadsTest : public testing::Test {
 protected:
  // A second passes at each call, so that entries are refreshed too. Ordering would hide races.
  absl::Time Now() { return absl::FromUnixSeconds(seconds_.fetch_add(1, kRelaxed)); }
  int Version(int key) const { return versions_[key].load(kRelaxed); }
  int Raise(int key) { return versions_[key].fetch_add(1, kRelaxed) + 1; }

 private:
  static constexpr auto kRelaxed = std::memory_order_relaxed;

  std::atomic<int64_t> seconds_ = 0;
  std::array<std::atomic<int>, kKeys> versions_ = {};
};

TEST_F(CacheThreadsTest, NoBuildIsOlderThanItsLastForgetting) {
  constexpr uint64_t kCapacity = kKeys / 2 * BuildCache::kMinCharge;
  const File index = File::InMemory().value();
  ASSERT_TRUE(IndexBuilder().Finish(index).ok());
  BuildCache cache(kCapacity, [&] { return Now(); });
  Executor loaders(3);
  Race(kRounds, [&](std::mt19937& random) {
    const int key = static_cast<int>(random() % kKeys);
    const std::string id = absl::StrCat(key);
    const int change = static_cast<int>(random() % 8);
    const int least = change < 2 ? Raise(key) : 0;
    if (change == 0) cache.Forget(id);
    if (change == 1) cache.ForgetIf("", [&](const OpenBuild& build) { return build.id == id; });
    const BuildCache::Ticket ticket = cache.Get(id, [&](const BuildCache::Done& done) {
      loaders.Run([&, key, id, done] {
        done(std::make_shared<const OpenBuild>(
            OpenBuild{id, absl::StrCat(Version(key)), Index::Open(index).value()}));
      });
    });
    const auto build = ticket.build ? ticket.build : ticket.load.get().value();
    EXPECT_EQ(build->id, id);
    EXPECT_GE(std::stoi(build->generation), least);
    EXPECT_LE(cache.charged(), kCapacity);
  });
}

TEST_F(CacheThreadsTest, NoNameIsOlderThanItsLastForgetting) {
  std::optional<Executor> loaders(3);
  NameCache cache(
      [&](const std::string& name, const NameCache::Done& done) {
        loaders->Run([this, name, done] {
          NamedBuilds named;
          named.builds.resize(Version(std::stoi(name)), {ModuleId::Parse("ab").value(), ""});
          done(std::move(named));
        });
      },
      [&] { return Now(); });
  Race(kRounds, [&](std::mt19937& random) {
    const int key = static_cast<int>(random() % kKeys);
    const std::string name = absl::StrCat(key);
    const int change = static_cast<int>(random() % 32);
    const int least = change < 2 ? Raise(key) : 0;
    if (change == 0) cache.Forget(name);
    if (change == 1) cache.ForgetAll();
    const NameCache::Ticket ticket = cache.Get(name);
    const auto known = ticket.known ? ticket.known : ticket.load.get().value();
    EXPECT_GE(std::ssize(known->builds), least);
  });
  loaders.reset();
}

TEST(WorkerPoolThreadsTest, EachCallerGetsItsOwnWorkersAnswer) {
  // The shell plays a worker that ends with the status that its input gives.
  WorkerPool pool({.command = {"/bin/sh", "-c", "read status <&3; exit $status"}, .size = 2});
  Race(8, [&](std::mt19937& random) {
    const std::string code = absl::StrCat(10 + random() % 90);
    const absl::Status status =
        pool.Inspect(File::InMemory(code).value(), std::nullopt, [] { return false; }).status();
    EXPECT_NE(status.message().find(code), absl::string_view::npos) << status;
  });
}

}  // namespace
}  // namespace telesym
