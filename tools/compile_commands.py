"""Turns Bazel's compile actions into a compilation database for clangd and other editor tools.

Usage: bazel aquery --output=jsonproto ... | compile_commands > compile_commands.json
"""

import json
import sys
from pathlib import Path

# Bazel passes this to gcc, and clang does not know it.
GCC_ONLY = "-fno-canonical-system-headers"


def main() -> None:
    commands = {}
    for action in json.load(sys.stdin)["actions"]:
        arguments = [word for word in action["arguments"] if word != GCC_ONLY]
        source = arguments[arguments.index("-c") + 1]
        # The checkout's `bazel-out` link leads to the generated headers.
        commands[source] = {"directory": str(Path.cwd()), "file": source, "arguments": arguments}
    json.dump([commands[source] for source in sorted(commands)], sys.stdout, indent=1)


if __name__ == "__main__":
    main()
