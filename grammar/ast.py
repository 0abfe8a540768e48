"""The program as it was written. Nodes compare equal whatever their spans."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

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


@dataclass(frozen=True)
class Node:
    span: Span = field(compare=False, repr=False)

    def children(self) -> Iterator[Node]:
        for value in vars(self).values():
            for item in value if isinstance(value, tuple) else (value,):
                if isinstance(item, Node):
                    yield item


class Expression(Node):
    pass


class Statement(Node):
    pass


@dataclass(frozen=True)
class Name(Expression):
    text: str


@dataclass(frozen=True)
class Number(Expression):
    """An integer, real or imaginary literal, as it was spelt."""

    text: str


@dataclass(frozen=True)
class Parenthesized(Expression):
    inner: Expression


@dataclass(frozen=True)
class Unary(Expression):
    """A prefix operator, or the postfix `'`."""

    operator: str
    operand: Expression


@dataclass(frozen=True)
class Binary(Expression):
    operator: str
    left: Expression
    right: Expression


@dataclass(frozen=True)
class Conditional(Expression):
    condition: Expression
    then: Expression
    otherwise: Expression


@dataclass(frozen=True)
class Call(Expression):
    function: Name
    arguments: tuple[Expression, ...]
    has_bar: bool = False  # Whether `|` follows the first argument.


@dataclass(frozen=True)
class Slice(Node):
    first: Expression | None
    last: Expression | None


@dataclass(frozen=True)
class Indexed(Expression):
    operand: Expression
    indices: tuple[Expression | Slice, ...]


@dataclass(frozen=True)
class Collection(Expression):
    """`{a, b}`, `[a, b]` or `(a, b)`."""

    kind: Literal["array", "row", "tuple"]
    elements: tuple[Expression, ...]


@dataclass(frozen=True)
class Projection(Expression):
    """A slot of a tuple: `pair.1`."""

    operand: Expression
    slot: str


class TargetValue(Expression):
    pass


@dataclass(frozen=True)
class Text(Node):
    value: str


@dataclass(frozen=True)
class Bound(Node):
    name: Name
    value: Expression


@dataclass(frozen=True)
class Type(Node):
    """`array[dims] base<bounds>[sizes]`. A size that is left out, as in `array[,]`, is None."""

    base: str
    dims: tuple[Expression | None, ...] = ()
    bounds: tuple[Bound, ...] = ()
    sizes: tuple[Expression | None, ...] = ()
    members: tuple[Type, ...] = ()  # Of a tuple.


@dataclass(frozen=True)
class Declared(Node):
    name: Name
    value: Expression | None = None


@dataclass(frozen=True)
class Declaration(Statement):
    type: Type
    variables: tuple[Declared, ...]


@dataclass(frozen=True)
class Parameter(Node):
    type: Type
    name: Name
    data_only: bool


@dataclass(frozen=True)
class Function(Statement):
    result: Type
    name: Name
    parameters: tuple[Parameter, ...]
    body: Scope | None  # None in a forward declaration.


@dataclass(frozen=True)
class Assignment(Statement):
    place: Expression
    operator: str
    value: Expression


@dataclass(frozen=True)
class Increment(Statement):
    total: Literal["target", "jacobian"]
    value: Expression


@dataclass(frozen=True)
class Truncation(Node):
    lower: Expression | None
    upper: Expression | None


@dataclass(frozen=True)
class Tilde(Statement):
    outcome: Expression
    family: Name
    arguments: tuple[Expression, ...]
    truncation: Truncation | None = None


@dataclass(frozen=True)
class CallStatement(Statement):
    call: Call


@dataclass(frozen=True)
class Message(Statement):
    kind: Literal["print", "reject", "fatal_error"]
    parts: tuple[Text | Expression, ...]


@dataclass(frozen=True)
class Jump(Statement):
    kind: Literal["break", "continue", "return"]
    value: Expression | None = None


@dataclass(frozen=True)
class Scope(Statement):
    body: tuple[Statement, ...]
    profile: Text | None = None


class Skip(Statement):
    """A lone semicolon."""


@dataclass(frozen=True)
class If(Statement):
    condition: Expression
    then: Statement
    otherwise: Statement | None = None


@dataclass(frozen=True)
class While(Statement):
    condition: Expression
    body: Statement


@dataclass(frozen=True)
class For(Statement):
    name: Name
    first: Expression
    last: Expression
    body: Statement


@dataclass(frozen=True)
class ForEach(Statement):
    name: Name
    container: Expression
    body: Statement


@dataclass(frozen=True)
class Block(Node):
    name: str
    body: tuple[Statement, ...]


@dataclass(frozen=True)
class Program(Node):
    blocks: tuple[Block, ...]  # Those that were written, in the order of BLOCKS.
