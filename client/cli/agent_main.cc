// The `telesym-agent` program. Its commands are in agent_commands/ and record/.

#include "client/cli/command.h"

int main(int argc, char** argv) {
  return telesym::cli::RunProgram(
      {
          .name = "telesym-agent",
          .summary = "Profiles and symbolizes running processes through a telesym daemon.",
          .details = R"(Examples:
  telesym-agent record -o app.pb.gz -- ./app
  telesym-agent resolve --pid 4242 0x55d0c0a01139

Each command has its own --help. The daemon is at --server or $TELESYM_SERVER.
The exit status is 0 if the request was served, 1 on failure and 2 on a usage error.)",
      },
      argc, argv);
}
