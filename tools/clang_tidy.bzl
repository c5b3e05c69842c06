"""Runs clang-tidy as one cached action a source file."""

def _compile_flags(context, source):
    flags = ["-std=c11" if source.extension == "c" else "-std=c++20"]
    flags += ["-D" + define for define in context.defines.to_list()]
    for folder in context.quote_includes.to_list():
        flags += ["-iquote", folder]
    for folder in context.system_includes.to_list():
        flags += ["-isystem", folder]
    return flags

# buildifier: disable=native-cc-info
def _clang_tidy_impl(target, ctx):
    if CcInfo not in target:
        return []
    context = target[CcInfo].compilation_context
    stamps = []
    for source in ctx.rule.files.srcs:
        if not source.is_source or source.extension not in ["c", "cc"]:
            continue
        stamp = ctx.actions.declare_file("%s.%s.tidy" % (ctx.label.name, source.basename))
        ctx.actions.run_shell(
            inputs = depset([source, ctx.file._config], transitive = [context.headers]),
            outputs = [stamp],
            command = 'stamp=$1; shift; clang-tidy-22 "$@" >"$stamp" 2>&1 || { cat "$stamp"; exit 1; }',
            arguments = [stamp.path, "--quiet", "--config-file=" + ctx.file._config.path, source.path, "--"] +
                        _compile_flags(context, source),
            mnemonic = "ClangTidy",
            progress_message = "Linting " + source.short_path,
            use_default_shell_env = True,
        )
        stamps.append(stamp)
    return [OutputGroupInfo(tidy = depset(stamps))]

clang_tidy = aspect(
    implementation = _clang_tidy_impl,
    attrs = {"_config": attr.label(default = "//:.clang-tidy", allow_single_file = True)},
)
