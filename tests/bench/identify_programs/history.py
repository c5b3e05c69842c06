"""Makes successive versions of a C library, by seeded edits of the kinds that commits make."""

import random
import re
from collections.abc import Iterator

Sources = dict[str, str]

# The start of a statement in a function's outermost block, after another statement.
STATEMENT = re.compile(r"(?<=[;}]\n)(?=  (?:if \(|for \(|return\b).*[^\\\n]\n)")
FUNCTION = re.compile(r"(?<=\n\n)(?=static [^=;\n]*\) \{\n)")
ADDED = re.compile(r"^  if \(trace_level > \d+\).*\n", re.M)


def _insert(text: str, where: re.Pattern[str], lines: str, generator: random.Random) -> str:
    places = [match.start() for match in where.finditer(text)]
    if not places:
        return text
    place = generator.choice(places)
    return text[:place] + lines + text[place:]


def _edit(text: str, generator: random.Random) -> str:
    number = generator.randrange(1, 10**6)
    kind = generator.choices(["check", "function", "change", "revert", "comment"], [5, 2, 1, 1, 1])[
        0
    ]
    added = list(ADDED.finditer(text))
    if kind in ("change", "revert") and added:
        old = generator.choice(added)
        new = "" if kind == "revert" else re.sub(r"\d+", str(number % 100), old[0], count=1)
        return text[: old.start()] + new + text[old.end() :]
    if kind == "comment":
        return _insert(text, STATEMENT, "  // A remark.\n" * generator.randint(1, 4), generator)
    call = f'trace_event("event {number}"{", trace_level" * generator.randint(0, 3)})'
    if kind == "function":
        body = f"  for (int i = 0; i < trace_level; ++i) {call};\n" * generator.randint(1, 3)
        return _insert(text, FUNCTION, f"void added_{number}(void) {{\n{body}}}\n\n", generator)
    return _insert(text, STATEMENT, f"  if (trace_level > {number}) {call};\n", generator)


def versions(first: Sources, count: int, seed: int) -> Iterator[Sources]:
    """`first`, then versions that each differ from the last by one to three edits of one file."""
    generator = random.Random(seed)
    sources = first
    names = sorted(
        name for name, text in first.items() if STATEMENT.search(text) and name[-1] == "c"
    )
    for _ in range(count):
        yield sources
        (name,) = generator.choices(names, [len(first[name]) for name in names])
        text = sources[name]
        while text == sources[name]:
            for _ in range(generator.randint(1, 3)):
                text = _edit(text, generator)
        sources = sources | {name: text}
