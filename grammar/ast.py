"""The program as it was written. Nodes compare equal whatever their spans."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, TypeVar, dataclass_transform

from .source import Span

BLOCKS = (
    "functions",
    "data",
    "transformed data",
    "parameters",
    "transformed parameters",
    "model",
    "generated quantities",
)

# The name of each type that bmod has, with the unconstrained type of its values.
TYPES = {
    **{name: name for name in ("int", "real", "vector", "row_vector", "matrix")},
    **dict.fromkeys(
        ("simplex", "ordered", "positive_ordered", "unit_vector", "sum_to_zero_vector"), "vector"
    ),
    **dict.fromkeys(("cholesky_factor_corr", "cholesky_factor_cov", "corr_matrix", "cov_matrix"), "matrix"),
    **dict.fromkeys(("sum_to_zero_matrix", "row_stochastic_matrix", "column_stochastic_matrix"), "matrix"),
}


_Class = TypeVar("_Class")


@dataclass_transform(frozen_default=True, eq_default=False)
def _node(cls: type[_Class]) -> type[_Class]:
    # Sharing `Node`'s comparison and repr, rather than generating them for each class, halves the import.
    return dataclass(frozen=True, eq=False, repr=False)(cls)


@_node
class Node:
    span: Span

    def _content(self) -> tuple[object, ...]:
        return tuple(value for name, value in vars(self).items() if name != "span")

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._content() == other._content()

    def __hash__(self) -> int:
        return hash(self._content())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, self._content()))})"

    def children(self) -> Iterator[Node]:
        for value in vars(self).values():
            for item in value if isinstance(value, tuple) else (value,):
                if isinstance(item, Node):
                    yield item


class Expression(Node):
    pass


class Statement(Node):
    pass


@_node
class Name(Expression):
    text: str


@_node
class Number(Expression):
    """An integer, real or imaginary literal, as it was spelt."""

    text: str


@_node
class Label(Expression):
    """Quoted text in an expression of the short form."""

    text: str


@_node
class Parenthesized(Expression):
    inner: Expression


@_node
class Unary(Expression):
    """A prefix operator, or the postfix `'`."""

    operator: str
    operand: Expression


@_node
class Binary(Expression):
    operator: str
    left: Expression
    right: Expression


@_node
class Conditional(Expression):
    condition: Expression
    then: Expression
    otherwise: Expression


@_node
class Call(Expression):
    function: Name
    arguments: tuple[Expression, ...]
    has_bar: bool = False  # Whether `|` follows the first argument.


@_node
class Slice(Node):
    first: Expression | None
    last: Expression | None


@_node
class Indexed(Expression):
    operand: Expression
    indices: tuple[Expression | Slice, ...]


@_node
class Collection(Expression):
    """`{a, b}`, `[a, b]` or `(a, b)`."""

    kind: Literal["array", "row", "tuple"]
    elements: tuple[Expression, ...]


@_node
class Projection(Expression):
    """A slot of a tuple: `pair.1`."""

    operand: Expression
    slot: str


class TargetValue(Expression):
    pass


@_node
class Text(Node):
    value: str


@_node
class Bound(Node):
    name: Name
    value: Expression


@_node
class Type(Node):
    """`array[dims] base<bounds>[sizes]`. A size that is left out, as in `array[,]`, is None."""

    base: str
    dims: tuple[Expression | None, ...] = ()
    bounds: tuple[Bound, ...] = ()
    sizes: tuple[Expression | None, ...] = ()
    members: tuple[Type, ...] = ()  # Of a tuple.


@_node
class Declared(Node):
    name: Name
    value: Expression | None = None


@_node
class Declaration(Statement):
    type: Type
    variables: tuple[Declared, ...]


@_node
class Parameter(Node):
    type: Type
    name: Name
    data_only: bool


@_node
class Function(Statement):
    result: Type
    name: Name
    parameters: tuple[Parameter, ...]
    body: Scope | None  # None in a forward declaration.


@_node
class Assignment(Statement):
    place: Expression
    operator: str
    value: Expression


@_node
class Increment(Statement):
    total: Literal["target", "jacobian"]
    value: Expression


@_node
class Truncation(Node):
    lower: Expression | None
    upper: Expression | None


@_node
class Tilde(Statement):
    outcome: Expression
    family: Name
    arguments: tuple[Expression, ...]
    truncation: Truncation | None = None
    type: Type | None = None  # The short form's `vector[K] b ~ ...`.


@_node
class CallStatement(Statement):
    call: Call


@_node
class Message(Statement):
    kind: Literal["print", "reject", "fatal_error"]
    parts: tuple[Text | Expression, ...]


@_node
class Jump(Statement):
    kind: Literal["break", "continue", "return"]
    value: Expression | None = None


@_node
class Scope(Statement):
    body: tuple[Statement, ...]
    profile: Text | None = None


class Skip(Statement):
    """A lone semicolon."""


@_node
class If(Statement):
    condition: Expression
    then: Statement
    otherwise: Statement | None = None


@_node
class While(Statement):
    condition: Expression
    body: Statement


@_node
class For(Statement):
    name: Name
    first: Expression
    last: Expression
    body: Statement


@_node
class ForEach(Statement):
    name: Name
    container: Expression
    body: Statement


@_node
class Block(Node):
    name: str
    body: tuple[Statement, ...]


@_node
class Program(Node):
    blocks: tuple[Block, ...]  # Those that were written, in the order of BLOCKS.


@_node
class Observed(Statement):
    """One name of a `data` line: `real x`, `rating in {"low", "high"}`, `X = [a, b]` or `y = "A header"`."""

    name: Name
    type: Type | None
    levels: Expression | None = None
    value: Expression | None = None


@_node
class ShortProgram(Node):
    body: tuple[Statement, ...]
