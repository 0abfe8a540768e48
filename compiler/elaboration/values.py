"""An expression with its type and shape, from which single elements can be picked."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from bmod.grammar import ast
from bmod.grammar.errors import CompileError
from bmod.grammar.source import Span

from ..types import INT, MATRIX, REAL, ROW_VECTOR, VECTOR, Type
from .trees import Variable, expression


@dataclass(frozen=True)
class Axis:
    size: ast.Expression
    length: int | None = field(default=None, compare=False)
    name: str = field(default="", compare=False)  # Of the labels, if it has any.
    labels: tuple[str, ...] = field(default=(), compare=False, repr=False)
    rows: Axis | None = field(default=None, compare=False)  # Those that are grouped by the labels.
    is_data: bool = field(default=False, compare=False)

    def __str__(self) -> str:
        if self.rows:
            return f"one element for each {self.name}"
        return f"{self.length} element{'s' * (self.length != 1)}"


Axes = tuple[Axis, ...]


@dataclass(frozen=True)
class Total:
    """Of a density that is summed over rows or labels, and of what is made from it by adding and scaling."""

    axis: Axis
    terms: Callable[[], Value]  # The same expression for each of them.


@dataclass(frozen=True)
class Value:
    """`node` is None where Stan cannot compute all elements at once: they come from `pick`."""

    span: Span
    node: ast.Expression | None
    type: Type
    axes: Axes = ()
    # An operation that works along the first axis can be made again from elements of its operands.
    operands: tuple[Value, ...] = ()
    rebuild: Callable[..., Value] | None = None
    definition: Value | None = None  # Of a derived quantity that is assigned once.
    column: str | None = None  # The data that this is, as numbers or as the codes of labels.
    is_codes: bool = False
    is_identity: bool = False  # Whether it is 1, 2, ... along its axis.
    int_if: frozenset[str] = frozenset()  # The data that would make this real an int, if they were ints.
    constant: int | None = None
    counts: Axis | None = None  # The axis whose size this is.
    total: Total | None = None
    is_sum: bool = False  # Whether it is the density of many elements, whose terms cannot be told apart.
    is_prior: bool = False  # Whether it is a density of parameters, or made from one by adding and scaling.

    @property
    def rank(self) -> int:
        return self.type.rank

    @property
    def code(self) -> ast.Expression:
        assert self.node
        return self.node


def variable(span: Span, name: str, type: Type, axes: Axes = ()) -> Value:
    return Value(span, Variable(span, name, type), type, axes)


def integer(span: Span, value: int) -> Value:
    return Value(span, ast.Number(span, str(value)), INT, constant=value)


def count(span: Span, axis: Axis) -> Value:
    return Value(span, axis.size, INT, constant=axis.length, counts=axis)


def counted(size: Value) -> Axis:
    return size.counts or Axis(size.code, size.constant)


def measured(node: ast.Expression, type: Type) -> Axes:
    """The axes of a value whose sizes are known only when it exists."""
    sizes = [f"dims(x)[{k}]" if k > 1 else "size(x)" for k in range(1, type.rank + 1)]
    if not type.dims:
        sizes = {VECTOR: ["rows(x)"], ROW_VECTOR: ["cols(x)"], MATRIX: ["rows(x)", "cols(x)"]}.get(type, [])
    return tuple(Axis(expression(node.span, size, x=node)) for size in sizes)


def declared_type(span: Span, type: Type, axes: Axes) -> ast.Type:
    sizes = tuple(axis.size for axis in axes)
    return ast.Type(span, type.base, dims=sizes[: type.dims], sizes=sizes[type.dims :])


def stacked(element: Type) -> Type:
    """The type that holds many of `element`."""
    return {REAL: VECTOR, ROW_VECTOR: MATRIX}.get(element, element.array())


def pick(value: Value, index: Value) -> Value:
    """The element at an int, or the elements at an array of them."""
    if value.rebuild:
        return value.rebuild(*(pick(operand, index) for operand in value.operands))
    if value.is_identity:
        return index
    type = value.type
    if not index.rank:
        type = type.array(-1) if type.dims else ROW_VECTOR if type == MATRIX else REAL
    node = ast.Indexed(value.span, value.code, (index.code,))
    axes = (*index.axes, *value.axes[1:])
    return Value(value.span, node, type, axes, is_codes=value.is_codes, int_if=value.int_if)


def unfolded(value: Value) -> Value:
    """With derived quantities written out, so that picking some rows does not first compute them all."""
    if value.definition and value.definition.rebuild:
        return unfolded(value.definition)
    return value.rebuild(*map(unfolded, value.operands)) if value.rebuild else value


def elementwise(
    span: Span,
    build: Callable[..., Value],
    arguments: Sequence[Value],
    aligned: Sequence[bool],
    whole: Value | None = None,
) -> Value:
    """`build` for each element of the `aligned` arguments. `whole` computes them all at once, if Stan can."""
    operands = tuple(argument for argument, each in zip(arguments, aligned, strict=True) if each)
    largest = max(operands, key=lambda each: each.rank)
    for operand in operands:
        if operand.rank < largest.rank:
            refuse_either_axis(operand, largest, largest.rank - operand.rank)
    axis = common_axis(operands)

    def rebuild(*elements: Value) -> Value:
        given = iter(elements)
        return build(*(next(given) if each else a for a, each in zip(arguments, aligned, strict=True)))

    if whole:
        return replace(whole, axes=(axis, *whole.axes[1:]), operands=operands, rebuild=rebuild)
    element = rebuild(*(pick(operand, integer(span, 1)) for operand in operands))
    return Value(
        span, None, stacked(element.type), (axis, *element.axes), operands, rebuild, int_if=element.int_if
    )


def common_axis(values: Iterable[Value]) -> Axis:
    """The first axis of values whose elements go together: the one of them that says the most."""
    best, *others = sorted(
        values, key=lambda v: (not v.axes[0].name, not v.axes[0].is_data, not v.axes[0].length)
    )
    axis = best.axes[0]
    for other in others:
        rival = other.axes[0]
        is_other_order = axis.rows is not None and (
            rival == axis.rows or (rival.rows is not None and rival != axis)
        )
        if is_other_order or (None not in (axis.length, rival.length) and axis.length != rival.length):
            text = best.span.text
            has = "one element for each row" if rival == axis.rows else rival
            hint = f"write '{text}[{axis.name}]'" if axis.rows and text.isidentifier() else None
            raise CompileError(f"'{text}' has {axis}, but '{other.span.text}' has {has}", best.span, hint)
    return axis


def goes_with_first_axis(value: Value, whole: Value, own: int, more: int) -> bool:
    """For `own` axes of a value beside `more` of a whole: whether they are its first, and not its last."""
    if value.axes[0] != whole.axes[0]:
        return False
    refuse_either_axis(value, whole, more - own)
    return True


def refuse_either_axis(value: Value, whole: Value, later: int) -> None:
    """A value that fits a `later` axis of the whole goes with the first only if it surely belongs to that."""
    own, first, other = value.axes[0], whole.axes[0], whole.axes[later]
    fits_both = own.length is not None and own.length == other.length and first.length in (own.length, None)
    if own == first == other or (fits_both and (own != first or (own.is_data and _has_data(value)))):
        raise CompileError(
            f"'{whole.span.text}' is square, so '{value.span.text}' could go with its rows or its columns",
            value.span,
            "write a loop over the rows, or make a matrix with 'rep_matrix'",
        )


def _has_data(value: Value) -> bool:
    """Data has its axis only by its length, which may be chance."""
    parts = (value.definition,) if value.definition else value.operands
    return bool(value.column and not value.is_codes) or any(map(_has_data, parts))


def as_vector(value: Value) -> Value:
    """Any container of rank 1 as a column vector."""
    if value.rank != 1 or value.type == VECTOR or not value.node:
        return value
    node = expression(value.span, "x'" if value.type == ROW_VECTOR else "to_vector(x)", x=value.node)
    return Value(value.span, node, VECTOR, value.axes, (value,), as_vector)
