#include "client/cli/command.h"

#include <CLI/CLI.hpp>

#include <algorithm>
#include <cstdlib>
#include <list>
#include <map>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "client/cli/console.h"
#include "client/cli/format.h"
#include "client/cpp/token.h"
#include "client/cpp/transport.h"
#include "core/base/status_macros.h"
#include "core/base/version.h"

namespace telesym::cli {
namespace {

constexpr int kUsageError = 2;

std::map<std::string, CommandInfo>& Registry() {
  static std::map<std::string, CommandInfo> commands;
  return commands;
}

// As given, before or after the command's name.
struct DaemonArguments {
  std::string server;
  std::string timeout;
  std::string token_file;
  bool tls = false;
  client::TlsOptions tls_files;
};

// An unset shell variable must not pass for leaving an option out.
std::string NotEmpty(const std::string& text) { return text.empty() ? "the value is empty" : ""; }

// With an empty `group`, the help leaves them out.
void AddAccessOptions(CLI::App& app, const char* group, DaemonArguments& arguments) {
  const auto add_file = [&](const char* name, std::string& path, const char* help) {
    app.add_option(name, path, help)->check(NotEmpty)->type_name("FILE")->group(group);
  };
  add_file(
      "--token-file", arguments.token_file,
      "Holds the token; by default $TELESYM_TOKEN is the token, else $TELESYM_TOKEN_FILE the file");
  app.add_flag("--tls", arguments.tls, "Use TLS, as the options below do; or TELESYM_TLS=1")
      ->group(group);
  add_file("--tls-ca", arguments.tls_files.ca_file,
           "Trust this authority in place of the system's; or $TELESYM_TLS_CA");
  add_file("--tls-cert", arguments.tls_files.certificate_file,
           "The client's certificate; or $TELESYM_TLS_CERT");
  add_file("--tls-key", arguments.tls_files.key_file, "Its private key; or $TELESYM_TLS_KEY");
  // Or the error for an unknown option would repeat the token.
  const auto refuse = [](const std::string& /*token*/) {
    throw CLI::ValidationError(
        "--token", "other users could read it in `ps`; set TELESYM_TOKEN, or use --token-file");
  };
  app.add_option_function<std::string>("--token", refuse)->group("");
}

// The flag's value if it was given, else the variable's.
std::string Setting(const std::string& flag, const char* variable) {
  const char* value = std::getenv(variable);
  return flag.empty() && value != nullptr ? value : flag;
}

absl::StatusOr<std::string> TokenOf(const DaemonArguments& arguments) {
  if (!arguments.token_file.empty())
    return About("--token-file", client::ReadToken(arguments.token_file));
  const std::string text = Setting("", "TELESYM_TOKEN");
  const std::string path = Setting("", "TELESYM_TOKEN_FILE");
  if (text.empty() && !path.empty()) return About("TELESYM_TOKEN_FILE", client::ReadToken(path));
  return About("TELESYM_TOKEN", client::ParseToken(text));
}

absl::StatusOr<std::optional<client::TlsOptions>> TlsOf(const DaemonArguments& arguments) {
  const std::string text = Setting(arguments.tls ? "1" : "", "TELESYM_TLS");
  bool asked = false;
  if (!text.empty() && !absl::SimpleAtob(absl::StripAsciiWhitespace(text), &asked)) {
    return absl::InvalidArgumentError("TELESYM_TLS must be 1 or 0");
  }
  client::TlsOptions tls = {
      .ca_file = Setting(arguments.tls_files.ca_file, "TELESYM_TLS_CA"),
      .certificate_file = Setting(arguments.tls_files.certificate_file, "TELESYM_TLS_CERT"),
      .key_file = Setting(arguments.tls_files.key_file, "TELESYM_TLS_KEY"),
  };
  if (asked || !(tls.ca_file + tls.certificate_file + tls.key_file).empty()) return tls;
  return std::nullopt;
}

bool ParseTime(const std::string& text, absl::Duration& time) {
  return (absl::ParseDuration(text, &time) || absl::ParseDuration(text + "s", &time)) &&
         time > absl::ZeroDuration();
}

absl::StatusOr<absl::Duration> ParseTimeout(const std::string& text) {
  if (absl::Duration timeout; ParseTime(text, timeout)) return timeout;
  return absl::InvalidArgumentError(absl::StrCat(
      "--timeout: \"", text, "\" is not a time limit; write seconds, or a unit as in 500ms or 5m"));
}

// CLI11 takes an operand in square brackets for a list. After `--` it must stay as it is, so it
// gets a NUL, which no argument can hold. CLI11 wants the last word first.
std::vector<std::string> GuardedWords(int argc, char** argv) {
  std::vector<std::string> words(argv + std::min(argc, 1), argv + argc);
  for (auto word = std::ranges::find(words, "--"); word != words.end(); ++word) {
    if (word->ends_with(']')) word->push_back('\0');
  }
  std::ranges::reverse(words);
  return words;
}

std::string Unguarded(std::string word) {
  if (word.ends_with('\0')) word.pop_back();
  return word;
}

class Subcommand final : public Syntax {
 public:
  Subcommand(CLI::App& program, const CommandInfo& info, DaemonArguments& arguments)
      : app_(*program.add_subcommand(info.name, info.summary)),
        command_(info.create()),
        arguments_(arguments) {
    app_.footer(info.details)->group("Commands");
    command_->Declare(*this);
  }

