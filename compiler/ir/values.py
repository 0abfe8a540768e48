"""Scalars and buffers. Arithmetic on a scalar, or indexing a buffer, appends to the block being built."""

import itertools
import math
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .builder import Builder

type Kind = type[float] | type[int] | type[bool]

BUILDER: ContextVar[Builder] = ContextVar("builder")
_serials = itertools.count()


def apply(name: str, *arguments: Scalar) -> Expr:
    """The result of one of `operations.OPERATIONS`."""
    return BUILDER.get().apply(name, tuple(map(lift, arguments)))


def lift(value: Scalar) -> Expr:
    return value if isinstance(value, Expr) else Const(value)


class Expr:
    """A scalar that never changes. `==` is identity; `eq` and `ne` compare at run time."""

    __slots__ = ("high", "kind", "low", "serial")

    def __init__(self, kind: Kind, low: float = -math.inf, high: float = math.inf) -> None:
        self.kind, self.serial = kind, next(_serials)
        self.low, self.high = low, high  # What is known of an integer.

    def __bool__(self) -> bool:
        raise TypeError("the value is known only at run time: use `when` or `select`")

    def __add__(self, other: Scalar) -> Expr:
        return apply("add", self, other)

    def __radd__(self, other: Scalar) -> Expr:
        return apply("add", other, self)

    def __sub__(self, other: Scalar) -> Expr:
        return apply("subtract", self, other)

    def __rsub__(self, other: Scalar) -> Expr:
        return apply("subtract", other, self)

    def __mul__(self, other: Scalar) -> Expr:
        return apply("multiply", self, other)

    def __rmul__(self, other: Scalar) -> Expr:
        return apply("multiply", other, self)

    def __truediv__(self, other: Scalar) -> Expr:
        return apply("divide", self, other)

    def __rtruediv__(self, other: Scalar) -> Expr:
        return apply("divide", other, self)

    def __pow__(self, other: Scalar) -> Expr:
        return apply("power", self, other)

    def __neg__(self) -> Expr:
        return apply("negative", self)

    def __abs__(self) -> Expr:
        return apply("abs", self) if self.kind is float else apply("select", self < 0, -self, self)

    def __lt__(self, other: Scalar) -> Expr:
        return apply("less", self, other)

    def __le__(self, other: Scalar) -> Expr:
        return apply("less_equal", self, other)

    def __gt__(self, other: Scalar) -> Expr:
        return apply("less", other, self)

    def __ge__(self, other: Scalar) -> Expr:
        return apply("less_equal", other, self)

    def eq(self, other: Scalar) -> Expr:
        return apply("equal", self, other)

    def ne(self, other: Scalar) -> Expr:
        return ~self.eq(other)

    def __and__(self, other: Scalar) -> Expr:
        return apply("and", self, other)

    def __or__(self, other: Scalar) -> Expr:
        return apply("or", self, other)

    def __invert__(self) -> Expr:
        return apply("not", self)


type Scalar = Expr | float
type Index = tuple[Expr, ...]


class Const(Expr):
    __slots__ = ("_key", "value")
    __match_args__ = ("value",)

    def __init__(self, value: float) -> None:
        self.kind = bool if isinstance(value, bool) else int if isinstance(value, int) else float
        self.value = self.low = self.high = self.kind(value)
        self.serial, self._key = -1, repr(self.value)  # As text, 0.0 and -0.0 differ and NaN equals itself.

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Const) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)


class Var(Expr):
    """A scalar from memory, from a random draw or from outside."""

    __slots__ = ("name",)

    def __init__(self, kind: Kind, name: str = "", low: float = -math.inf, high: float = math.inf) -> None:
        super().__init__(kind, low, high)
        self.name = name


class Counter(Var):
    """A loop's index, from 0 up to but excluding `count`."""

    __slots__ = ("count",)

    def __init__(self, count: Expr) -> None:
        super().__init__(int, "i", 0, count.high - 1)
        self.count = count


class Op(Expr):
    """The result of a pure operation, which can never fail."""

    __slots__ = ("arguments", "name")
    __match_args__ = ("name", "arguments")

    def __init__(self, kind: Kind, name: str, arguments: tuple[Expr, ...]) -> None:
        super().__init__(kind)
        self.name, self.arguments = name, arguments


class Buffer:
    """Mutable scalars in row-major order. One with no axes is a *cell*: a mutable variable."""

    __slots__ = ("kind", "name", "shape")

    def __init__(self, name: str, kind: Kind, shape: Index = ()) -> None:
        self.name, self.kind, self.shape = name, kind, shape

    def __getitem__(self, index: Scalar | tuple[Scalar, ...]) -> Expr:
        return BUILDER.get().load(self, _as_index(index))

    def __setitem__(self, index: Scalar | tuple[Scalar, ...], value: Scalar) -> None:
        BUILDER.get().store(self, _as_index(index), lift(value))

    def add(self, value: Scalar, *index: Scalar) -> None:
        """Add to an element. Unlike a load and a store, this lets a loop's iterations run in any order."""
        BUILDER.get().accumulate(self, _as_index(index), lift(value))


def _as_index(index: Scalar | tuple[Scalar, ...]) -> Index:
    return tuple(map(lift, index)) if isinstance(index, tuple) else (lift(index),)


TRUE, FALSE = Const(True), Const(False)
