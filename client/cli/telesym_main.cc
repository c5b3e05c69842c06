// The `telesym` program. Its commands are in commands/.

#include "client/cli/command.h"

int main(int argc, char** argv) {
  return telesym::cli::RunProgram(
      {
          .name = "telesym",
          .summary = "Uploads debug information to a telesym daemon, and looks addresses up in it.",
          .details = R"(Examples:
  telesym upload app.debug
  telesym symbolize $(telesym id app) 0x1139

Each command has its own --help. The daemon is at --server or $TELESYM_SERVER.
The exit status is 0 if the request was served, 1 on failure and 2 on a usage error.)",
      },
      argc, argv);
}