  bool chosen() const { return app_.parsed(); }

  absl::Status Prepare() {
    RETURN_IF_ERROR(command_->Prepare());
    if (!uses_daemon_) return absl::OkStatus();
    if (!arguments_.timeout.empty()) {
      ASSIGN_OR_RETURN(daemon_.timeout, ParseTimeout(arguments_.timeout));
    }
    daemon_.on_retry = [last = std::string()](const absl::Status& status) mutable {
      if (std::exchange(last, std::string(status.message())) == status.message()) return;
      Warn(absl::StrCat("retrying: ", status.message()));
    };
    const bool flag = !arguments_.server.empty();
    const std::string server = Setting(arguments_.server, "TELESYM_SERVER");
    if (!server.empty()) daemon_.server = server;
    if (daemon_.server.empty()) {
      if (!*daemon_needed_) return absl::OkStatus();
      return absl::InvalidArgumentError(
          absl::StrCat(daemon_flag_, " needs a daemon; give --server or TELESYM_SERVER"));
    }
    ASSIGN_OR_RETURN(daemon_.credentials.token, TokenOf(arguments_));
    ASSIGN_OR_RETURN(daemon_.credentials.tls, TlsOf(arguments_));
    return About(flag ? "--server" : "TELESYM_SERVER", client::CheckAddress(daemon_.server));
  }

  absl::Status Run() { return command_->Run(daemon_); }
  int exit_status() const { return command_->exit_status(); }

