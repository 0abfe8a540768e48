"""Complex scalars and containers for writing entries with: their arithmetic builds the IR of real parts."""

from collections.abc import Callable
from typing import Any

from bmod.grammar.records import record

from ...ir import Expr, Scalar, cell, detach, lift, loop, maximum, select
from ...ir.values import Index
from ...types import MATRIX, VECTOR, Type
from ..arrays import Array
from ..compounds import ZERO, Compound
from ..registry import function


class Complex:
    __slots__ = ("im", "re")

    def __init__(self, re: Scalar, im: Scalar = 0.0) -> None:
        self.re, self.im = lift(re), lift(im)

    def __neg__(self) -> Complex:
        return Complex(-self.re, -self.im)

    def __add__(self, other: Complex) -> Complex:
        return Complex(self.re + other.re, self.im + other.im)

    def __sub__(self, other: Complex) -> Complex:
        return Complex(self.re - other.re, self.im - other.im)

    def __mul__(self, other: Complex | Scalar) -> Complex:
        if not isinstance(other, Complex):
            return Complex(self.re * other, self.im * other)
        if ZERO in (self.im, other.im):
            return self * other.re if other.im == ZERO else other * self.re
        return Complex(self.re * other.re - self.im * other.im, self.re * other.im + self.im * other.re)

    def __truediv__(self, other: Complex | Scalar) -> Complex:
        if not isinstance(other, Complex):
            return Complex(self.re / other, self.im / other)
        if other.im == ZERO:
            return self / other.re
        scale = detach(other.extent())  # So that the squares stay in range.
        other = other / scale
        return self * other.conj() / (other.norm() * scale)

    def conj(self) -> Complex:
        return Complex(self.re, -self.im)

    def times_i(self) -> Complex:
        return Complex(-self.im, self.re)

    def norm(self) -> Expr:
        """The square of the modulus."""
        return self.re * self.re + self.im * self.im

    def extent(self) -> Expr:
        """The larger part, which is about the modulus."""
        return maximum(abs(self.re), abs(self.im))

    def is_zero(self) -> Expr:
        return self.re.eq(0) & self.im.eq(0)

    def detached(self) -> Complex:
        return Complex(detach(self.re), detach(self.im))


def either(condition: Expr, then: Complex, otherwise: Complex) -> Complex:
    return Complex(select(condition, then.re, otherwise.re), select(condition, then.im, otherwise.im))


def complex_total(count: Scalar, term: Callable[[Expr], Complex]) -> Complex:
    re, im = cell(0.0, "sum"), cell(0.0, "sum")
    for i in loop(count):
        value = term(i)
        re.add(value.re)
        im.add(value.im)
    return Complex(re[()], im[()])


@record
class Complexes:
    """A complex container."""

    re: Array
    im: Array

    @staticmethod
    def new(type: Type, *shape: Scalar) -> Complexes:
        """Mutable, and zero at first. The type is that of each part."""
        return Complexes(Array.new(type, *shape, fill=0), Array.new(type, *shape, fill=0))

    @property
    def shape(self) -> Index:
        return self.re.shape

    def __getitem__(self, index: Scalar | tuple[Scalar, ...]) -> Complex:
        return Complex(self.re[index], self.im[index])

    def __setitem__(self, index: Scalar | tuple[Scalar, ...], value: Complex) -> None:
        self.re[index], self.im[index] = value.re, value.im

    def add(self, value: Complex, *index: Scalar) -> None:
        self.re.add(value.re, *index)
        self.im.add(value.im, *index)

    def fill(self, element: Callable[..., Complex]) -> Complexes:
        for index in self.re.indices():
            self[index] = element(*index)
        return self


def tabulated(type: Type, shape: tuple[Scalar, ...], element: Callable[..., Complex]) -> Complexes:
    """Stored at once. Left lazy, each part would compute both, at every level of an expression."""
    return Complexes(Array.new(type, *shape), Array.new(type, *shape)).fill(element)


def complex_vector(size: Scalar, element: Callable[[Expr], Complex]) -> Complexes:
    return tabulated(VECTOR, (size,), element)


def complex_matrix(rows: Scalar, columns: Scalar, element: Callable[[Expr, Expr], Complex]) -> Complexes:
    return tabulated(MATRIX, (rows, columns), element)


def unpacked(value: Any) -> Any:
    """An argument from lowering, with a complex one as a `Complex` or as `Complexes`."""
    if not isinstance(value, Compound):
        return value
    parts: tuple[Any, ...] = value.members
    return Complexes(*parts) if value.shape else Complex(*parts)


def packed(result: Any) -> Any:
    """A result for lowering, which takes a Python tuple for the parts of a compound."""
    if isinstance(result, Complex | Complexes):
        return result.re, result.im
    return tuple(map(packed, result)) if isinstance(result, tuple) else result


def complex_function[Build: Callable[..., Any]](
    *signatures: str, name: str | None = None
) -> Callable[[Build], Build]:
    """As `function`, for an entry that takes and returns the classes here."""

    def register(build: Build) -> Build:
        function(*signatures, name=name or build.__name__.rstrip("_"))(
            lambda *arguments: packed(build(*map(unpacked, arguments)))
        )
        return build

    return register
