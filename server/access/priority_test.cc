#include "server/access/priority.h"

#include <sched.h>
#include <sys/resource.h>

#include <thread>
#include <utility>

#include "gtest/gtest.h"

namespace telesym {
namespace {

std::pair<int, int> PolicyAndNiceness() {
  return {sched_getscheduler(0), getpriority(PRIO_PROCESS, 0)};
}

TEST(GiveWayToLookups, LowersThisThreadAndItsChildrenOnly) {
  const auto before = PolicyAndNiceness();
  if (before.first != SCHED_OTHER || before.second > 10) GTEST_SKIP() << "it is already lower";
  std::thread([] {
    GiveWayToLookups();
    std::thread([] { EXPECT_EQ(PolicyAndNiceness(), std::pair(SCHED_BATCH, 10)); }).join();
  }).join();
  EXPECT_EQ(PolicyAndNiceness(), before);
}

}  // namespace
}  // namespace telesym
