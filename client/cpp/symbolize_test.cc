#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "client/cpp/fake_daemon.h"
#include "proto/column.h"

namespace telesym::client {
namespace {

using ::testing::ElementsAre;
using Request = v1::SymbolizeColumnsRequest;

v1::Module Module(const std::string& id, uint32_t count) {
  v1::Module module;
  module.set_id(id);
  for (uint32_t address = 0; address < count; ++address) module.add_addresses(address);
  return module;
}

void Set(v1::Column* column, const std::vector<uint32_t>& numbers) { Pack(numbers, *column); }

// Answers each address with one frame, whose line is the address. Each reply adds a function that
// is named for the reply's number, as the frame's file is.
class SymbolizeTest : public testing::Test {
 protected:
  absl::StatusOr<std::string> Answer(const FakeCall& call) {
    const size_t turn = call.requests.size() - 1;
    const auto request = call.Request<Request>(turn);
    requests_.push_back(request);
    int count = 0;
    for (const v1::Module& module : request.modules()) count += module.addresses_size();
    log_.push_back(absl::StrCat(call.method, " ", request.modules_size(), "/", count));

    v1::SymbolizeColumnsResponse response;
    v1::Columns& columns = *response.mutable_columns();
    const uint32_t function = always_reset_ ? 0 : turn;
    columns.set_reset_tables(function == 0);
    columns.mutable_strings()->set_data(absl::StrCat("reply", log_.size()));
    const uint32_t size = columns.strings().data().size();
    Set(columns.mutable_strings()->mutable_sizes(),
        function == 0 ? std::vector{0U, size} : std::vector{size});
    v1::FunctionColumns& functions = *columns.mutable_functions();
    Set(functions.mutable_names(), {0});
    Set(functions.mutable_linkage_names(), {function + 1});
    Set(functions.mutable_starts(), {0x1000});
    Set(functions.mutable_sizes(), {0x20});
    Set(functions.mutable_declaration_lines(), {7});
    Set(functions.mutable_marks(), {v1::FUNCTION_MARK_FOLDED});
    for (const v1::Module& module : request.modules()) {
      Fill(module, function, *columns.add_modules());
    }
    if (absl::Status status = tamper_(count, columns); !status.ok()) return status;
    return response.SerializeAsString();
  }

  static void Fill(const v1::Module& module, uint32_t function, v1::ModuleColumns& out) {
    out.mutable_result()->set_status(v1::MODULE_STATUS_OK);
    const auto each = [&](uint32_t number) { return std::vector(module.addresses_size(), number); };
    Set(out.mutable_statuses(), each(v1::ADDRESS_STATUS_OK));
    Set(out.mutable_function_offsets(), each(3));
    Set(out.mutable_frame_counts(), each(1));
    Set(out.mutable_frame_functions(), each(function));
    Set(out.mutable_frame_files(), each(function + 1));
    Set(out.mutable_frame_lines(), {module.addresses().begin(), module.addresses().end()});
    Set(out.mutable_frame_columns(), each(5));
  }

  static void SetStatus(v1::Columns& columns, int module, v1::ModuleStatus status) {
    columns.mutable_modules(module)->Clear();
    columns.mutable_modules(module)->mutable_result()->set_status(status);
  }

  static void ExpectComplete(const ModuleAnswers& answers, size_t count) {
    ASSERT_EQ(answers.size(), count);
    for (size_t i = 0; i < count; ++i) ASSERT_EQ(answers[i].frames()[0].line(), i);
  }

  static SymbolizeOptions BatchesOf(size_t size) {
    SymbolizeOptions options;
    options.batch_size = size;
    return options;
  }

