#include <string>

#include "gtest/gtest.h"

extern "C" {
#include "client/agent/maps_line.h"
}

namespace {

bool Parse(std::string line, telesym_mapping& mapping) {
  const char* permissions = nullptr;
  return telesym_maps_line_parse(line.data(), &mapping, &permissions) != nullptr;
}

TEST(MapsLine, NumbersMayFillSixtyFourBits) {
  telesym_mapping mapping;
  ASSERT_TRUE(Parse("0-ffffffffffffffff r-xp 00001000 08:01 18446744073709551615 /a", mapping));
  EXPECT_EQ(mapping.start, 0);
  EXPECT_EQ(mapping.end, UINT64_MAX);
  EXPECT_EQ(mapping.file_offset, 0x1000);
  EXPECT_EQ(mapping.inode, UINT64_MAX);
}

// The search for an address relies on each mapping ending above its start.
TEST(MapsLine, AnImpossibleRangeOrNumberIsRefused) {
  for (const char* line : {
           "51000-3000 r-xp 00000000 08:01 12 /a",
           "4000-4000 r-xp 00000000 08:01 12 /a",
           "-4000 r-xp 00000000 08:01 12 /a",
           "1000-10000000000004000 r-xp 00000000 08:01 12 /a",
           "1000-4000 r-xp 00000000 08:01 18446744073709551616 /a",
       }) {
    telesym_mapping mapping;
    EXPECT_FALSE(Parse(line, mapping)) << line;
  }
}

}  // namespace
