"""Containers as a shape and a function from index to scalar, stored only when they must be.

An element is computed where it is used, so `y ~ normal(a + b * x, s)` is one loop with no temporaries.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import reduce

from ..ir import Buffer, Const, Expr, Scalar, allocate, apply, cell, convert, lift, loops, require
from ..ir.builder import quoted, site
from ..ir.values import Index, Kind
from ..types import INT, MATRIX, REAL, ROW_VECTOR, VECTOR, Type

SMALL = 32  # Sizes up to this are compiled in as constants.


def kind_of(type: Type) -> Kind:
    return int if type.is_int else float


def type_of(value: Value) -> Type:
    return value.type if isinstance(value, Array) else REAL if value.kind is float else INT


def shape_of(value: Value) -> Index:
    return value.shape if isinstance(value, Array) else ()


def in_memory[Axis](type: Type, axes: tuple[Axis, ...]) -> tuple[Axis, ...]:
    """An index or shape in the order of storage, or back: matrices are stored by column."""
    return (*axes[:-2], axes[-1], axes[-2]) if type.base == "matrix" else axes


def is_small(size: Expr) -> bool:
    return isinstance(size, Const) and size.value <= SMALL


def product(sizes: Index) -> Expr:
    return reduce(lambda a, b: a * b, sizes, lift(1))


def flatten(index: Index, shape: Index) -> Expr:
    """The position of an index when the last axis runs fastest."""
    return reduce(
        lambda position, axis: position * axis[1] + axis[0], zip(index, shape, strict=True), lift(0)
    )


def unflatten(position: Expr, shape: Index) -> Index:
    if len(shape) == 1:
        return (position,)
    outer = apply("quotient", position, shape[-1])
    return (*unflatten(outer, shape[:-1]), position - outer * shape[-1])


@dataclass(frozen=True, eq=False)
class Array:
    """Any container. Indices are 0-based and unchecked."""

    type: Type
    shape: Index
    element: Callable[..., Scalar]
    cheap: bool = False  # Whether an element costs no more than a load.
    buffer: Buffer | None = None  # The buffer that holds exactly these elements, if there is one.

    __iter__ = None

    @staticmethod
    def over(type: Type, buffer: Buffer) -> Array:
        return Array(
            type, in_memory(type, buffer.shape), lambda *at: buffer[in_memory(type, at)], True, buffer
        )

    @staticmethod
    def new(type: Type, *shape: Scalar, fill: float | None = None, name: str = "temporary") -> Array:
        """A mutable array."""
        return Array.over(type, allocate(name, kind_of(type), in_memory(type, shape), fill))

    def __getitem__(self, index: Scalar | tuple[Scalar, ...]) -> Expr:
        at = index if isinstance(index, tuple) else (index,)
        return convert(lift(self.element(*map(lift, at))), kind_of(self.type))

    def __setitem__(self, index: Scalar | tuple[Scalar, ...], value: Scalar) -> None:
        assert self.buffer is not None
        self.buffer[in_memory(self.type, index if isinstance(index, tuple) else (index,))] = value

    def add(self, value: Scalar, *index: Scalar) -> None:
        assert self.buffer is not None
        self.buffer.add(value, *in_memory(self.type, index))

    @property
    def size(self) -> Expr:
        return product(self.shape)

    def indices(self) -> Iterator[Index]:
        """Loop over every element, in the order of storage."""
        for index in loops(in_memory(self.type, self.shape)):
            yield in_memory(self.type, index)

    def in_order(self, position: Expr) -> Expr:
        """The element at a position in the order of storage."""
        return self[in_memory(self.type, unflatten(position, in_memory(self.type, self.shape)))]

    def part(self, *leading: Expr) -> Array:
        """What remains after the first indices: an element of an array, or a row of a matrix."""
        type = self.type.array(-len(leading)) if len(leading) <= self.type.dims else ROW_VECTOR
        return Array(type, self.shape[len(leading) :], lambda *rest: self[*leading, *rest], self.cheap)

    def parts(self, rank: int) -> Iterator[tuple[Index, Array]]:
        """Loop over the parts that have `rank` axes, such as the vectors of an array of any depth."""
        for leading in loops(self.shape[: len(self.shape) - rank]):
            yield leading, self.part(*leading)

    def copy(self, name: str = "temporary") -> Array:
        result = Array.new(self.type, *self.shape, name=name)
        for index in self.indices():
            result[index] = self[index]
        return result

    def stored(self) -> Array:
        """The same elements, for code that reads each more than once."""
        return self if self.cheap else self.copy()

    def retyped(self, type: Type) -> Array:
        same_storage = self.buffer is not None and self.buffer.kind is kind_of(type)
        same_storage &= (type.base == "matrix") == (self.type.base == "matrix")
        return replace(self, type=type, buffer=self.buffer if same_storage else None)

    def total(self, term: Callable[[Expr], Scalar] = lambda x: x) -> Expr:
        """The sum of `term` of each element."""
        result = cell(kind_of(self.type)(0), "sum")
        for index in self.indices():
            result.add(term(self[index]))
        return result[()]


type Value = Expr | Array


def laid_out(type: Type, shape: Index, element: Callable[[Expr], Scalar], cheap: bool = False) -> Array:
    """The inverse of `Array.in_order`: `element` takes a position in the order of storage."""
    return Array(
        type, shape, lambda *at: element(flatten(in_memory(type, at), in_memory(type, shape))), cheap
    )


def vector(size: Scalar, element: Callable[[Expr], Scalar], cheap: bool = False) -> Array:
    return Array(VECTOR, (lift(size),), element, cheap)


def matrix(
    rows: Scalar, columns: Scalar, element: Callable[[Expr, Expr], Scalar], cheap: bool = False
) -> Array:
    return Array(MATRIX, (lift(rows), lift(columns)), element, cheap)


def at(value: Value, index: Index) -> Expr:
    """An element, where a scalar stands for every element."""
    return value[index] if isinstance(value, Array) else value


def indices_of(value: Value) -> Iterator[Index]:
    """Loop over every element, of which a scalar has one."""
    return value.indices() if isinstance(value, Array) else iter([()])


def stored(value: Value) -> Value:
    return value.stored() if isinstance(value, Array) else value


def require_equal(a: Expr, b: Expr, what: str = "its arguments must have the same size") -> None:
    here = site()
    first, second = (
        [span for span, shape in zip(here.arguments, here.shapes, strict=True) if size in shape]
        for size in (a, b)
    )
    sizes = "one is {} and the other {}"
    if first and second and first[0] is not second[-1]:
        sizes = f"one is {{}}, in {quoted(first[0])}, and the other {{}}, in {quoted(second[-1])}"
    require(a.eq(b), f"{here.function}: {what}, but {sizes}", a, b)


def common_shape(*values: Value) -> Index:
    """The shape of those values that are containers, which must agree."""
    first, *others = [value.shape for value in values if isinstance(value, Array)] or [()]
    for other in others:
        for a, b in zip(first, other, strict=True):
            require_equal(a, b)
    return first


def mapped(function: Callable[..., Scalar], *values: Value, type: Type | None = None) -> Value:
    """A scalar function of each element. The result is real unless `type` says otherwise."""
    arrays = [value for value in values if isinstance(value, Array)]
    if not arrays:
        return lift(function(*values))
    shape = common_shape(*values)
    return Array(type or arrays[0].type.as_real(), shape, lambda *i: function(*(at(v, i) for v in values)))
