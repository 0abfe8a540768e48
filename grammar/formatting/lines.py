"""Chooses the line breaks, from left to right, and writes the lines."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby

from .comments import Between, Comment
from .layout import STEP, Break, Gap, Piece

WIDTH = 100
_DEEPEST = 60  # Indentation stops growing here.
_CLOSERS = (")", "]", "}")


@dataclass(slots=True)
class _Line:
    code: str
    remark: str = ""  # The comment after the code.


class _Page:
    """A break takes effect at the next text, so that words which are not written leave no empty lines."""

    def __init__(self) -> None:
        self.lines: list[_Line] = []
        self.indent, self.newlines = 0, 1

    @property
    def column(self) -> int:
        return self.indent if self.newlines else len(self.lines[-1].code)

    def break_line(self, indent: int, newlines: int = 1) -> None:
        self.indent, self.newlines = indent, max(self.newlines, min(newlines, 2))

    def write(self, space: str, text: str) -> None:
        first, *rest = text.split("\n")
        if self.newlines:
            self.lines += [_Line("")] * (self.newlines > 1 and bool(self.lines))
            self.lines.append(_Line(" " * self.indent + first))
        else:
            self.lines[-1].code += space + first
        self.lines += map(_Line, rest)
        self.newlines = 0

    def comment(self, comment: Comment, space: str) -> None:
        first, *rest = comment.text.split("\n")
        if not self.newlines and comment.ends_line and not rest:
            self.lines[-1].remark = first
            return
        if self.newlines and all(line.startswith(comment.margin) or not line for line in rest):
            rest = [line and " " * self.indent + line.removeprefix(comment.margin) for line in rest]
        self.write(space, "\n".join([first, *rest]))

    def text(self) -> Iterator[str]:
        """Remarks on neighbouring lines start in one column."""
        for has_remark, run in groupby(self.lines, lambda line: bool(line.remark)):
            lines = [*run]
            column = max(len(line.code) for line in lines) + 2 if has_remark else 0
            yield from (f"{line.code:{column}}{line.remark}\n" for line in lines)


class _Measure:
    """How wide a stretch of pieces is on one line, and where lines can or must break."""

    def __init__(self, pieces: Sequence[Piece], betweens: Sequence[Between]) -> None:
        self.pieces, pairs = pieces, [*zip(pieces, betweens, strict=False)]
        self.forced = [
            piece.gap.breaks is Break.ALWAYS or any(each.ends_line for each in between.comments)
            for piece, between in pairs
        ]
        widths = (
            len(piece.gap.space)
            + len(piece.word) * (not between.is_included)
            + sum(len(each.text) + 1 for each in between.comments if not each.ends_line)
            for piece, between in pairs
        )
        self._widths, self._forced = [0, *accumulate(widths)], [0, *accumulate(self.forced)]
        # From each piece on, the first that may start a line; and the next such in its own group.
        self.next_chance = [len(pieces)] * (len(pieces) + 1)
        self.next_in_group, later = [0] * len(pieces), dict[int, int]()
        for k, (gap, group, _) in reversed([*enumerate(pieces)]):
            can_break = self.forced[k] or gap.breaks is not Break.NEVER
            self.next_chance[k] = k if can_break else self.next_chance[k + 1]
            self.next_in_group[k] = later.get(id(group), group.end)
            if gap.breaks is not Break.NEVER:
                later[id(group)] = k

    def fits(self, column: int, first: int, end: int) -> bool:
        """Whether these pieces, and those that cling to the last, fit on the line from `column`."""
        width = self._widths[self.next_chance[end]] - self._widths[first]
        return column + width <= WIDTH and self._forced[end] == self._forced[min(first + 1, end)]

    def fills(self, k: int, column: int, indent: int) -> bool:
        """Whether a gap that is decided on its own should break."""
        breaks, end, chance = self.pieces[k].gap.breaks, self.next_in_group[k], self.next_chance[k + 1]
        if self.fits(column, k, end) or column <= indent:
            return False
        if breaks is Break.LAST:
            return not self.fits(column, k, k + 1)
        opens = (
            chance < end and self.pieces[chance].gap.breaks is Break.BRACKET and self.fits(column, k, k + 1)
        )
        return breaks is Break.WHOLE or not opens or self.fits(indent - 1, k, end)


def typeset(pieces: Sequence[Piece], betweens: Sequence[Between]) -> str:
    page, measure = _Page(), _Measure(pieces, betweens)
    starting = defaultdict(list)
    for group in {id(piece.group): piece.group for piece in pieces[1:]}.values():
        starting[group.first].append(group)
    margins, broken = dict[int, int](), set[int]()
    for k, ((gap, group, word), between) in enumerate(zip(pieces, betweens, strict=False)):
        indent = min(margins.get(id(group), 0), _DEEPEST) + gap.indent
        if gap.breaks in (Break.BRACKET, Break.COMMA):
            breaks = id(group) in broken
        else:
            breaks = gap.breaks is not Break.NEVER and measure.fills(k, page.column, indent)
        after = pieces[k - 1].word if k else ""
        space = _cross(page, gap, between, indent, breaks or measure.forced[k], after, word)
        column = page.column + (0 if page.newlines else len(space)) - len(gap.space)
        for each in starting[k]:
            margins[id(each)] = page.indent
            if not measure.fits(column, k, each.end):
                broken.add(id(each))
        if not between.is_included:
            page.write(space, word)
    _cross(page, Gap("", Break.ALWAYS), betweens[-1], 0, True, "", "")
    return "".join(page.text())


def _cross(page: _Page, gap: Gap, between: Between, indent: int, breaks: bool, after: str, word: str) -> str:
    """Write the comments of a gap, and its line break if it has one. The result goes before the word."""
    comments = [*between.comments]
    if comments and gap.breaks is Break.ALWAYS and word in ("}", ""):
        comments[-1] = comments[-1]._replace(ends_line=True)
    own_lines = max((k + 1 for k, each in enumerate(comments) if each.ends_line), default=0)
    most = 2 if gap.breaks is Break.ALWAYS and after != "{" else 1  # Newlines in a row.
    inner = indent + STEP * (word in _CLOSERS and gap.indent == 0)
    for each in comments[:own_lines]:
        if each.newlines or page.newlines:
            page.break_line(inner, max(1, min(each.newlines, most)))
            most = 2
        page.comment(each, " ")
    inline, space = comments[own_lines:], gap.space
    if breaks:
        newlines = inline[0].newlines if inline else between.newlines
        page.break_line(indent, max(1, min(newlines, 1 if word in _CLOSERS else most)))
    for each in inline:
        page.write(space or " " * (after not in "([{"), each.text)
        space = " "
    return "" if inline and word in (*_CLOSERS, ",", ";") else space
