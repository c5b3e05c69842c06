"""Writes a mapping shaped like R8's output for a large Kotlin app. It is seeded."""

import random
from collections.abc import Iterator
from pathlib import Path

VOCABULARY = "view model item user account cache layout state flow request message media player"
WORDS = [*VOCABULARY.split(), "store", "event"]
HEADER = '# compiler: R8\n# {"id":"com.android.tools.r8.mapping","version":"2.2"}\n'
SIGNATURE = '      # {"id":"com.android.tools.r8.residualsignature","signature":"(La/b;)V"}'
SYNTHESIZED = '      # {"id":"com.android.tools.r8.synthesized"}'


def short_name(number: int) -> str:
    return (short_name(number // 26) if number >= 26 else "") + chr(ord("a") + number % 26)


class App:
    def __init__(self) -> None:
        self.random = random.Random(1)
        self.classes = [
            f"com.example.{self.random.choice(WORDS)}.{self.words(2)}{n}" for n in range(50_000)
        ]
        self.inlined = [self.method(self.random.choice(self.classes) + ".") for _ in range(60_000)]

    def words(self, count: int) -> str:
        return "".join(word.title() for word in self.random.choices(WORDS, k=count))

    def method(self, owner: str = "") -> str:
        types = ["int", "java.lang.String", self.random.choice(self.classes)]
        parameters = ",".join(self.random.choices(types, k=self.random.randint(0, 2)))
        name = "get" + self.words(self.random.randint(1, 4))
        return f"{self.random.choice(types)} {owner}{name}({parameters})"

    def method_lines(self, obfuscated: str) -> Iterator[str]:
        method, pc, first_line = self.method(), 0, self.random.randint(10, 900)
        for line in range(first_line, first_line + self.random.randint(1, 7)):
            end = pc + self.random.randint(0, 5)
            callees = self.random.choices(self.inlined, k=self.random.choice([0, 0, 0, 1, 1, 2, 3]))
            chain = [*((callee, self.random.randint(1, 900)) for callee in callees), (method, line)]
            for depth, (name, at) in enumerate(chain):
                yield f"    {pc}:{end}:{name}:{at}{'' if depth else f':{at}'} -> {obfuscated}"
            if pc == 0:
                yield from self.random.choice([[]] * 4 + [[SIGNATURE]] * 5 + [[SYNTHESIZED]])
            pc = end + 1

    def class_lines(self, number: int) -> Iterator[str]:
        name = self.classes[number]
        yield f"{name} -> {short_name(number % 500)}.{short_name(number // 500)}:"
        yield f'# {{"id":"sourceFile","fileName":"{name.rpartition(".")[2]}.kt"}}'
        for field in range(self.random.randint(0, 5)):
            yield f"    {self.random.choice(self.classes)} m{self.words(2)} -> {short_name(field)}"
        for method in range(self.random.randint(1, 7)):
            yield from self.method_lines(short_name(method))


def write(path: Path, size: int) -> None:
    app = App()
    with path.open("w") as file:
        written, number = file.write(HEADER), 0
        while written < size:
            written += file.write("\n".join(app.class_lines(number)) + "\n")
            number += 1
