"""Generates C++ from .proto files with the system's protoc."""

load("@rules_cc//cc:defs.bzl", "cc_library")

def _generate(name, srcs, imports, root, suffix, generator):
    stems = [src[:-len(".proto")] for src in srcs]
    hdrs = [stem + suffix + ".h" for stem in stems]
    code = [stem + suffix + ".cc" for stem in stems]
    native.genrule(
        name = name + "_generate",
        srcs = srcs + imports,
        outs = hdrs + code,
        cmd = "protoc -I{root} {generator}=$(GENDIR)/{root} {files}".format(
            root = root,
            generator = generator,
            files = " ".join(["$(location %s)" % src for src in srcs]),
        ),
    )
    return hdrs, code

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
    hdrs, code = _generate(name, srcs, imports, root, ".pb", "--cpp_out")
    cc_library(name = name, srcs = code, hdrs = hdrs, deps = deps + ["@protobuf"], **kwargs)

def cc_services(name, srcs, imports, deps, root, **kwargs):
    """The gRPC stubs of `srcs`.

    Args:
      name: The cc_library to define.
      srcs: The .proto files that hold services.
      imports: The .proto files that they import.
      deps: The cc_messages of `srcs`.
      root: The folder that import and include paths start from.
      **kwargs: Passed to cc_library.
    """
    plugin = "--plugin=protoc-gen-grpc=$$(command -v grpc_cpp_plugin) --grpc_out"
    hdrs, code = _generate(name, srcs, imports, root, ".grpc.pb", plugin)
    cc_library(name = name, srcs = code, hdrs = hdrs, deps = deps + ["@grpc"], **kwargs)
