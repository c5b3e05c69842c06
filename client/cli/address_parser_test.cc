#include "client/cli/address_parser.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/str_split.h"
#include "core/base/status_macros.h"

namespace telesym::cli {
namespace {

using ::testing::HasSubstr;
using Addresses = std::vector<uint64_t>;

absl::StatusOr<Addresses> Parse(absl::string_view text) {
  AddressParser parser;
  Addresses addresses;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    RETURN_IF_ERROR(parser.ParseLine(line, addresses));
  }
  return addresses;
}

TEST(AddressParser, ReadsEverySpellingOfOneList) {
  for (const char* text : {
           "0x1139\n0x11a0",
           "1139\n11a0",
           "1139\n0x11a0",
           "0X1139 0X11A0",
           "0x1139,0x11a0,",
           "1139, 11a0",
           "\t0x1139;0x11a0  \n\n",
           "00000000000000001139\n00000000000011a0",
           "# Samples of 2024-01-31\n0x1139 # hot\n#0x1150\n0x11a0",
           R"(["0x1139", "0x11a0"])",
           "[<1139>] [<11a0>]",
           "\u201c0x1139\u201d\u00a00x11\u200ba0\n\x1a",
       }) {
    EXPECT_EQ(Parse(text), absl::StatusOr<Addresses>({0x1139, 0x11a0})) << text;
  }
}

TEST(AddressParser, ReadsAllSixtyFourBits) {
  EXPECT_EQ(*Parse("ffffffffffffffff 0"), Addresses({UINT64_MAX, 0}));
}

TEST(AddressParser, TakesWordsAndDatesAsHexInAListOfBareHex) {
  EXPECT_EQ(*Parse("2024\nadd\n20240131"), Addresses({0x2024, 0xadd, 0x20240131}));
}

TEST(AddressParser, NamesTheLineAndCauseOfWhatItRefuses) {
  for (const auto& [text, error] : std::vector<std::pair<const char*, const char*>>{
           {"Addresses\n0x1139", R"(line 1: "Addresses" is not a hex address)"},
           {"0x1\n2024-01-31 0x1139", R"(line 2: "2024-01-31" is not a hex address)"},
           {"0x", R"("0x" is not a hex address)"},
           {"-1", R"("-1" is not a hex address)"},
           {"0x0x1", R"("0x0x1" is not a hex address)"},
           {"1.14E+03", R"("1.14E+03" is not a hex address)"},
           {"0x10000000000000000", "too long for a 64-bit address"},
           {"add\n1139", R"(line 1: "add" may be a word)"},
           {"1139\n0x11a0\nface", R"(line 3: "face" may be a word)"},
           {"20240131\n1139", R"(line 1: "20240131" may be a date)"},
           {"2024\n\n0x1139", R"(line 1: "2024" may be a year)"},
           {"0x1139\n1", R"(line 2: "1" may be a year or a count)"},
           {"[1706659200] 0x1139", R"(line 1: "1706659200" may be a count or a time)"},
           {"1 1139\n2 11a0", R"(line 1: "1" may be a count)"},
           {"4,409", R"(line 1: "4,409" may be a decimal number)"},
           {"#0  0x1139 in main ()", "line 1: this looks like a frame of a backtrace"},
       }) {
    EXPECT_THAT(std::string(Parse(text).status().message()), HasSubstr(error)) << text;
  }
}

TEST(ParseAddressArguments, TakesAnyHexAsMeant) {
  EXPECT_EQ(*ParseAddressArguments({"add", "0x1,2"}), Addresses({0xadd, 1, 2}));
}

TEST(ParseAddressArguments, RefusesAnEmptyArgument) {
  EXPECT_FALSE(ParseAddressArguments({"0x1", ""}).ok());
}

}  // namespace
}  // namespace telesym::cli
