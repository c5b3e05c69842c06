"""Generates C++ from .proto files with the system's protoc."""

load("@rules_cc//cc:defs.bzl", "cc_library")

def cc_messages(name, srcs, imports = [], deps = [], root = ".", **kwargs):
    """The message classes of `srcs`.

    Args:
      name: The cc_library to define.
      srcs: The .proto files.
      imports: The .proto files that they import.
      deps: The cc_messages of those imports.
      root: The folder that import and include paths start from.
      **kwargs: Passed to cc_library.
    """
    stems = [src[:-len(".proto")] for src in srcs]
    hdrs = [stem + ".pb.h" for stem in stems]
    code = [stem + ".pb.cc" for stem in stems]
    native.genrule(
        name = name + "_generate",
        srcs = srcs + imports,
        outs = hdrs + code,
        cmd = "protoc -I{root} --cpp_out=$(GENDIR)/{root} {files}".format(
            root = root,
            files = " ".join(["$(location %s)" % src for src in srcs]),
        ),
    )
    cc_library(name = name, srcs = code, hdrs = hdrs, deps = deps + ["@protobuf"], **kwargs)
