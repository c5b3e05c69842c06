// `telesym symbolize`.

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "client/cli/address_parser.h"
#include "client/cli/address_source.h"
#include "client/cli/answer_printer.h"
#include "client/cli/command.h"
#include "client/cli/console.h"
#include "client/cli/file_id.h"
#include "client/cpp/client.h"
#include "core/base/status_macros.h"

namespace telesym::cli {
namespace {

absl::StatusOr<v1::Mapping> ParseMapping(const std::string& text) {
  const std::vector<absl::string_view> halves = absl::StrSplit(text, '@');
  const std::vector<absl::string_view> range = absl::StrSplit(halves[0], '-');
  if (halves.size() != 2 || range.size() != 2) {
    return absl::InvalidArgumentError(
        "write START-LIMIT@OFFSET, in hex as /proc/PID/maps has them");
  }
  ASSIGN_OR_RETURN(const uint64_t start, ParseAddress(range[0]));
  ASSIGN_OR_RETURN(const uint64_t limit, ParseAddress(range[1]));
  ASSIGN_OR_RETURN(const uint64_t offset, ParseAddress(halves[1]));
  if (limit != 0 && limit <= start) {
    return absl::InvalidArgumentError("the limit must be past the start, or 0 if unknown");
  }
  v1::Mapping mapping;
  mapping.set_start(start);
  mapping.set_limit(limit);
  mapping.set_file_offset(offset);
  return mapping;
}

class Symbolize final : public Command {
 public:
  void Declare(Syntax& syntax) override {
    syntax.Operand("ID", *module_.mutable_id(), "The module's ID, or its file");
    syntax.Operands("ADDRESS", Syntax::Need::kOptional, words_,
                    "In hex; read from standard input if there are none");
    syntax.Option("--input", "KIND", kind_, "file-offset, virtual-address or absolute-address");
    syntax.Option("--mapping", "START-LIMIT@OFFSET", mapping_,
                  "For absolute addresses: their line of /proc/PID/maps");
    syntax.Option("--kernel-stext", "ADDRESS", stext_,
                  "For a kernel's absolute addresses: where _stext was");
    syntax.Flag("--return-addresses", return_addresses_, "Look up the call before each address");
    syntax.Flag("--json", json_, "Print one JSON object an address");
    syntax.UseDaemon();
  }

  absl::Status Prepare() override {
    // A build ID may be written with 0x too, but is hardly ever this short.
    if (absl::StartsWithIgnoreCase(module_.id(), "0x") && module_.id().size() < 2 + 16) {
      return absl::InvalidArgumentError(module_.id() +
                                        " looks like an address; the module's ID comes first");
    }
    ASSIGN_OR_RETURN(*module_.mutable_id(), IdOfArgument(module_.id()));
    ASSIGN_OR_RETURN(const v1::AddressKind kind, About("--input", ParseAddressKind(kind_)));
    module_.set_address_kind(kind);
    module_.set_return_addresses(return_addresses_);
    ASSIGN_OR_RETURN(arguments_, ParseAddressArguments(words_));
    return PreparePlacement();
  }

  absl::Status Run(const client::ClientOptions& daemon) override {
    ASSIGN_OR_RETURN(const client::Client client, client::Client::Create(daemon));
    client::Session session = client.NewSession();
    AnswerPrinter printer(json_);
    bool all_out_of_range = !json_ && module_.address_kind() == v1::ADDRESS_KIND_FILE_OFFSET;
    bool any = false;
    RETURN_IF_ERROR(ForEachBatch(arguments_, [&](std::span<const uint64_t> addresses) {
      module_.mutable_addresses()->Assign(addresses.begin(), addresses.end());
      ASSIGN_OR_RETURN(const auto answers, session.Symbolize({&module_, 1}));
      for (size_t i = 0; i < addresses.size(); ++i) {
        printer.Add(Find(addresses[i], answers[0], i));
        any = true;
        all_out_of_range &=
            answers[0].ok() && answers[0][i].status() == v1::ADDRESS_STATUS_OUT_OF_RANGE;
      }
      return printer.Flush();
    }));
    if (any && all_out_of_range) {
      Note(
          "These were read as file offsets. For addresses from nm or a running process, see "
          "--input.");
    }
    return absl::OkStatus();
  }

 private:
  absl::Status PreparePlacement() {
    if (module_.address_kind() != v1::ADDRESS_KIND_ABSOLUTE_ADDRESS) {
      if (mapping_.empty() && stext_.empty()) return absl::OkStatus();
      return absl::InvalidArgumentError(
          "--mapping and --kernel-stext go with --input absolute-address");
    }
    if (mapping_.empty() == stext_.empty()) {
      return absl::InvalidArgumentError(
          "--input absolute-address needs either --mapping or --kernel-stext");
    }
    if (stext_.empty()) {
      ASSIGN_OR_RETURN(*module_.mutable_mapping(), About("--mapping", ParseMapping(mapping_)));
    } else {
      ASSIGN_OR_RETURN(const uint64_t stext, About("--kernel-stext", ParseAddress(stext_)));
      module_.set_kernel_stext(stext);
    }
    return absl::OkStatus();
  }

  std::vector<std::string> words_;
  std::string kind_ = "file-offset";
  std::string mapping_;
  std::string stext_;
  bool return_addresses_ = false;
  bool json_ = false;

  v1::Module module_;
  std::vector<uint64_t> arguments_;
};

const Registration kRegistration({
    .name = "symbolize",
    .summary = "Turn a module's addresses into functions, files and lines",
    .details =
        R"help(Frames are printed innermost first. A virtual address is one as linked, which is
what nm and objdump print.

Examples:
  telesym symbolize "$(telesym id app)" 0x1139 0x11a0
  telesym symbolize $ID --input virtual-address --json < addresses.txt
  telesym symbolize $ID --input absolute-address \
      --mapping 55d0c0a01000-55d0c0a09000@1000 0x55d0c0a01139)help",
    .create = Create<Symbolize>,
});

}  // namespace
}  // namespace telesym::cli
