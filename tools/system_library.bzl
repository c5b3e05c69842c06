"""Exposes a library installed on the system as `@name`."""

_BUILD = """cc_library(
    name = {name},
    defines = {defines},
    linkopts = {linkopts},
    visibility = ["//visibility:public"],
)
"""

def _pkg_config(ctx, flag):
    if not ctx.attr.pkg_config:
        return []
    result = ctx.execute(["pkg-config", flag] + ctx.attr.pkg_config)
    if result.return_code != 0:
        fail("%s\nBuild through ./dev, which installs the packages in tools/packages.txt." % result.stderr)
    return [word for word in result.stdout.strip().split(" ") if word]

def _system_library_impl(ctx):
    ctx.file("BUILD", _BUILD.format(
        name = repr(ctx.name),
        defines = [flag[2:] for flag in _pkg_config(ctx, "--cflags") if flag.startswith("-D")],
        linkopts = ctx.attr.linkopts + _pkg_config(ctx, "--libs"),
    ))

system_library = repository_rule(
    implementation = _system_library_impl,
    attrs = {
        "linkopts": attr.string_list(doc = "Linker flags that pkg-config does not give."),
        "pkg_config": attr.string_list(doc = "The pkg-config modules to ask."),
    },
    local = True,
)
