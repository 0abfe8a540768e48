"""Model text, and places in it."""

from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Source:
    name: str
    text: str = field(repr=False)
    # The text of each file that it includes, by path. Parsing adds those that are not here yet.
    includes: dict[str, str] = field(default_factory=dict, repr=False, compare=False)


@dataclass(frozen=True, slots=True)
class Span:
    """The characters `start` up to `end` of a source."""

    source: Source
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def line(self) -> int:
        return self.source.text.count("\n", 0, self.start) + 1

    @property
    def column(self) -> int:
        return self.start - self.source.text.rfind("\n", 0, self.start)

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}"

    def excerpt(self) -> str:
        """The span's first line, with carets under the span."""
        before = self.source.text[self.start - self.column + 1 : self.start]
        rest = self.source.text[self.start :].partition("\n")[0].rstrip()
        carets = "^" * max(1, min(len(rest), self.end - self.start))
        number = str(self.line)
        indent = " " * len(before.expandtabs(4))
        return f" {number} | {(before + rest).expandtabs(4)}\n {' ' * len(number)} | {indent}{carets}"