  std::vector<Request> requests_;
  // For each request: its method, and how many modules and addresses it had.
  std::vector<std::string> log_;
  bool always_reset_ = false;
  std::function<absl::Status(int addresses, v1::Columns&)> tamper_ = [](int, v1::Columns&) {
    return absl::OkStatus();
  };
  const Client client_ = ClientOf([this](const FakeCall& call) { return Answer(call); });
};

TEST_F(SymbolizeTest, OneBatchIsOneUnaryCall) {
  const auto answers = client_.Symbolize(std::vector{Module("a", 2), Module("b", 0)}).value();
  EXPECT_THAT(log_, ElementsAre("SymbolizeColumns 2/2"));
  ExpectComplete(answers[0], 2);
  EXPECT_TRUE(answers[1].ok());
  const client::Answer answer = answers[0][1];
  EXPECT_EQ(std::tuple(answer.function_start(), answer.function_size(), answer.function_offset()),
            std::tuple(0x1000U, 0x20U, 3U));
  const Frame frame = answer.frames()[0];
  EXPECT_EQ(std::tuple(frame.function(), frame.linkage_name(), frame.file()),
            std::tuple("", "reply1", "reply1"));
  EXPECT_EQ(std::tuple(frame.column(), frame.declaration_line(), frame.nearest(), frame.folded()),
            std::tuple(5U, 7U, false, true));
}

TEST(ColumnTest, NumbersTakeTheLeastWidthThatHoldsThemAll) {
  const auto packed = [](uint64_t largest) {
    v1::Column column;
    Pack(std::vector<uint64_t>{1, largest}, column);
    std::vector<uint64_t> numbers;
    EXPECT_TRUE(Unpack(column, numbers));
    EXPECT_THAT(numbers, ElementsAre(1, largest));
    return absl::StrCat(column.width(), ":", absl::BytesToHexString(column.data()));
  };
  EXPECT_EQ(packed(0xff), "1:01ff");
  EXPECT_EQ(packed(0x100), "2:01000001");
  EXPECT_EQ(packed(0xffff), "2:0100ffff");
  EXPECT_EQ(packed(0x10000), "4:0100000000000100");
  EXPECT_EQ(packed(0xffffffff), "4:01000000ffffffff");
  EXPECT_EQ(packed(0x100000000), "8:01000000000000000000000001000000");
}

TEST_F(SymbolizeTest, NoModulesNeedNoCall) {
  EXPECT_TRUE(client_.Symbolize({}).value().empty());
  EXPECT_TRUE(log_.empty());
}

TEST_F(SymbolizeTest, ModulesAreSplitAndPackedIntoAStream) {
  const auto answers =
      client_.Symbolize(std::vector{Module("a", 15), Module("b", 7)}, BatchesOf(10)).value();
  EXPECT_THAT(log_,
              ElementsAre("SymbolizeStream 1/10", "SymbolizeStream 2/10", "SymbolizeStream 1/2"));
  ExpectComplete(answers[0], 15);
  ExpectComplete(answers[1], 7);
}

TEST_F(SymbolizeTest, RequestsKeepToTheLimitsOfTheApi) {
  ExpectComplete(client_.Symbolize(std::vector{Module("a", 1'000'001)}, BatchesOf(SIZE_MAX))->at(0),
                 1'000'001);
  EXPECT_TRUE(client_.Symbolize(std::vector(10'001, Module("a", 0))).ok());
  EXPECT_THAT(log_, ElementsAre("SymbolizeStream 1/1000000", "SymbolizeStream 1/1",
                                "SymbolizeStream 10000/0", "SymbolizeStream 1/0"));
}

TEST_F(SymbolizeTest, ANameThatIsNotUtf8IsMended) {
  v1::Module module = Module("a", 1);
  module.set_name("lib\xff.so");
  ASSERT_TRUE(client_.Symbolize({&module, 1}).ok());
  EXPECT_EQ(requests_[0].modules(0).name(), "lib\ufffd.so");
}

TEST_F(SymbolizeTest, ABatchIsHalvedUntilItFits) {
  tamper_ = [](int addresses, v1::Columns&) {
    return addresses > 2 ? absl::ResourceExhaustedError("too large") : absl::OkStatus();
  };
  ExpectComplete(client_.Symbolize(std::vector{Module("a", 8)})->at(0), 8);
  EXPECT_EQ(log_.size(), 2U + 4U);
}

TEST_F(SymbolizeTest, AnAddressThatNeverFitsIsAnError) {
  tamper_ = [](int, v1::Columns&) { return absl::ResourceExhaustedError("too large"); };
  EXPECT_EQ(client_.Symbolize(std::vector{Module("a", 8), Module("b", 0)}).status(),
            absl::ResourceExhaustedError("too large"));
}

TEST_F(SymbolizeTest, ABrokenStreamGoesOnFromWhereItWas) {
  tamper_ = [this](int, v1::Columns&) {
    return log_.size() == 2 ? absl::UnavailableError("cut") : absl::OkStatus();
  };
  const auto answers = client_.Symbolize(std::vector{Module("a", 3)}, BatchesOf(1)).value();
  ExpectComplete(answers[0], 3);
  EXPECT_EQ(answers[0][0].frames()[0].file(), "reply1");
  EXPECT_EQ(answers[0][1].frames()[0].file(), "reply3");
  EXPECT_EQ(answers[0][2].frames()[0].file(), "reply4");
}

TEST_F(SymbolizeTest, RetriesEndAtTheTimeout) {
  tamper_ = [](int, v1::Columns&) { return absl::UnavailableError("down"); };
  SymbolizeOptions options;
  options.timeout = absl::Milliseconds(200);
  EXPECT_EQ(client_.Symbolize(std::vector{Module("a", 1)}, options).status(),
            absl::UnavailableError("down"));
}

TEST_F(SymbolizeTest, OnlyModulesThatMayYetAnswerAreAskedAgain) {
  tamper_ = [this](int, v1::Columns& columns) {
    if (log_.size() == 1) SetStatus(columns, 1, v1::MODULE_STATUS_PENDING);
    if (log_.size() == 1) SetStatus(columns, 2, v1::MODULE_STATUS_NOT_FOUND);
    if (log_.size() == 2) SetStatus(columns, 0, v1::MODULE_STATUS_UNAVAILABLE);
    return absl::OkStatus();
  };
  const auto answers =
      client_.Symbolize(std::vector{Module("a", 1), Module("b", 2), Module("c", 4)}).value();
  EXPECT_THAT(log_,
              ElementsAre("SymbolizeColumns 3/7", "SymbolizeColumns 1/2", "SymbolizeColumns 1/2"));
  ExpectComplete(answers[1], 2);
  EXPECT_EQ(answers[2].result().status(), v1::MODULE_STATUS_NOT_FOUND);
}

TEST_F(SymbolizeTest, AModuleStillPendingAfterTheWaitIsAStatus) {
  tamper_ = [this](int, v1::Columns& columns) {
    if (log_.size() == 2) SetStatus(columns, 0, v1::MODULE_STATUS_PENDING);
    return absl::OkStatus();
  };
  SymbolizeOptions options = BatchesOf(2);
  options.max_wait = absl::ZeroDuration();
  const auto answers =
      client_.Symbolize(std::vector{Module("a", 100), Module("b", 1)}, options).value();
  EXPECT_EQ(log_.size(), 3U);
  EXPECT_EQ(answers[0].result().status(), v1::MODULE_STATUS_PENDING);
  EXPECT_EQ(answers[0].size(), 0U);
  ExpectComplete(answers[1], 1);
}

TEST_F(SymbolizeTest, AnswersOutliveTheirSessionAndItsResets) {
  for (const bool reset : {false, true}) {
    log_.clear();
    always_reset_ = reset;
    std::vector<ModuleAnswers> kept;
    {
      Session session = client_.NewSession();
      for (int i = 0; i < 50; ++i) {
        kept.push_back(session.Symbolize(std::vector{Module("a", 1)})->at(0));
      }
    }
    for (int i = 0; i < 50; ++i) {
      EXPECT_EQ(kept[i][0].frames()[0].linkage_name(), absl::StrCat("reply", i + 1));
    }
  }
}

TEST_F(SymbolizeTest, EachBatchNumbersItsOwnMembers) {
  // The first address of each batch is in the batch's only member, and the last two share one.
  tamper_ = [this](int, v1::Columns& columns) {
    v1::ModuleColumns& module = *columns.mutable_modules(0);
    module.mutable_result()->add_members()->set_file_offset(log_.size() == 1 ? 100 : 200);
    Set(module.mutable_members(), {1, 0});
    return absl::OkStatus();
  };
  v1::Module module = Module("a", 6);
  module.mutable_library()->set_id("ab");
  const ModuleAnswers answers = client_.Symbolize({&module, 1}, BatchesOf(2))->at(0);
  EXPECT_EQ(answers[0].member()->file_offset(), 100);
  EXPECT_EQ(answers[1].member(), nullptr);
  EXPECT_EQ(answers[4].member()->file_offset(), 200);
  EXPECT_EQ(answers.result().members_size(), 2);
  EXPECT_EQ(requests_.at(2).modules(0).library().id(), "ab");
}

TEST_F(SymbolizeTest, MalformedColumnsAreRefused) {
  using C = v1::Columns;
  const std::vector<void (*)(C&)> faults = {
      [](C& c) { c.clear_modules(); },
      [](C& c) { c.add_modules(); },
      [](C& c) { c.clear_strings(); },
      [](C& c) { Set(c.mutable_strings()->mutable_sizes(), {0, 1000}); },
      [](C& c) { Set(c.mutable_strings()->mutable_sizes(), {0, 6, 1}); },
      [](C& c) { Set(c.mutable_strings()->mutable_sizes(), {0, 5}); },
      [](C& c) { c.mutable_strings()->mutable_sizes()->set_width(3); },
      [](C& c) { Set(c.mutable_functions()->mutable_names(), {2}); },
      [](C& c) { Set(c.mutable_functions()->mutable_linkage_names(), {UINT32_MAX}); },
      [](C& c) { c.mutable_functions()->clear_marks(); },
      [](C& c) { c.mutable_functions()->mutable_starts()->mutable_data()->push_back(0); },
      [](C& c) { Set(c.mutable_modules(0)->mutable_statuses(), {1}); },
      [](C& c) { Set(c.mutable_modules(0)->mutable_statuses(), {1, 2}); },
      [](C& c) { c.mutable_modules(0)->clear_function_offsets(); },
      [](C& c) { Set(c.mutable_modules(0)->mutable_frame_counts(), {0, 2}); },
      [](C& c) { Set(c.mutable_modules(0)->mutable_frame_counts(), {2, 1}); },
      [](C& c) { Set(c.mutable_modules(0)->mutable_frame_counts(), {3, UINT32_MAX}); },
      [](C& c) { Set(c.mutable_modules(0)->mutable_frame_functions(), {0, 1}); },
      [](C& c) { Set(c.mutable_modules(0)->mutable_frame_files(), {1, 2}); },
      [](C& c) { c.mutable_modules(0)->mutable_frame_lines()->clear_width(); },
      [](C& c) {
        Pack(std::vector<uint64_t>(2, UINT64_MAX), *c.mutable_modules(0)->mutable_frame_lines());
      },
      [](C& c) { c.mutable_modules(0)->clear_frame_columns(); },
      [](C& c) { c.mutable_modules(0)->mutable_result()->add_members(); },
      [](C& c) { Set(c.mutable_modules(0)->mutable_members(), {0}); },
      [](C& c) { Set(c.mutable_modules(0)->mutable_members(), {1, 1}); },
      [](C& c) {
        v1::ModuleColumns& module = *c.mutable_modules(0);
        module.Clear();
        module.mutable_result()->set_status(v1::MODULE_STATUS_OK);
        Set(module.mutable_statuses(), std::vector<uint32_t>(2, v1::ADDRESS_STATUS_MEMBER_FAILED));
        Set(module.mutable_function_offsets(), {0, 0});
        Set(module.mutable_frame_counts(), {0, 0});
      },
  };
  for (size_t i = 0; i < faults.size(); ++i) {
    tamper_ = [&](int, C& columns) {
      faults[i](columns);
      return absl::OkStatus();
    };
    EXPECT_TRUE(absl::IsDataLoss(client_.Symbolize(std::vector{Module("a", 2)}).status())) << i;
  }
}

}  // namespace
}  // namespace telesym::client
