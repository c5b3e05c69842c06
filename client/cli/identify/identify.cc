// `telesym identify`.

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "client/cli/address_parser.h"
#include "client/cli/address_source.h"
#include "client/cli/answer_printer.h"
#include "client/cli/command.h"
#include "client/cli/console.h"
#include "client/cli/identify/report.h"
#include "client/cpp/client.h"
#include "core/base/status_macros.h"
#include "core/base/text.h"

namespace telesym::cli {
namespace {

// As the daemon's.
constexpr size_t kMaxAddresses = 250'000;

// Takes the names that Android and `uname -m` have for them too.
absl::StatusOr<std::string> ParseArchitecture(const std::string& text) {
  static constexpr std::pair<absl::string_view, absl::string_view> kNames[] = {
      {"x86", "x86"},         {"i386", "x86"},        {"i686", "x86"},
      {"x86_64", "x86_64"},   {"x86-64", "x86_64"},   {"amd64", "x86_64"},
      {"arm", "arm"},         {"armeabi-v7a", "arm"}, {"armv7l", "arm"},
      {"arm64", "arm64"},     {"aarch64", "arm64"},   {"arm64-v8a", "arm64"},
      {"riscv32", "riscv32"}, {"riscv64", "riscv64"}, {"", ""},
  };
  const std::string lower = absl::AsciiStrToLower(text);
  for (const auto& [spelling, name] : kNames) {
    if (lower == spelling) return std::string(name);
  }
  return absl::InvalidArgumentError("\"" + text +
                                    "\" is not x86, x86_64, arm, arm64, riscv32 or riscv64");
}

absl::StatusOr<v1::EvidenceFrame> ParseSymbol(absl::string_view text) {
  const size_t equals = text.find('=');
  const size_t plus = text.rfind('+');
  uint64_t offset = 0;
  if (plus == text.npos || equals >= plus || !absl::SimpleAtoi(text.substr(plus + 1), &offset)) {
    return absl::InvalidArgumentError(
        "write ADDRESS=NAME+N, with N in decimal as a tombstone has it");
  }
  ASSIGN_OR_RETURN(const uint64_t address, ParseAddress(text.substr(0, equals)));
  v1::EvidenceFrame frame;
  frame.set_address(address);
  frame.set_symbol(ValidUtf8(text.substr(equals + 1, plus - equals - 1)));
  frame.set_symbol_offset(offset);
  return frame;
}

absl::StatusOr<v1::EvidenceCode> ParseCode(absl::string_view text) {
  const std::pair<absl::string_view, absl::string_view> parts =
      absl::StrSplit(text, absl::MaxSplits('=', 1));
  const absl::string_view hex = parts.second;
  if (hex.empty() || hex.size() % 2 != 0 || !std::ranges::all_of(hex, absl::ascii_isxdigit)) {
    return absl::InvalidArgumentError("write ADDRESS=HEX, with two digits for each byte in order");
  }
  ASSIGN_OR_RETURN(const uint64_t address, ParseAddress(parts.first));
  v1::EvidenceCode code;
  code.set_address(address);
  code.set_data(absl::HexStringToBytes(hex));
  return code;
}

const v1::IdentifiedModule* FindUndecided(const v1::IdentifyModuleResponse& response) {
  const auto found = std::ranges::find_if(response.modules(), [](const v1::IdentifiedModule& m) {
    return m.status() == v1::MODULE_STATUS_PENDING || m.status() == v1::MODULE_STATUS_UNAVAILABLE;
  });
  return found == response.modules().end() ? nullptr : &*found;
}

class Identify final : public Command {
 public:
  void Declare(Syntax& syntax) override {
    syntax.RequiredOption("--name", "NAME", name_, "The module's file name, path or soname");
    syntax.Operands("ADDRESS", Syntax::Need::kOptional, words_,
                    "Return addresses in hex; read from standard input if there are none");
    syntax.Option("--input", "KIND", kind_, "file-offset, virtual-address or absolute-address");
    syntax.Option("--arch", "ARCH", architecture_, "Leave out the builds of other architectures");
    syntax.RepeatedOption("--symbol", "ADDRESS=NAME+N", symbols_,
                          "What the device printed for one of the addresses");
    syntax.RepeatedOption("--code", "ADDRESS=HEX", code_, "The bytes that were at an address");
    syntax.Flag("--stack", stack_, "The first address is exact, and the rest are return addresses");
    syntax.Flag("--stepped-back", stepped_back_,
                "The addresses are a tombstone's, inside the calls");
    syntax.Flag("--json", json_, "Print one JSON object");
    syntax.UseDaemon();
  }

  absl::Status Prepare() override {
    ASSIGN_OR_RETURN(const v1::AddressKind kind, About("--input", ParseAddressKind(kind_)));
    request_.set_address_kind(kind);
    ASSIGN_OR_RETURN(*request_.mutable_architecture(),
                     About("--arch", ParseArchitecture(architecture_)));
    std::vector<std::string> names = {name_};
    if (kind == v1::ADDRESS_KIND_ABSOLUTE_ADDRESS) names = absl::StrSplit(name_, ',');
    for (const std::string& name : names) {
      if (name.empty()) return absl::InvalidArgumentError("--name: a name is empty");
      request_.add_modules()->set_name(ValidUtf8(absl::StripAsciiWhitespace(name)));
    }
    for (const std::string& text : symbols_) {
      ASSIGN_OR_RETURN(printed_.emplace_back(), About("--symbol", ParseSymbol(text)));
    }
    for (const std::string& text : code_) {
      ASSIGN_OR_RETURN(*request_.add_code(), About("--code", ParseCode(text)));
    }
    ASSIGN_OR_RETURN(arguments_, ParseAddressArguments(words_));
    return absl::OkStatus();
  }

