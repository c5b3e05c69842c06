"""Writes a command's help as a man page."""

from itertools import groupby

from deploy.debian.help_text import Command, Entry

ESCAPES = {"\\": r"\e", "-": r"\-", "'": r"\(aq", "`": r"\(ga", "~": r"\(ti", "^": r"\(ha"}


def _escape(text: str) -> str:
    escaped = "".join(ESCAPES.get(c, c if c.isascii() else rf"\[u{ord(c):04X}]") for c in text)
    return r"\&" + escaped if escaped.startswith(".") else escaped


def _entry(entry: Entry) -> list[str]:
    term = ", ".join(rf"\fB{_escape(name)}\fR" for name in entry.names)
    if entry.value:
        term += rf" \fI{_escape(entry.value)}\fR"
    facts = [
        entry.text,
        "Required" if entry.required else "",
        f"One of: {', '.join(entry.choices)}" if entry.choices else "",
        f"Default: {entry.default}" if entry.default else "",
        f"Variable: {entry.variable}" if entry.variable else "",
    ]
    return [".TP", term, *(_escape(fact.rstrip(".") + ".") for fact in facts if fact)]


def _paragraph(lines: list[str]) -> list[str]:
    out = [".PP"]
    for indented, run in groupby(lines, lambda line: line.startswith(" ")):
        text = [_escape(line) for line in run]
        out += [".EX", *text, ".EE"] if indented else text
    return out


def _reference(words: list[str]) -> str:
    return f".BR {_escape('-'.join(words))} (1)"


def render(command: Command, version: str, date: str) -> str:
    name = _escape("-".join(command.words))
    out = [f'.TH {name.upper()} 1 {date} "telesym {version}"', ".nh", ".ad l"]
    out += [".SH NAME", rf"{name} \- {_escape(command.summary.rstrip('.'))}"]
    out += [".SH SYNOPSIS", _escape(command.usage)]
    examples = [lines[1:] for lines in command.paragraphs if lines[0] == "Examples:"]
    prose = [lines for lines in command.paragraphs if lines[0] != "Examples:"]
    out += [".SH DESCRIPTION", _escape(command.summary.rstrip(".") + ".")]
    out += [line for lines in prose for line in _paragraph(lines)]
    if command.commands:
        out.append(".SH COMMANDS")
    for child in command.commands:
        out += [".TP", _reference(child.words), _escape(child.summary + ".")]
    for title, entries in command.tables.items():
        out.append(".SH " + ("ARGUMENTS" if title == "Positionals" else title.upper()))
        out += [line for entry in entries for line in _entry(entry)]
    for lines in examples:
        out += [".SH EXAMPLES", *_paragraph(lines)]
    if len(command.words) > 1:
        out += [".SH SEE ALSO", _reference(command.words[:-1])]
    return "\n".join(out) + "\n"
