"""Writes shell completions for a program that has one level of commands."""

import re
import shlex

from deploy.debian.help_text import Command, Entry


def _bash_case(command: Command) -> str:
    words = [name for option in command.options for name in option.names]
    out = f"    options='{' '.join(words)}'\n"
    out += f"    values='{' '.join(child.words[-1] for child in command.commands)}'\n"
    out += "    case $previous in\n"
    for option in command.options:
        if option.value:
            other = "" if option.takes_path else "; compopt +o default 2>/dev/null"
            out += f"    {'|'.join(option.names)}) values='{' '.join(option.choices)}'{other} ;;\n"
    return out + "    esac\n    ;;\n"


def bash(program: Command) -> str:
    name = program.words[0]
    function = "_" + name.replace("-", "_")
    cases = "".join(f"  {child.words[-1]})\n{_bash_case(child)}" for child in program.commands)
    return f"""\
{function}() {{
  local current=$2 previous=$3 word command='' options values
  # Bash splits --option=value at the sign.
  [[ $previous != = ]] || previous=${{COMP_WORDS[COMP_CWORD - 2]}}
  for word in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
    case $word in
    {"|".join(child.words[-1] for child in program.commands)}) command=${{command:-$word}} ;;
    --) return ;;
    esac
  done
  case $command in
{cases}  *)
{_bash_case(program)}  esac
  [[ $current != -* ]] || values=$options
  mapfile -t COMPREPLY < <(compgen -W "$values" -- "$current")
}}
complete -o default -F {function} {name}
"""


def _zsh_options(command: Command) -> str:
    def escape(text: str) -> str:
        return re.sub(r"([][:\\])", r"\\\1", text)

    def spec(option: Entry, name: str) -> str:
        if not option.value:
            return f"{name}[{escape(option.text)}]"
        choices = f"({' '.join(option.choices)})" if option.choices else " "
        action = "_files" if option.takes_path else choices
        joint = "=" if name.startswith("--") else "+"
        return f"*{name}{joint}[{escape(option.text)}]:{escape(option.value)}:{action}"

    specs = (spec(option, name) for option in command.options for name in option.names)
    return "".join(f" \\\n    {shlex.quote(text)}" for text in specs)


def zsh(program: Command) -> str:
    names = " ".join(shlex.quote(f"{c.words[-1]}:{c.summary}") for c in program.commands)
    cases = "".join(
        f"{child.words[-1]})\n  _arguments -S{_zsh_options(child)} '*:file:_files'\n  ;;\n"
        for child in program.commands
    )
    return f"""\
#compdef {program.words[0]}
local curcontext=$curcontext state state_descr line
local -A opt_args
local -a subcommands=({names})
_arguments -C{_zsh_options(program)} '1:command:->command' '*::argument:->argument' && return
if [[ $state == command ]]; then
  _describe command subcommands
  return
fi
[[ $state == argument ]] || return
case $words[1] in
{cases}esac
"""


def fish(program: Command) -> str:
    def quote(text: str) -> str:
        return "'" + re.sub(r"(['\\])", r"\\\1", text) + "'"

    def options(command: Command, start: str) -> list[str]:
        lines = []
        for option in command.options:
            words = [f"-l {n[2:]}" if n.startswith("--") else f"-s {n[1:]}" for n in option.names]
            if option.value:
                words.append("-rF" if option.takes_path else "-x")
            if option.choices:
                words.append(f"-a '{' '.join(option.choices)}'")
            lines.append(f"{start} {' '.join(words)} -d {quote(option.text)}")
        return lines

    seen = f"complete -c {program.words[0]} -n '{{}}__fish_seen_subcommand_from {{}}'"
    before = seen.format("not ", " ".join(child.words[-1] for child in program.commands))
    out = options(program, before)
    for child in program.commands:
        out.append(f"{before} -f -a {child.words[-1]} -d {quote(child.summary)}")
        out += options(child, seen.format("", child.words[-1]))
    return "\n".join(out) + "\n"
