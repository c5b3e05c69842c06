#include "core/convert/conflict.h"

#include <gtest/gtest.h>

#include <vector>

#include "core/base/address.h"

namespace telesym {
namespace {

FileFacts Facts(const std::vector<AddressRange>& code, const std::string& digest = "",
                const std::string& architecture = "arm64") {
  FileFacts facts;
  facts.set_architecture(architecture);
  facts.set_code_sha256(digest);
  for (const AddressRange& range : code) {
    CodeRange& out = *facts.add_code_ranges();
    out.set_start(range.start);
    out.set_end(range.end);
  }
  return facts;
}

FileFacts Coarse(const std::vector<AddressRange>& segments) {
  FileFacts facts = Facts(segments);
  facts.set_coarse_code_ranges(true);
  return facts;
}

bool CanMerge(const FileFacts& a, const FileFacts& b) {
  EXPECT_EQ(FindConflict(a, b).has_value(), FindConflict(b, a).has_value());
  return !FindConflict(a, b);
}

TEST(Conflict, EachDifferenceIsNamed) {
  const FileFacts binary = Facts({{10, 20}}, "digest");
  EXPECT_EQ(FindConflict(binary, Facts({{10, 20}}, "digest", "arm")),
            "one is for arm64 and the other for arm");
  EXPECT_EQ(FindConflict(binary, Facts({{10, 21}})), "their executable ranges differ");
  EXPECT_EQ(FindConflict(binary, Facts({{10, 20}}, "other")), "their code differs");
}

TEST(Conflict, WhatAFileDoesNotSayCannotDiffer) {
  const FileFacts binary = Facts({{10, 20}}, "digest");
  EXPECT_TRUE(CanMerge(binary, binary));
  EXPECT_TRUE(CanMerge(binary, Facts({{10, 20}})));
  EXPECT_TRUE(CanMerge(binary, FileFacts()));
}

TEST(Conflict, RangesAreComparedAsSets) {
  EXPECT_TRUE(CanMerge(Facts({{15, 20}, {10, 15}}), Facts({{10, 20}})));
  EXPECT_FALSE(CanMerge(Facts({{10, 14}, {15, 20}}), Facts({{10, 20}})));
}

TEST(Conflict, WholeSegmentsNeedOnlyCoverTheSections) {
  const FileFacts sections = Facts({{10, 14}, {16, 20}});
  EXPECT_TRUE(CanMerge(sections, Coarse({{0, 30}})));
  EXPECT_FALSE(CanMerge(sections, Coarse({{0, 19}})));
}

}  // namespace
}  // namespace telesym
