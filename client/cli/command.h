// What a command of `telesym` or `telesym-agent` is. Each is one file that defines a Registration.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "client/cpp/options.h"

namespace telesym::cli {

// Binds a command's arguments to variables. It keeps CLI11, which is slow to compile, in one file.
class Syntax {
 public:
  enum class Need { kOptional, kRequired };

  virtual void Flag(const char* name, bool& value, const char* help) = 0;
  // `value` is shown as the default unless it is empty. An empty argument is a usage error.
  virtual void Option(const char* name, const char* placeholder, std::string& value,
                      const char* help) = 0;
  // It takes one value each time that it is given.
  virtual void RepeatedOption(const char* name, const char* placeholder,
                              std::vector<std::string>& values, const char* help) = 0;
  virtual void RequiredOption(const char* name, const char* placeholder, std::string& value,
                              const char* help) = 0;
  // A whole number, and a number of bytes that may have a unit. `value` is the default.
  virtual void CountOption(const char* name, uint64_t& value, const char* help) = 0;
  virtual void SizeOption(const char* name, uint64_t& value, const char* help) = 0;
  // Seconds, or a number with a unit. It must be above zero.
  virtual void TimeOption(const char* name, absl::Duration& value, const char* help) = 0;
  virtual void Operand(const char* name, std::string& value, const char* help) = 0;
  virtual void Operands(const char* name, Need need, std::vector<std::string>& values,
                        const char* help) = 0;
  // Adds --server and --timeout.
  virtual void UseDaemon(absl::Duration timeout = client::ClientOptions().timeout) = 0;
  // The same for a command that can do without one. The address is empty unless the user gave it,
  // which they must if they set `flag`, whose value is `needed`.
  virtual void UseDaemonIfNamed(const char* flag, const bool& needed) = 0;

 protected:
  ~Syntax() = default;
};

class Command {
 public:
  virtual ~Command() = default;

  virtual void Declare(Syntax& syntax) = 0;
  // Makes sense of the arguments. A failure is a usage error.
  virtual absl::Status Prepare() { return absl::OkStatus(); }
  // `daemon` is for commands that called UseDaemon.
  virtual absl::Status Run(const client::ClientOptions& daemon) = 0;
  // The program's exit status after Run has succeeded.
  virtual int exit_status() const { return 0; }
};

struct CommandInfo {
  const char* name;
  const char* summary;
  // The end of the command's --help.
  const char* details;
  std::unique_ptr<Command> (*create)();
};

template <typename T>
std::unique_ptr<Command> Create() {
  return std::make_unique<T>();
}

// At namespace scope, adds a command to the program that links it.
struct Registration {
  explicit Registration(const CommandInfo& info);
};

struct ProgramInfo {
  const char* name;
  const char* summary;
  const char* details;
};

// Runs the command that the arguments name, and returns the exit status.
int RunProgram(const ProgramInfo& program, int argc, char** argv);

}  // namespace telesym::cli