  absl::Status Run(const client::ClientOptions& daemon) override {
    ASSIGN_OR_RETURN(const client::Client client, client::Client::Create(daemon));
    RETURN_IF_ERROR(ReadAddresses());
    ASSIGN_OR_RETURN(const v1::IdentifyModuleResponse response, Ask(client));
    for (int i = 0; i < response.modules_size(); ++i) {
      const v1::IdentifiedModule& module = response.modules(i);
      const std::string& name = request_.modules(i).name();
      if (json_) {
        RETURN_IF_ERROR(Print(VoteAsJson(module, name, addresses_)));
        continue;
      }
      RETURN_IF_ERROR(Print((i == 0 ? "" : "\n") + VoteAsText(module, name)));
      RETURN_IF_ERROR(PrintFrames(client, module));
      Note(module.message());
    }
    return absl::OkStatus();
  }

 private:
  absl::Status ReadAddresses() {
    RETURN_IF_ERROR(ForEachBatch(arguments_, [&](std::span<const uint64_t> batch) {
      addresses_.insert(addresses_.end(), batch.begin(), batch.end());
      if (addresses_.size() <= kMaxAddresses) return absl::OkStatus();
      return absl::InvalidArgumentError(
          absl::StrCat("there are more addresses than the limit of ", kMaxAddresses));
    }));
    // The list may be one stack, or in any order.
    request_.set_links_in_doubt(true);
    v1::EvidenceStack& stack = *request_.add_stacks();
    for (const uint64_t address : addresses_) {
      v1::EvidenceFrame& frame = *stack.add_frames();
      frame.set_address(address);
      frame.set_role(stepped_back_ ? v1::FRAME_ROLE_STEPPED_BACK : v1::FRAME_ROLE_RETURN_ADDRESS);
      frame.set_calls_previous(true);
    }
    if (stack_ && !addresses_.empty()) stack.mutable_frames(0)->set_role(v1::FRAME_ROLE_EXACT);
    for (const v1::EvidenceFrame& printed : printed_) {
      const auto found = std::ranges::find(addresses_, printed.address());
      if (found == addresses_.end()) {
        return absl::InvalidArgumentError(absl::StrCat("--symbol: 0x", absl::Hex(printed.address()),
                                                       " is not among the addresses"));
      }
      stack.mutable_frames(found - addresses_.begin())->MergeFrom(printed);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<v1::IdentifyModuleResponse> Ask(const client::Client& client) const {
    const auto unfinished = [](const auto& reply) { return FindUndecided(reply) != nullptr; };
    ASSIGN_OR_RETURN(auto response, client.Call<v1::IdentifyModuleResponse>(request_, unfinished));
    RETURN_IF_ERROR(CheckShape(response));
    const v1::IdentifiedModule* undecided = FindUndecided(response);
    if (undecided != nullptr) return absl::UnavailableError(undecided->message());
    return response;
  }

  absl::Status CheckShape(const v1::IdentifyModuleResponse& response) const {
    bool sound = response.modules_size() == request_.modules_size();
    for (const v1::IdentifiedModule& module : response.modules()) {
      for (const v1::InferredAddress& answer : module.addresses()) {
        sound &= answer.frame() < addresses_.size();
      }
    }
    return sound ? absl::OkStatus() : absl::InternalError("the reply does not fit the request");
  }

  absl::Status PrintFrames(const client::Client& client, const v1::IdentifiedModule& found) const {
    if (found.addresses().empty()) return absl::OkStatus();
    v1::Module module;
    module.set_id(found.lookup_id());
    module.set_address_kind(v1::ADDRESS_KIND_VIRTUAL_ADDRESS);
    for (const v1::InferredAddress& answer : found.addresses()) {
      module.add_addresses(answer.virtual_address());
    }
    ASSIGN_OR_RETURN(const auto answers, client.Symbolize({&module, 1}));
    RETURN_IF_ERROR(Print(absl::StrCat("\nInferred frames, for ", found.addresses_size(), " of ",
                                       addresses_.size(), " addresses:\n")));
    AnswerPrinter printer(/*json=*/false);
    for (int i = 0; i < found.addresses_size(); ++i) {
      printer.Add(Find(addresses_[found.addresses(i).frame()], answers[0], i));
    }
    return printer.Flush();
  }

  std::string name_;
  std::vector<std::string> words_;
  std::string kind_ = "file-offset";
  std::string architecture_;
  std::vector<std::string> symbols_;
  std::vector<std::string> code_;
  bool stack_ = false;
  bool stepped_back_ = false;
  bool json_ = false;

  std::vector<v1::EvidenceFrame> printed_;
  std::vector<uint64_t> arguments_;
  std::vector<uint64_t> addresses_;
  v1::IdentifyModuleRequest request_;
};

const Registration kRegistration({
    .name = "identify",
    .summary = "Find which stored build some return addresses belong to",
    .details =
        R"help(The addresses vote among the stored builds of that file name or soname. The status is OK
only if they single one out; a stack of eight frames, innermost first, usually does. For
absolute addresses the load address is found too, and NAME may list several modules, with
commas between them.

Examples:
  telesym identify --name libgame.so 0x1a2f4 0x1a0c8 0x19f10 0x2b7c4 0x2b418
  telesym identify --name libgame.so,libc.so --input absolute-address --json < stack.txt)help",
    .create = Create<Identify>,
});

}  // namespace
}  // namespace telesym::cli
