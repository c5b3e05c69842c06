// `telesym-agent resolve`.

#include <memory>

#include "absl/strings/numbers.h"
#include "client/agent/telesym_agent.h"
#include "client/cli/address_parser.h"
#include "client/cli/address_source.h"
#include "client/cli/answer_printer.h"
#include "client/cli/command.h"
#include "client/cpp/client.h"
#include "core/base/file.h"
#include "core/base/status_macros.h"

namespace telesym::cli {
namespace {

using Batch = std::unique_ptr<telesym_batch, decltype(&telesym_batch_free)>;

absl::StatusOr<Batch> Normalize(pid_t pid, std::span<const uint64_t> addresses,
                                telesym_address_role role) {
  const std::string subject = absl::StrCat("process ", pid);
  telesym_batch* batch = nullptr;
  const telesym_error error =
      telesym_normalize(pid, addresses.data(), addresses.size(), role, /*flags=*/0, &batch);
  if (error == TELESYM_OK) return Batch(batch, telesym_batch_free);
  if (error == TELESYM_ERROR_SYSTEM) return ErrnoError(subject);
  return About(subject, absl::FailedPreconditionError(telesym_error_message(error)));
}

absl::StatusOr<std::vector<v1::Module>> Modules(const telesym_batch* batch) {
  std::string bytes(telesym_batch_write_request(batch, nullptr, 0), '\0');
  telesym_batch_write_request(batch, bytes.data(), bytes.size());
  v1::SymbolizeRequest request;
  if (!request.ParseFromString(bytes)) return absl::InternalError("the request is malformed");
  return std::vector(request.modules().begin(), request.modules().end());
}

Finding FindInBatch(uint64_t address, const telesym_batch* batch, size_t index,
                    std::span<const client::ModuleAnswers> answers) {
  Finding finding;
  Origin origin;
  if (const telesym_module* module = telesym_batch_module(batch, index)) {
    finding = Find(address, answers[telesym_batch_entry(batch, index)],
                   telesym_batch_position(batch, index));
    origin.module_id = telesym_module_id(module);
  } else {
    const telesym_reason reason = telesym_batch_reason(batch, index);
    finding.address = address;
    finding.status = telesym_reason_name(reason);
    finding.message = telesym_reason_message(reason);
  }
  origin.path = telesym_batch_path(batch, index);
  origin.file_offset = telesym_batch_file_offset(batch, index);
  finding.origin = origin;
  return finding;
}

class Resolve final : public Command {
 public:
  void Declare(Syntax& syntax) override {
    syntax.Operands("ADDRESS", Syntax::Need::kOptional, words_,
                    "In hex; read from standard input if there are none");
    syntax.RequiredOption("--pid", "PID", pid_text_, "The process that the addresses are in");
    syntax.Flag("--return-addresses", return_addresses_, "Look up the call before each address");
    syntax.Flag("--stack", stack_, "The first address is exact, and the rest are return addresses");
    syntax.Flag("--json", json_, "Print one JSON object an address");
    syntax.UseDaemon();
  }

  absl::Status Prepare() override {
    if (!absl::SimpleAtoi(pid_text_, &pid_) || pid_ <= 0) {
      return absl::InvalidArgumentError("--pid: \"" + pid_text_ + "\" is not a process ID");
    }
    if (return_addresses_ && stack_) {
      return absl::InvalidArgumentError("give either --return-addresses or --stack, not both");
    }
    ASSIGN_OR_RETURN(arguments_, ParseAddressArguments(words_));
    return absl::OkStatus();
  }

  absl::Status Run(const client::ClientOptions& daemon) override {
    ASSIGN_OR_RETURN(const client::Client client, client::Client::Create(daemon));
    client::Session session = client.NewSession();
    AnswerPrinter printer(json_);
    telesym_address_role role =
        return_addresses_ ? TELESYM_ROLE_RETURN_ADDRESSES : TELESYM_ROLE_EXACT;
    if (stack_) role = TELESYM_ROLE_STACK;
    return ForEachBatch(arguments_, [&](std::span<const uint64_t> addresses) {
      ASSIGN_OR_RETURN(const Batch batch, Normalize(pid_, addresses, role));
      // A stack has one top, however many batches it arrives in.
      if (role == TELESYM_ROLE_STACK) role = TELESYM_ROLE_RETURN_ADDRESSES;
      ASSIGN_OR_RETURN(const std::vector<v1::Module> modules, Modules(batch.get()));
      ASSIGN_OR_RETURN(const auto answers, session.Symbolize(modules));
      for (size_t i = 0; i < addresses.size(); ++i) {
        printer.Add(FindInBatch(addresses[i], batch.get(), i, answers));
      }
      return printer.Flush();
    });
  }

 private:
  std::vector<std::string> words_;
  std::string pid_text_;
  bool return_addresses_ = false;
  bool stack_ = false;
  bool json_ = false;

  pid_t pid_ = 0;
  std::vector<uint64_t> arguments_;
};

const Registration kRegistration({
    .name = "resolve",
    .summary = "Turn a running process's addresses into functions, files and lines",
    .details = R"(The daemon is sent each module's ID, path and load segments, and the addresses as
file offsets. No symbols are read here, so the program may be stripped or even deleted.

Examples:
  telesym-agent resolve --pid 4242 0x55d0c0a01139
  telesym-agent resolve --pid 4242 --stack --json < stack.txt)",
    .create = Create<Resolve>,
});

}  // namespace
}  // namespace telesym::cli
