// Tests of threads and of the handling of pages, on which a conversion's speed rests.

#include "core/base/parallel.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <latch>
#include <new>
#include <numeric>
#include <thread>

#include "core/base/large_vector.h"
#include "core/base/mapped_memory.h"

namespace telesym {
namespace {

std::optional<int> CountTo(int end, int& next) {
  return next < end ? std::optional(next++) : std::nullopt;
}

TEST(Parallel, EachTaskRunsOnce) {
  for (const int threads : {-1, 0, 1, 3, 1000}) {
    std::vector<int> runs(500);
    ParallelFor(threads, runs.size(), [&](size_t i) { ++runs[i]; });
    EXPECT_EQ(runs, std::vector<int>(500, 1)) << threads;
  }
}

TEST(Parallel, AnotherThreadsExceptionReachesTheCaller) {
  const std::thread::id caller = std::this_thread::get_id();
  std::latch both(2);
  const auto task = [&](size_t) {
    both.arrive_and_wait();
    if (std::this_thread::get_id() != caller) throw std::bad_alloc();
  };
  EXPECT_THROW(ParallelFor(2, 2, task), std::bad_alloc);
}

TEST(Pipeline, FinishesInOrderThoughALaterItemIsReadyFirst) {
  int next = 0;
  std::latch overtaken(1);
  std::vector<int> finished;
  RunPipeline<int>(
      2, [&] { return CountTo(1000, next); },
      [&](int& item) {
        if (item == 0) overtaken.wait();
        if (item == 5) overtaken.count_down();
        item += 7;
      },
      [&](int& item) { finished.push_back(item); });
  std::vector<int> expected(1000);
  std::iota(expected.begin(), expected.end(), 7);
  EXPECT_EQ(finished, expected);
}

TEST(Pipeline, AnExceptionInAnyStageStopsIt) {
  for (const int threads : {1, 4}) {
    for (const int failing : {0, 1, 2}) {
      int next = 0;
      const auto pass = [&](int stage, int item) {
        if (stage == failing && item == 100) throw std::bad_alloc();
      };
      const auto take = [&] {
        pass(0, next);
        return CountTo(100'000, next);
      };
      const auto prepare = [&](int& item) { pass(1, item); };
      const auto finish = [&](int& item) { pass(2, item); };
      EXPECT_THROW(RunPipeline<int>(threads, take, prepare, finish), std::bad_alloc);
      EXPECT_LT(next, 1000);
    }
  }
}

TEST(Pages, DroppingThemChangesNoBytes) {
  constexpr int kSize = 1 << 20;
  const MappedMemory file =
      MappedMemory::OfFile(File::InMemory(std::string(kSize, 'x')).value()).value();
  MappedMemory anonymous = MappedMemory::Allocate(kSize);
  std::ranges::fill(anonymous.writable(), 'x');
  for (const Bytes bytes : {file.bytes(), anonymous.bytes()}) {
    MappedMemory::DropFilePages(bytes);
    EXPECT_EQ(std::ranges::count(bytes, 'x'), kSize);
  }
}

TEST(LargeVector, KeepsItsElementsAsItGrows) {
  std::vector<int> expected(3'000'000);
  std::iota(expected.begin(), expected.end(), 0);
  LargeVector<int> numbers;
  for (const int number : std::span(expected).first(100'000)) numbers.push_back(number);
  numbers.Append(std::span(expected).subspan(100'000));
  EXPECT_TRUE(std::ranges::equal(std::span(numbers.data(), numbers.size()), expected));
}

}  // namespace
}  // namespace telesym
