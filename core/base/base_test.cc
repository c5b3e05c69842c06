// Tests of module IDs, the byte reader, address sets, text and the line decoder.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "core/base/address.h"
#include "core/base/byte_reader.h"
#include "core/base/line_decoder.h"
#include "core/base/module_id.h"
#include "core/base/text.h"

namespace telesym {
namespace {

using std::string_literals::operator""s;
using testing::ElementsAre;
using testing::HasSubstr;

// The ID's text form, or the error.
std::string Respell(const std::string& text) {
  const absl::StatusOr<ModuleId> id = ModuleId::Parse(text);
  return id.ok() ? id->ToString() : std::string(id.status().message());
}

TEST(ModuleId, EverySpellingOfAGnuIdIsTheSame) {
  const std::string plain = "00112233445566778899aabbccddeeff";
  for (const char* text :
       {"00112233445566778899AABBCCDDEEFF", " 0x00112233445566778899aabbccddeeff\n",
        "00112233-4455-6677-8899-aabbccddeeff", "00112233445566778899AABBCCDDEEFF0"}) {
    EXPECT_EQ(Respell(text), plain);
  }
}

TEST(ModuleId, EachKindKeepsItsPrefix) {
  for (const std::string& text :
       {"sha256:" + std::string(64, 'a'), "htl:" + std::string(32, 'b'),
        "apk:" + std::string(32, 'c'), "go:Ab/c-D_e"s, "r8:5b46fdc"s, std::string(240, 'd')}) {
    EXPECT_EQ(Respell(text), text);
  }
  EXPECT_EQ(Respell("R8:5B46FDC"), "r8:5b46fdc");
  EXPECT_NE(*ModuleId::Parse("htl:" + std::string(32, 'b')),
            *ModuleId::Parse(std::string(32, 'b')));
}

TEST(ModuleId, ARefusalGivesItsCause) {
  EXPECT_THAT(Respell(""), HasSubstr("it is empty"));
  EXPECT_THAT(Respell("abc"), HasSubstr("pairs of hex digits"));
  EXPECT_THAT(Respell("../etc"), HasSubstr("pairs of hex digits"));
  EXPECT_THAT(Respell("md5:00"), HasSubstr("the prefixes are"));
  EXPECT_THAT(Respell("sha256:abcd"), HasSubstr("expected 64 hex digits"));
  EXPECT_THAT(Respell("0000"), HasSubstr("all zeros"));
  EXPECT_THAT(Respell(std::string(242, 'a')), HasSubstr("over 120 bytes"));
  EXPECT_THAT(Respell("go:a b"), HasSubstr("printable ASCII"));
}

TEST(ModuleId, ContentIdsAreTheStandardDigests) {
  // The example of FIPS 180, and `printf 'abcabc\0\0\0\0\0\0\0\3' | sha256sum`.
  EXPECT_EQ(ModuleId::OfContent(AsBytes("abc")).ToString(),
            "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  EXPECT_EQ(ModuleId::OfHeadTailLength(AsBytes("abc")).ToString(),
            "htl:a7e79e8a85da69bad5c3fea209342ac9");
}

TEST(ModuleId, TheHeadTailLengthHashIgnoresOnlyTheMiddle) {
  const std::string file(8194, 'x');
  const auto notices_change_at = [&](size_t offset) {
    std::string changed = file;
    changed[offset] = 'y';
    return ModuleId::OfHeadTailLength(AsBytes(changed)) !=
           ModuleId::OfHeadTailLength(AsBytes(file));
  };
  EXPECT_TRUE(notices_change_at(4095));
  EXPECT_FALSE(notices_change_at(4096));
  EXPECT_FALSE(notices_change_at(4097));
  EXPECT_TRUE(notices_change_at(4098));
}

TEST(ModuleId, OtherToolsPadAndSwapAGnuId) {
  const ModuleId id = *ModuleId::Parse("0102030405060708");
  EXPECT_EQ(PaddedSpelling(id)->ToString(), "0102030405060708" + std::string(24, '0'));
  EXPECT_EQ(BreakpadSpelling(id)->ToString(), "0403020106050807" + std::string(16, '0'));
}

TEST(ByteReader, ReadsIntegersInEitherOrder) {
  const Bytes bytes = AsBytes("\x01\x02\x03\x04\x05\x06\x07\x08");
  for (const int size : {1, 2, 3, 4, 8}) {
    const int unused = 64 - 8 * size;
    EXPECT_EQ(ByteReader(bytes).Unsigned(size), uint64_t{0x0807060504030201} << unused >> unused);
    EXPECT_EQ(ByteReader(bytes, std::endian::big).Unsigned(size),
              uint64_t{0x0102030405060708} >> unused);
  }
}

TEST(ByteReader, ReadsLeb128) {
  EXPECT_EQ(ByteReader(AsBytes("\x7f")).Uleb(), 127U);
  EXPECT_EQ(ByteReader(AsBytes("\xb9\x64")).Uleb(), 12857U);
  EXPECT_EQ(ByteReader(AsBytes("\x7e")).Sleb(), -2);
  EXPECT_EQ(ByteReader(AsBytes("\xff\x7e")).Sleb(), -129);
  const std::string overlong = std::string(20, '\xff') + '\x01';
  ByteReader reader(AsBytes(overlong));
  EXPECT_EQ(reader.Uleb(), ~uint64_t{0});
  EXPECT_TRUE(reader.ok() && reader.AtEnd());
}

TEST(ByteReader, AReadPastTheEndFailsForGood) {
  using Read = void (*)(ByteReader&);
  for (const Read read : std::initializer_list<Read>{
           [](ByteReader& r) { EXPECT_EQ(r.U32(), 0U); },
           [](ByteReader& r) { EXPECT_EQ(r.Uleb(), 0U); },
           [](ByteReader& r) { EXPECT_EQ(r.Unsigned(0), 0U); },
           [](ByteReader& r) { EXPECT_EQ(r.CString(), ""); },
           [](ByteReader& r) { EXPECT_TRUE(r.Take(4).empty()); },
           [](ByteReader& r) { r.Skip(~uint64_t{0}); },
           [](ByteReader& r) { r.Seek(4); },
       }) {
    ByteReader reader(AsBytes("\x81\x82\x83"));
    read(reader);
    reader.Seek(0);
    EXPECT_EQ(reader.U8(), 0);
    EXPECT_FALSE(reader.ok());
  }
}

TEST(ByteReader, AStringMustEndInsideItsTable) {
  const std::string table = "one\0two"s;
  EXPECT_EQ(StringAt(AsBytes(table), 1), "ne");
  EXPECT_EQ(StringAt(AsBytes(table), 3), "");
  EXPECT_EQ(StringAt(AsBytes(table), 4), std::nullopt);
  EXPECT_EQ(StringAt(AsBytes(table), 99), std::nullopt);
  const std::string endless(70'000, 'a');
  EXPECT_EQ(StringAt(AsBytes(endless), 0), endless.substr(0, 65'536));
}

TEST(AddressSet, JoinsRangesThatTouchOrAreNear) {
  const std::vector<AddressRange> ranges = {{30, 40}, {10, 20}, {5, 5}, {20, 25}, {12, 14}};
  const AddressSet set(ranges);
  EXPECT_THAT(set.ranges(), ElementsAre(AddressRange{10, 25}, AddressRange{30, 40}));
  EXPECT_EQ(set.Find(25), nullptr);
  EXPECT_TRUE(set.Covers({10, 25}));
  EXPECT_FALSE(set.Covers({24, 31}));
  EXPECT_EQ(AddressSet(ranges, 5), AddressSet({{10, 40}}));
}

TEST(Text, BadBytesAndControlCharactersAreMadeSafe) {
  EXPECT_EQ(ValidUtf8("naïve\xff!"), "naïve\uFFFD!");
  EXPECT_EQ(ValidUtf8("cut\xe2\x82"), "cut\uFFFD");
  EXPECT_EQ(Printable("é\n\x1b[2J\u009b"), "é\\x0a\\x1b[2J\\x9b");
}

std::vector<std::string> DecodeInPieces(absl::string_view bytes, size_t size) {
  LineDecoder decoder;
  std::vector<std::string> lines;
  for (bool more = true; more; bytes.remove_prefix(std::min(size, bytes.size()))) {
    more = !bytes.empty();
    for (std::string& line : decoder.Feed(bytes.substr(0, size))) lines.push_back(std::move(line));
  }
  return lines;
}

TEST(LineDecoder, TheLinesDependOnNeitherEncodingNorPieces) {
  const std::string utf8 = "aé\r\n\nb\r😀";
  std::string little;
  std::string big;
  for (const char16_t unit : u"\uFEFFaé\r\n\nb\r😀"s) {
    little += {static_cast<char>(unit), static_cast<char>(unit >> 8)};
    big += {static_cast<char>(unit >> 8), static_cast<char>(unit)};
  }
  for (const std::string& bytes : {utf8, "\uFEFF" + utf8, little, big}) {
    for (size_t size = 1; size <= bytes.size(); ++size) {
      EXPECT_THAT(DecodeInPieces(bytes, size), ElementsAre("aé", "", "b", "😀")) << size;
    }
  }
}

TEST(LineDecoder, ShortAndBrokenInputStillGivesLines) {
  EXPECT_THAT(DecodeInPieces("", 1), ElementsAre());
  EXPECT_THAT(DecodeInPieces("1\n", 1), ElementsAre("1"));
  EXPECT_THAT(DecodeInPieces("bad\xff\ncut\xe2", 3), ElementsAre("bad\uFFFD", "cut\uFFFD"));
}

TEST(LineDecoder, ALineIsGivenAsSoonAsItEnds) {
  LineDecoder decoder;
  EXPECT_THAT(decoder.Feed("1\n"), ElementsAre("1"));
  EXPECT_THAT(decoder.Feed("23"), ElementsAre());
  EXPECT_EQ(decoder.pending_size(), 2U);
}

}  // namespace
}  // namespace telesym
