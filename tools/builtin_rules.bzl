"""Defines the repositories that Bazel would otherwise download, so that it works offline."""

def _forwarding_rules_impl(ctx):
    macros = [
        "def {0}(**kwargs):\n    native.{0}(**kwargs)\n".format(rule)
        for rule in ctx.attr.rules
    ]
    ctx.file(ctx.attr.package + "/BUILD", "")
    ctx.file(ctx.attr.package + "/defs.bzl", "\n".join(macros))

_forwarding_rules = repository_rule(
    implementation = _forwarding_rules_impl,
    attrs = {"package": attr.string(), "rules": attr.string_list()},
)

def _no_coverage_tools_impl(ctx):
    ctx.file("BUILD", "\n".join([
        'filegroup(name = "%s", visibility = ["//visibility:public"])' % name
        for name in ["coverage_report_generator", "lcov_merger"]
    ]))

_no_coverage_tools = repository_rule(implementation = _no_coverage_tools_impl)

# buildifier: disable=unnamed-macro
def builtin_rules():
    """Points rules_cc, rules_java and rules_python at the rules built into Bazel."""
    _forwarding_rules(
        name = "rules_cc",
        package = "cc",
        rules = ["cc_" + kind for kind in [
            "binary",
            "import",
            "library",
            "proto_library",
            "test",
            "toolchain",
            "toolchain_suite",
        ]] + ["objc_library"],
    )
    _forwarding_rules(
        name = "rules_java",
        package = "java",
        rules = ["java_" + kind for kind in [
            "binary",
            "import",
            "library",
            "plugin",
            "runtime",
            "test",
            "toolchain",
        ]],
    )
    _forwarding_rules(
        name = "rules_python",
        package = "python",
        rules = ["py_binary", "py_library", "py_test"],
    )
    _no_coverage_tools(name = "remote_coverage_tools")
    native.local_repository(name = "bazel_skylib", path = "/usr/share/bazel/tools/skylib")
