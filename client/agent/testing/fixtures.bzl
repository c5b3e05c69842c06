"""Builds the agent's test programs with exact compiler and linker options."""

def fixture(name, srcs, command, after = "true"):
    """Makes `name`.elf.

    Args:
      name: The target's name.
      srcs: C sources, besides marker.c.
      command: The compiler and its options.
      after: A command to run on the result.
    """
    native.genrule(
        name = name,
        srcs = srcs + ["marker.c"],
        outs = [name + ".elf"],
        cmd = "%s -O1 $(SRCS) -o $@ && %s $@" % (command, after),
    )
