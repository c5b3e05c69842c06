// The request's bytes, as the real protobuf classes read them.

#include <unistd.h>

#include "client/agent/testing/support.h"
#include "telesym/v1/symbolizer.pb.h"

namespace telesym::agent_testing {
namespace {

using RequestTest = AgentTest;
TEST_BOTH_INTERFACES(RequestTest);

std::string Encode(const Batch& batch) {
  std::string bytes(telesym_batch_write_request(batch.get(), nullptr, 0), '\0');
  EXPECT_EQ(telesym_batch_write_request(batch.get(), bytes.data(), bytes.size()), bytes.size());
  return bytes;
}

template <typename Request = v1::SymbolizeRequest>
Request Parse(const Batch& batch) {
  Request request;
  EXPECT_TRUE(request.ParseFromString(Encode(batch)));
  return request;
}

void AddModule(v1::SymbolizeRequest& request, const std::string& fixture, const std::string& id,
               bool return_addresses, const std::vector<uint64_t>& distances) {
  v1::Module* module = request.add_modules();
  module->set_id(id);
  module->set_name(Fixture(fixture));
  module->set_address_kind(v1::ADDRESS_KIND_FILE_OFFSET);
  module->set_return_addresses(return_addresses);
  for (uint64_t distance : distances) {
    module->add_addresses(MarkerOffset(Fixture(fixture)) + distance);
  }
  for (const auto& load : LoadSegments(Fixture(fixture))) {
    v1::Segment* segment = module->add_segments();
    segment->set_file_offset(load[0]);
    segment->set_virtual_address(load[1]);
    segment->set_file_size(load[2]);
  }
}

TEST_P(RequestTest, ListsAModuleTwiceForAStack) {
  Library a(Fixture("lib_a"));
  Library lld(Fixture("lib_lld"));
  Batch batch =
      Normalize(TELESYM_SELF, {a.marker(), lld.marker() + 1, 8, a.marker() + 2, lld.marker() + 3},
                TELESYM_ROLE_STACK);
  v1::SymbolizeRequest expected;
  AddModule(expected, "lib_a", "aaaaaaaa", false, {0});
  AddModule(expected, "lib_lld", "11d11d11", true, {1, 3});
  AddModule(expected, "lib_a", "aaaaaaaa", true, {2});
  EXPECT_EQ(Parse(batch).DebugString(), expected.DebugString());
  EXPECT_EQ(Parse<v1::SymbolizeColumnsRequest>(batch).DebugString(), expected.DebugString());
  EXPECT_EQ(Parse<v1::SymbolizeStreamRequest>(batch).DebugString(), expected.DebugString());

  std::vector<std::pair<size_t, size_t>> places(telesym_batch_address_count(batch.get()));
  for (size_t i = 0; i < places.size(); ++i) {
    places[i] = {telesym_batch_entry(batch.get(), i), telesym_batch_position(batch.get(), i)};
  }
  const size_t none = TELESYM_NO_INDEX;
  EXPECT_EQ(places, (decltype(places){{0, 0}, {1, 0}, {none, none}, {2, 0}, {1, 1}}));
  EXPECT_EQ(telesym_batch_entry_count(batch.get()), 3);
  EXPECT_STREQ(telesym_module_id(telesym_batch_entry_module(batch.get(), 1)), "11d11d11");
  EXPECT_EQ(telesym_batch_entry_module(batch.get(), 3), nullptr);
}

TEST_P(RequestTest, MatchesEveryAddressOfALargeBatchToItsPlace) {
  Library a(Fixture("lib_a"));
  Library lld(Fixture("lib_lld"));
  const uint64_t markers[] = {a.marker(), lld.marker()};
  const uint64_t offsets[] = {MarkerOffset(Fixture("lib_a")), MarkerOffset(Fixture("lib_lld"))};
  std::vector<uint64_t> addresses(100'000);
  for (size_t i = 0; i < addresses.size(); ++i) addresses[i] = markers[i % 3 % 2] + i % 13;
  for (telesym_address_role role : {TELESYM_ROLE_EXACT, TELESYM_ROLE_RETURN_ADDRESSES}) {
    Batch batch = Normalize(TELESYM_SELF, addresses, role);
    v1::SymbolizeRequest request = Parse(batch);
    ASSERT_EQ(request.modules_size(), 2);
    for (size_t i = 0; i < addresses.size(); ++i) {
      const v1::Module& module = request.modules().at(telesym_batch_entry(batch.get(), i));
      ASSERT_EQ(module.id(), i % 3 % 2 == 0 ? "aaaaaaaa" : "11d11d11");
      ASSERT_EQ(module.return_addresses(), role == TELESYM_ROLE_RETURN_ADDRESSES);
      ASSERT_EQ(module.addresses().at(telesym_batch_position(batch.get(), i)),
                offsets[i % 3 % 2] + i % 13);
    }
  }
}

TEST_P(RequestTest, WritesNothingIntoAShortBuffer) {
  Library library(Fixture("lib_a"));
  Batch batch = Normalize(TELESYM_SELF, {library.marker()});
  const std::string request = Encode(batch);
  std::string buffer(request.size() + 1, '#');
  EXPECT_EQ(telesym_batch_write_request(batch.get(), buffer.data(), request.size() - 1),
            request.size());
  EXPECT_EQ(buffer, std::string(request.size() + 1, '#'));
  telesym_batch_write_request(batch.get(), buffer.data(), buffer.size());
  EXPECT_EQ(buffer, request + "#");
}

TEST_P(RequestTest, IsEmptyWhenNoAddressHasAModule) {
  EXPECT_EQ(Encode(Normalize(TELESYM_SELF, {}, TELESYM_ROLE_STACK)), "");
  EXPECT_EQ(Encode(Normalize(TELESYM_SELF, {8})), "");
}

TEST_P(RequestTest, MakesANameUtf8) {
  for (auto [name, expected] : {std::pair{"é€😀", "é€😀"},
                                {"x\xffy", "x�y"},
                                {"\xc0\xaf", "��"},
                                {"\xed\xa0\x80", "���"},
                                {"\xf4\x90\x80\x80", "����"},
                                {"cut\xe2\x82", "cut��"}}) {
    Library library(Install("lib_a", name));
    EXPECT_EQ(Parse(Normalize(TELESYM_SELF, {library.marker()})).modules().at(0).name(),
              folder_ + "/" + expected);
  }
}

}  // namespace
}  // namespace telesym::agent_testing
