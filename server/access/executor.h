// A fixed set of threads that run tasks: each tenant's in order, and the tenants' by turns.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "server/access/admission.h"

namespace telesym {

// Destruction waits for the running tasks and drops the others.
class Executor {
 public:
  explicit Executor(int threads) {
    for (int i = 0; i < threads; ++i) {
      threads_.emplace_back([this](const std::stop_token& stop) { Work(stop); });
    }
  }
  ~Executor() {
    for (std::jthread& thread : threads_) thread.request_stop();
  }

  // The task works for the same account as this thread.
  void Run(std::function<void()> task) {
    const std::lock_guard lock(mutex_);
    tasks_.Push(Account::Current(), std::move(task));
    added_.notify_one();
  }

 private:
  void Work(const std::stop_token& stop) {
    while (true) {
      std::unique_lock lock(mutex_);
      added_.wait(lock, stop, [&] { return !tasks_.empty(); });
      if (stop.stop_requested()) return;
      const auto [account, task] = tasks_.Pop();
      lock.unlock();
      const Account::Scope scope(account);
      task();
    }
  }

  std::mutex mutex_;
  std::condition_variable_any added_;
  FairQueue<std::function<void()>> tasks_;
  std::vector<std::jthread> threads_;
};

}  // namespace telesym
