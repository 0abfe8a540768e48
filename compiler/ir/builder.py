"""Writes IR as if it were Python: `for i in loop(n): out[i] = exp(x[i])`.

The body of such a loop, or of `with when(condition)`, runs once in Python and is recorded.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from bmod.grammar.source import Span

from . import statements as ir
from .folding import fold, linear_form
from .operations import OPERATIONS, integer, real, select
from .values import BUILDER, TRUE, Buffer, Const, Counter, Expr, Index, Kind, Op, Scalar, Var, lift

_COMMUTATIVE = {"add", "multiply", "and", "or"}
_MOST_COUNTERS = 4  # That the message of a check names.


@dataclass(frozen=True, slots=True)
class Site:
    """The source that the code being built stands for: a call or a statement, and a call's arguments."""

    span: Span | None = None
    arguments: tuple[Span, ...] = ()
    function: str = ""
    shapes: tuple[Index, ...] = ()  # Of the arguments.
    element: tuple[int, Index] | None = None  # In a vectorised call: an argument's position, and the index.
    counters: tuple[tuple[str, Expr], ...] = ()  # The program's own loop variables.
    term: Span | None = None  # The expression that the statement adds to the log density.


class Builder:
    """Collects statements, folding constants and sharing equal operations and checks."""

    def __init__(self) -> None:
        self.statements: list[ir.Statement] = []
        self.site = Site()
        self._known: dict[object, Expr] = {}  # In order of definition, so a block's own come last.

    @contextmanager
    def block(self) -> Iterator[list[ir.Statement]]:
        outer, visible = self.statements, len(self._known)
        self.statements = []
        yield self.statements
        self.statements = outer
        while len(self._known) > visible:
            self._known.popitem()

    def apply(self, name: str, arguments: tuple[Expr, ...]) -> Expr:
        operation, kept = OPERATIONS[name], arguments[: name == "select"]
        operands = arguments[len(kept) :]
        kind = operation.takes or operands[0].kind
        if any(operand.kind is not kind for operand in operands):
            kind = operation.takes or (float if any(each.kind is float for each in operands) else int)
            arguments = (*kept, *(convert(operand, kind) for operand in operands))
        if kind is int and (form := linear_form(name, arguments)):
            name, arguments = "linear", form.arguments()
            if not form.terms or (form.constant == 0 and list(form.terms.values()) == [1]):
                return arguments[-1]
        elif name in _COMMUTATIVE and arguments[0].serial > arguments[1].serial:
            arguments = arguments[::-1]
        if (known := self._known.get((name, arguments))) is not None:
            return known
        if (simpler := fold(name, arguments)) is not None:
            return simpler
        result = self._known[name, arguments] = Op(operation.gives or kind, name, arguments)
        if result.kind is int:
            _bound(result)
        self.statements.append(ir.Let(result))
        return result

    def load(self, buffer: Buffer, index: Index) -> Expr:
        self.statements.append(ir.Load(result := Var(buffer.kind), buffer, index))
        return result

    def store(self, buffer: Buffer, index: Index, value: Expr) -> None:
        self.statements.append(ir.Store(buffer, index, convert(value, buffer.kind)))

    def accumulate(self, buffer: Buffer, index: Index, value: Expr) -> None:
        if not (isinstance(value, Const) and value.value == 0):
            self.statements.append(ir.Accumulate(buffer, index, convert(value, buffer.kind)))

    def check(self, condition: Expr, fault: ir.Fault, values: tuple[Expr, ...]) -> None:
        if condition != TRUE and condition not in self._known:
            self.statements.append(ir.Check(condition, fault, values))
            if fault.severity != "explain":
                self._known[condition] = TRUE


def _bound(value: Op) -> None:
    match value:
        case Op("linear", (constant, *pairs)):
            value.low = value.high = constant.low
            for factor, term in zip(pairs[::2], pairs[1::2], strict=True):
                low, high = sorted((factor.low * term.low, factor.low * term.high))
                value.low, value.high = value.low + low, value.high + high
        case Op("select", (Op("less", (a, b)), then, otherwise)) if (b, a) == (then, otherwise):
            value.low, value.high = max(a.low, b.low), max(a.high, b.high)
        case Op("select", (Op("less", (a, b)), then, otherwise)) if (a, b) == (then, otherwise):
            value.low, value.high = min(a.low, b.low), min(a.high, b.high)
        case Op("select", (_, then, otherwise)):
            value.low, value.high = min(then.low, otherwise.low), max(then.high, otherwise.high)
        case Op("multiply", (a, b)) if min(a.low, b.low) >= 0 and max(a.high, b.high) <= 2**31:
            value.low, value.high = a.low * b.low, a.high * b.high
        case Op("integer", (test,)) if test.kind is bool:
            value.low, value.high = 0, 1


@contextmanager
def building(builder: Builder | None = None) -> Iterator[list[ir.Statement]]:
    """Collect statements in a builder of their own, which shares nothing with any other."""
    builder = builder or Builder()
    token = BUILDER.set(builder)
    try:
        yield builder.statements
    finally:
        BUILDER.reset(token)


@contextmanager
def at_site(site: Site) -> Iterator[None]:
    builder = BUILDER.get()
    outer, builder.site = builder.site, site
    yield
    builder.site = outer


