#include "client/cli/command.h"

#include <CLI/CLI.hpp>

#include <cstdlib>
#include <list>
#include <map>
#include <utility>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "client/cli/console.h"
#include "client/cli/format.h"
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
};

bool ParseTime(const std::string& text, absl::Duration& time) {
  return (absl::ParseDuration(text, &time) || absl::ParseDuration(text + "s", &time)) &&
         time > absl::ZeroDuration();
}

absl::StatusOr<absl::Duration> ParseTimeout(const std::string& text) {
  if (absl::Duration timeout; ParseTime(text, timeout)) return timeout;
  return absl::InvalidArgumentError(absl::StrCat(
      "--timeout: \"", text, "\" is not a time limit; write seconds, or a unit as in 500ms or 5m"));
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
    const char* variable = std::getenv("TELESYM_SERVER");
    if (variable != nullptr && *variable != '\0') daemon_.server = variable;
    if (flag) daemon_.server = arguments_.server;
    if (daemon_.server.empty()) return absl::OkStatus();
    return About(flag ? "--server" : "TELESYM_SERVER", client::CheckAddress(daemon_.server));
  }

  absl::Status Run() { return command_->Run(daemon_); }
  int exit_status() const { return command_->exit_status(); }

  void Flag(const char* name, bool& value, const char* help) override {
    app_.add_flag(name, value, help);
  }
  void Option(const char* name, const char* placeholder, std::string& value,
              const char* help) override {
    // An unset shell variable must not pass for leaving the option out.
    const auto not_empty = [](const std::string& text) -> std::string {
      return text.empty() ? "the value is empty" : "";
    };
    app_.add_option(name, value, help)
        ->check(not_empty)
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
    app_.add_option(name, value, help)->type_name("")->required();
  }
  void Operands(const char* name, Need need, std::vector<std::string>& values,
                const char* help) override {
    app_.add_option(name, values, help)->type_name("")->required(need == Need::kRequired);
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
  }
  void UseDaemonIfNamed() override {
    daemon_.server.clear();
    UseDaemon(daemon_.timeout);
  }

 private:
  CLI::App& app_;
  const std::unique_ptr<Command> command_;
  DaemonArguments& arguments_;
  bool uses_daemon_ = false;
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
  CLI::App app(program.summary, program.name);
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");
  app.footer(program.details);
  app.set_version_flag("--version", absl::StrCat(program.name, " ", kVersion));
  app.require_subcommand(1);
  DaemonArguments arguments;
  app.add_option("--server", arguments.server)->group("");
  app.add_option("--timeout", arguments.timeout)->group("");
  std::list<Subcommand> commands;
  for (const auto& [name, info] : Registry()) commands.emplace_back(app, info, arguments);

  try {
    app.parse(argc, argv);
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