  void Flag(const char* name, bool& value, const char* help) override {
    app_.add_flag(name, value, help);
  }
  void Option(const char* name, const char* placeholder, std::string& value,
              const char* help) override {
    app_.add_option(name, value, help)
        ->check(NotEmpty)
        ->type_name(placeholder)
        ->capture_default_str();
  }
  void RepeatedOption(const char* name, const char* placeholder, std::vector<std::string>& values,
                      const char* help) override {
    app_.add_option(name, values, help)->allow_extra_args(false)->type_name(placeholder);
  }
  void RequiredOption(const char* name, const char* placeholder, std::string& value,
                      const char* help) override {
    app_.add_option(name, value, help)->type_name(placeholder)->required();
  }
  void CountOption(const char* name, uint64_t& value, const char* help) override {
    app_.add_option(name, value, help)
        ->check(CLI::Range(int64_t{1}, INT64_MAX).description(""))
        ->type_name("N")
        ->capture_default_str();
  }
  void SizeOption(const char* name, uint64_t& value, const char* help) override {
    app_.add_option(name, value, help)
        ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true).description(""))
        ->type_name("SIZE")
        ->default_str(absl::StrReplaceAll(ByteSize(value), {{".0 ", ""}}));
  }
  void TimeOption(const char* name, absl::Duration& value, const char* help) override {
    const auto parse = [name, &value](const std::string& text) {
      if (ParseTime(text, value)) return;
      throw CLI::ValidationError(
          name, "\"" + text + "\" is not a time; write seconds, or a unit as in 500ms or 5m");
    };
    app_.add_option_function<std::string>(name, parse, help)->type_name("TIME");
  }
  void Operand(const char* name, std::string& value, const char* help) override {
    app_.add_option(name, value, help)->transform(Unguarded)->type_name("")->required();
  }
  void Operands(const char* name, Need need, std::vector<std::string>& values,
                const char* help) override {
    app_.add_option(name, values, help)
        ->transform(Unguarded)
        ->type_name("")
        ->required(need == Need::kRequired);
  }
  void UseDaemon(absl::Duration timeout) override {
    uses_daemon_ = true;
    daemon_.timeout = timeout;
    app_.add_option("--server", arguments_.server,
                    "The daemon; by default $TELESYM_SERVER, else " +
                        (daemon_.server.empty() ? "none" : daemon_.server))
        ->type_name("HOST:PORT");
    app_.add_option("--timeout", arguments_.timeout,
                    "How long to wait for an answer, retries included, as in 30, 500ms or 5m")
        ->type_name("TIME")
        ->default_str(absl::FormatDuration(timeout));
    AddAccessOptions(app_, "Access", arguments_);
  }
  void UseDaemonIfNamed(const char* flag, const bool& needed) override {
    daemon_flag_ = flag;
    daemon_needed_ = &needed;
    daemon_.server.clear();
    UseDaemon(daemon_.timeout);
  }

 private:
  CLI::App& app_;
  const std::unique_ptr<Command> command_;
  DaemonArguments& arguments_;
  bool uses_daemon_ = false;
  // Set if there is no default daemon.
  const char* daemon_flag_ = nullptr;
  const bool* daemon_needed_ = nullptr;
  client::ClientOptions daemon_;
};

int UsageError(const CLI::App& app, absl::string_view cause) {
  std::string command = app.get_name();
  for (const CLI::App* chosen : app.get_subcommands()) command += " " + chosen->get_name();
  Warn(cause);
  Note(absl::StrCat("Run `", command, " --help` for usage."));
  return kUsageError;
}

std::string NoCommand(const CLI::App& app) {
  const std::vector<std::string> words = app.remaining();
  return absl::StrCat(
      words.empty() ? "no command was given" : "\"" + words.front() + "\" is not a command",
      "; choose from ", absl::StrJoin(Registry(), ", ", [](std::string* out, const auto& entry) {
        out->append(entry.first);
      }));
}

}  // namespace

Registration::Registration(const CommandInfo& info) { Registry().emplace(info.name, info); }

int RunProgram(const ProgramInfo& program, int argc, char** argv) {
  SetProgramName(program.name);
  client::SilenceGrpc();
  CLI::App app(program.summary, program.name);
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");
  app.footer(program.details);
  app.set_version_flag("--version", absl::StrCat(program.name, " ", kVersion));
  app.require_subcommand(1);
  DaemonArguments arguments;
  app.add_option("--server", arguments.server)->group("");
  app.add_option("--timeout", arguments.timeout)->group("");
  AddAccessOptions(app, "", arguments);
  std::list<Subcommand> commands;
  for (const auto& [name, info] : Registry()) commands.emplace_back(app, info, arguments);

  try {
    app.parse(GuardedWords(argc, argv));
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::RequiredError& error) {
    return UsageError(app, app.get_subcommands().empty() ? NoCommand(app) : error.what());
  } catch (const CLI::ParseError& error) {
    return UsageError(app, error.what());
  }

  Subcommand& command = *std::ranges::find_if(commands, &Subcommand::chosen);
  if (const absl::Status usage = command.Prepare(); !usage.ok()) {
    return UsageError(app, usage.message());
  }
  const absl::Status status = command.Run();
  if (status.ok()) return command.exit_status();
  Warn(status.message());
  if (absl::IsUnavailable(status)) Note("The address comes from --server or TELESYM_SERVER.");
  return EXIT_FAILURE;
}

}  // namespace telesym::cli
