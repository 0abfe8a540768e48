"""The terms of the log density, and which of them give a variable a distribution."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ..checking import typed
from ..checking.traversal import called_name, operands, parts, walk
from ..dependence import Body, unwrapped, variable_of
from ..library import OVERLOADS, resolve
from ..types import REAL

Call = typed.LibraryCall | typed.UserCall

_CONDITIONED = re.compile(r"(\w+)_(lu?pdf|lu?pmf|lcdf|lccdf)")


@dataclass(frozen=True, eq=False)
class Term:
    statement: typed.Statement
    value: typed.Expression
    loops: tuple[typed.For, ...]  # Those around it, outermost first.
    is_subtracted: bool = False


@dataclass(frozen=True, eq=False)
class Site:
    """A density of some elements of a variable, or of a function of each."""

    term: Term
    call: Call
    family: str
    place: typed.Expression  # The variable, under any brackets.
    subject: typed.Symbol
    is_tail: bool  # Whether it is a CDF, as that of a censored value is.

    @property
    def outcome(self) -> typed.Expression:
        return self.call.arguments[0]

    @property
    def arguments(self) -> tuple[typed.Expression, ...]:
        """Those after the outcome, and the ends of any truncation."""
        ends = (self.truncation.lower, self.truncation.upper) if self.truncation else ()
        return (*self.call.arguments[1:], *filter(None, ends))

    @property
    def is_plain(self) -> bool:
        return bare(self.outcome) is self.place

    @property
    def name(self) -> str:
        """The outcome as it was written, without its brackets."""
        text = (self.place if self.is_plain else self.outcome).span.text
        while (shorter := re.sub(r"\[[^\[\]]*\]", "", text)) != text:
            text = shorter
        return " ".join(text.split()) or self.subject.name

    @property
    def truncation(self) -> typed.Truncation | None:
        statement = self.term.statement
        return statement.truncation if isinstance(statement, typed.Tilde) else None


def find_terms(body: Body) -> list[Term]:
    """A variable that only gathers terms, and is then added as a whole, stands for those."""
    terms = list(_terms(body, (), set()))
    added = {variable_of(term.value) for term in terms if _is_added_whole(term, body)}
    gatherers = {symbol for symbol in added if symbol and _only_gathers(symbol, body)}
    return [term for term in _terms(body, (), gatherers) if variable_of(term.value) not in gatherers]


def site_of(term: Term, call: typed.Expression) -> Site | None:
    """`call` is the term's value, or some part of what that is made from."""
    if not isinstance(call, Call) or not (match := _CONDITIONED.fullmatch(called_name(call))):
        return None
    if not (place := _place(call.arguments[0])) or not (subject := variable_of(place)):
        return None
    return Site(term, call, match[1], place, subject, match[2].endswith("cdf"))


def _terms(body: Body, loops: tuple[typed.For, ...], gatherers: set[typed.Symbol]) -> Iterator[Term]:
    for node in body:
        match node:
            case typed.Tilde(density=density):
                yield Term(node, density, loops)
            case typed.Increment(value=value):
                yield from (Term(node, part, loops, sign < 0) for part, sign in _summands(value))
            case typed.Assignment(place=place, value=value) if variable_of(place) in gatherers:
                yield from (Term(node, part, loops, sign < 0) for part, sign in _summands(value))
        own = [part for part in parts(node) if isinstance(part, typed.Expression)]
        for call in walk(own):
            if isinstance(call, Call) and called_name(call).endswith(("_lp", "_jacobian")):
                yield Term(node, call, loops)
        inner = tuple(part for part in parts(node) if isinstance(part, typed.Statement))
        yield from _terms(inner, (*loops, node) if isinstance(node, typed.For) else loops, gatherers)


def _summands(value: typed.Expression) -> Iterator[tuple[typed.Expression, int]]:
    pending = [(value, 1)]
    while pending:
        part, sign = pending.pop()
        if called_name(part) in ("add", "subtract") and not part.type.rank:
            left, right = operands(part)
            pending += [(right, sign if called_name(part) == "add" else -sign), (left, sign)]
        else:
            yield part, sign


def _is_added_whole(term: Term, body: Body) -> bool:
    is_outermost = any(term.statement is node for node in body)
    return isinstance(term.value, typed.Variable) and is_outermost and not term.is_subtracted


def _only_gathers(symbol: typed.Symbol, body: Body) -> bool:
    def is_addition(node: typed.Assignment) -> bool:
        return [sign for part, sign in _summands(node.value) if part == node.place] == [1]

    nodes = list(walk(body))
    starts = [node.value for node in nodes if isinstance(node, typed.Declaration) and node.symbol is symbol]
    writes = [n for n in nodes if isinstance(n, typed.Assignment) and variable_of(n.place) is symbol]
    is_constant = all(start and isinstance(bare(start), typed.Number) for start in starts)
    return bool(starts) and is_constant and not symbol.type.rank and all(map(is_addition, writes))


def bare(outcome: typed.Expression) -> typed.Expression:
    """Without what only changes its type."""
    outcome = unwrapped(outcome)
    return bare(outcome.operand) if isinstance(outcome, typed.Promotion) else outcome


def source_of(value: typed.Expression) -> typed.Symbol | None:
    """The variable that this is a function of, element by element."""
    return variable_of(place) if (place := _place(value)) else None


def _place(outcome: typed.Expression) -> typed.Expression | None:
    """The first variable whose elements are, one for one, those of the outcome."""
    if variable_of(inner := bare(outcome)):
        return inner
    if not isinstance(inner, typed.LibraryCall) or not is_elementwise(inner):
        return None
    places = (_place(each) for each in inner.arguments if each.type.rank == inner.type.rank)
    return next(filter(None, places), None)


def is_elementwise(call: typed.LibraryCall) -> bool:
    name, ranks = call.overload.name, [each.type.rank for each in call.arguments]
    if name in ("multiply", "divide") and all(ranks):
        return False
    return name.startswith("elt_") or resolve(OVERLOADS.get(name, ()), (REAL,) * len(ranks)) is not None
