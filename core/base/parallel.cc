#include "core/base/parallel.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>

namespace telesym {
namespace {

constexpr int kMaxThreads = 64;
// What a main thread usually has, and the demangler needs. The default may be a quarter of it.
constexpr size_t kStackSize = 8 << 20;
// Items differ in cost, so a thread must be able to run some way ahead of a slow one.
constexpr size_t kSlotsPerThread = 16;

// Runs `work` on each thread. `stop` makes the others return after one has thrown.
class Team {
 public:
  Team(absl::FunctionRef<void()> work, absl::FunctionRef<void()> stop) : work_(work), stop_(stop) {}

  void Run(int threads) {
    std::vector<pthread_t> started;
    started.reserve(std::clamp(threads, 1, kMaxThreads));
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, kStackSize);
    for (int i = 1; i < std::min(threads, kMaxThreads); ++i) {
      pthread_t thread;
      if (pthread_create(&thread, &attributes, Work, this) == 0) started.push_back(thread);
    }
    pthread_attr_destroy(&attributes);
    Work(this);
    for (const pthread_t thread : started) pthread_join(thread, nullptr);
    if (exception_) std::rethrow_exception(exception_);
  }

 private:
  static void* Work(void* opaque) {
    Team& team = *static_cast<Team*>(opaque);
    try {
      team.work_();
    } catch (...) {
      if (!team.failed_.exchange(true)) team.exception_ = std::current_exception();
      team.stop_();
    }
    return nullptr;
  }

  absl::FunctionRef<void()> work_;
  absl::FunctionRef<void()> stop_;
  std::atomic<bool> failed_ = false;
  std::exception_ptr exception_;
};

// Item i lives in slot i modulo the number of slots.
class Pipeline {
 public:
  using Stage = absl::FunctionRef<void(size_t)>;

  Pipeline(size_t slots, absl::FunctionRef<bool(size_t)> next, Stage prepare, Stage finish)
      : next_(next), prepare_(prepare), finish_(finish), prepared_(slots) {}

  void Work() {
    std::unique_lock lock(mutex_);
    while (!stopped_ && !(exhausted_ && finished_ == taken_)) {
      if (!finishing_ && prepared_[finished_ % prepared_.size()]) {
        FinishOne(lock);
      } else if (!taking_ && !exhausted_ && taken_ - finished_ < prepared_.size()) {
        PrepareOne(lock);
      } else {
        changed_.wait(lock);
      }
    }
  }

  void Stop() {
    const std::scoped_lock lock(mutex_);
    stopped_ = true;
    changed_.notify_all();
  }

 private:
  // The thread that takes an item also prepares it, while it is in that core's cache.
  void PrepareOne(std::unique_lock<std::mutex>& lock) {
    const size_t slot = taken_ % prepared_.size();
    taking_ = true;
    lock.unlock();
    const bool found = next_(slot);
    lock.lock();
    taking_ = false;
    exhausted_ = !found;
    changed_.notify_all();
    if (!found) return;
    ++taken_;
    lock.unlock();
    prepare_(slot);
    lock.lock();
    prepared_[slot] = true;
  }

  void FinishOne(std::unique_lock<std::mutex>& lock) {
    const size_t slot = finished_ % prepared_.size();
    finishing_ = true;
    lock.unlock();
    finish_(slot);
    lock.lock();
    finishing_ = false;
    prepared_[slot] = false;
    ++finished_;
    changed_.notify_all();
  }

  absl::FunctionRef<bool(size_t)> next_;
  Stage prepare_;
  Stage finish_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<bool> prepared_;
  size_t taken_ = 0;
  size_t finished_ = 0;
  bool taking_ = false;
  bool finishing_ = false;
  bool exhausted_ = false;
  bool stopped_ = false;
};

}  // namespace

void ParallelFor(int threads, size_t count, absl::FunctionRef<void(size_t)> task) {
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i = next++; i < count; i = next++) task(i);
  };
  const auto stop = [&] { next = count; };
  Team(work, stop).Run(std::min<int64_t>(threads, count));
}

namespace parallel_internal {

size_t SlotCount(int threads) { return kSlotsPerThread * std::clamp(threads, 1, kMaxThreads); }

void RunPipeline(int threads, absl::FunctionRef<bool(size_t)> next,
                 absl::FunctionRef<void(size_t)> prepare, absl::FunctionRef<void(size_t)> finish) {
  Pipeline pipeline(SlotCount(threads), next, prepare, finish);
  Team([&] { pipeline.Work(); }, [&] { pipeline.Stop(); }).Run(threads);
}

}  // namespace parallel_internal
}  // namespace telesym