def site() -> Site:
    return BUILDER.get().site


def emit(*statements: ir.Statement) -> None:
    BUILDER.get().statements.extend(statements)


def record(build: Callable[[], object]) -> ir.Block:
    """What `build` emits, as a nested block that is not yet placed."""
    with BUILDER.get().block() as body:
        build()
    return tuple(body)


def convert(value: Expr, kind: Kind) -> Expr:
    if value.kind is kind:
        return value
    return real(value) if kind is float else integer(value) if kind is int else value.ne(0)


def maximum(a: Scalar, b: Scalar) -> Expr:
    return select(lift(a) < b, b, a)


def minimum(a: Scalar, b: Scalar) -> Expr:
    return select(lift(b) < a, b, a)


def allocate(name: str, kind: Kind, shape: tuple[Scalar, ...] = (), fill: float | None = None) -> Buffer:
    buffer = Buffer(name, kind, tuple(map(lift, shape)))
    emit(ir.Allocate(buffer, None if fill is None else Const(kind(fill))))
    return buffer


def cell(value: Scalar, name: str = "cell") -> Buffer:
    """A mutable scalar that starts at `value`; read it as `cell[()]`."""
    value = lift(value)
    if isinstance(value, Const):
        return allocate(name, value.kind, fill=value.value)
    buffer = allocate(name, value.kind)
    buffer[()] = value
    return buffer


def loop(
    count: Scalar, *, backward: bool = False, lanes: int = 1, span: Span | None = None
) -> Iterator[Expr]:
    """Counts from 0 up to but excluding `count`, or down over the same numbers."""
    counter = Counter(lift(count))
    with BUILDER.get().block() as body:
        yield counter
    if body and counter.count.high > 0:
        emit(ir.For(counter, tuple(body), backward, lanes, span or site().span))


def loops(shape: tuple[Scalar, ...], *, backward: bool = False) -> Iterator[Index]:
    """Nested loops, the last axis innermost."""
    if not shape:
        yield ()
        return
    for first in loop(shape[0], backward=backward):
        for rest in loops(shape[1:], backward=backward):
            yield (first, *rest)


@contextmanager
def repeat() -> Iterator[Buffer]:
    """Run the body at least once, and again until it sets the yielded cell to false."""
    going = cell(True, "going")
    with BUILDER.get().block() as body:
        yield going
    emit(ir.While(going, tuple(body), site().span))


@contextmanager
def when(condition: Expr) -> Iterator[None]:
    with BUILDER.get().block() as body:
        yield
    if condition == TRUE:
        emit(*body)
    elif body and not isinstance(condition, Const):
        emit(ir.If(condition, tuple(body)))


def branch(condition: Expr, then: Callable[[], object], otherwise: Callable[[], object]) -> None:
    if isinstance(condition, Const):
        (then if condition.value else otherwise)()
    elif any(blocks := (record(then), record(otherwise))):
        emit(ir.If(condition, *blocks))


def choose(
    condition: Expr, then: Callable[[], Scalar], otherwise: Callable[[], Scalar], kind: Kind = float
) -> Expr:
    """One of two values, of which only the chosen one is computed or differentiated."""
    if isinstance(condition, Const):
        return convert(lift((then if condition.value else otherwise)()), kind)
    result = allocate("chosen", kind)
    branch(condition, lambda: result.__setitem__((), then()), lambda: result.__setitem__((), otherwise()))
    return result[()]


def total(count: Scalar, term: Callable[[Expr], Scalar], kind: Kind = float) -> Expr:
    """The sum of `term(i)` for `i` below `count`."""
    result = cell(kind(0), "sum")
    for i in loop(count):
        result.add(term(i))
    return result[()]


def check(
    condition: Expr,
    message: str,
    *values: Scalar,
    severity: Literal["reject", "fatal", "explain"] = "reject",
    span: Span | None = None,
    hint: str | None = None,
) -> None:
    """Reject the point unless the condition holds. The values fill the `{}` of the message."""
    builder = BUILDER.get()
    span = span or builder.site.span
    if builder.site.counters and span and condition != TRUE and not message.endswith("{said}"):
        words = re.findall(r"\w+", span.text)
        named = [counter for counter in builder.site.counters if counter[0] in words][-_MOST_COUNTERS:]
        message += ", where " * bool(named) + " and ".join(f"{name} is {{}}" for name, _ in named)
        values += tuple(value for _, value in named)
    builder.check(condition, ir.Fault(message, span, severity, hint), tuple(map(lift, values)))


def require(
    condition: Expr, message: str, *values: Scalar, span: Span | None = None, hint: str | None = None
) -> None:
    """End the run unless the condition holds: for sizes and indices, which no other point would mend."""
    check(condition, message, *values, severity="fatal", span=span, hint=hint)


def quoted(span: Span) -> str:
    """Source text as it may stand in the message of a check."""
    text = " ".join(span.text.split())
    return "'" + (text if len(text) <= 40 else text[:37] + "...").replace("{", "{{").replace("}", "}}") + "'"


def draw(name: str, *arguments: Scalar, kind: Kind = float) -> Expr:
    """A draw from NumPy's `random_<name>`, whose parameter types the arguments must have."""
    emit(ir.Draw(ir.WORLD, result := Var(kind), name, tuple(map(lift, arguments))))
    return result
