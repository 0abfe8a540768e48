"""The program as it was written. Nodes compare equal whatever their spans."""

from collections.abc import Iterator
from dataclasses import field
from typing import Literal

from .records import Structural, record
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
    **{name: name for name in ("complex", "complex_vector", "complex_row_vector", "complex_matrix")},
    **dict.fromkeys(
        ("simplex", "ordered", "positive_ordered", "unit_vector", "sum_to_zero_vector"), "vector"
    ),
    **dict.fromkeys(("cholesky_factor_corr", "cholesky_factor_cov", "corr_matrix", "cov_matrix"), "matrix"),
    **dict.fromkeys(("sum_to_zero_matrix", "row_stochastic_matrix", "column_stochastic_matrix"), "matrix"),
}


@record
class Node(Structural):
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


@record
class Name(Expression):
    text: str


@record
class Number(Expression):
    """An integer, real or imaginary literal, as it was spelt."""

    text: str


@record
class Label(Expression):
    """Quoted text in an expression of the short form."""

    text: str


@record
class Parenthesized(Expression):
    inner: Expression


@record
class Unary(Expression):
    """A prefix operator, or the postfix `'`."""

    operator: str
    operand: Expression


@record
class Binary(Expression):
    operator: str
    left: Expression
    right: Expression


@record
class Conditional(Expression):
    condition: Expression
    then: Expression
    otherwise: Expression


@record
class Call(Expression):
    function: Name
    arguments: tuple[Expression, ...]
    has_bar: bool = False  # Whether `|` follows the first argument.


@record
class Slice(Node):
    first: Expression | None
    last: Expression | None


@record
class Indexed(Expression):
    operand: Expression
    indices: tuple[Expression | Slice, ...]


@record
class Collection(Expression):
    """`{a, b}`, `[a, b]` or `(a, b)`."""

    kind: Literal["array", "row", "tuple"]
    elements: tuple[Expression, ...]


@record
class Projection(Expression):
    """A slot of a tuple: `pair.1`."""

    operand: Expression
    slot: str


class TargetValue(Expression):
    pass


@record
class Text(Node):
    value: str


@record
class Bound(Node):
    name: Name
    value: Expression


@record
class Type(Node):
    """`array[dims] base<bounds>[sizes]`. A size that is left out, as in `array[,]`, is None."""

    base: str
    dims: tuple[Expression | None, ...] = ()
    bounds: tuple[Bound, ...] = ()
    sizes: tuple[Expression | None, ...] = ()
    members: tuple[Type, ...] = ()  # Of a tuple.


@record
class Declared(Node):
    name: Name
    value: Expression | None = None


@record
class Declaration(Statement):
    type: Type
    variables: tuple[Declared, ...]


@record
class Parameter(Node):
    type: Type
    name: Name
    data_only: bool


@record
class Function(Statement):
    result: Type
    name: Name
    parameters: tuple[Parameter, ...]
    body: Scope | None  # None in a forward declaration.


@record
class Assignment(Statement):
    place: Expression
    operator: str
    value: Expression


@record
class Increment(Statement):
    total: Literal["target", "jacobian"]
    value: Expression


@record
class Truncation(Node):
    lower: Expression | None
    upper: Expression | None


@record
class Tilde(Statement):
    outcome: Expression
    family: Name
    arguments: tuple[Expression, ...]
    truncation: Truncation | None = None
    type: Type | None = None  # The short form's `vector[K] b ~ ...`.
    settings: tuple[Bound, ...] = ()  # The short form's `f ~ mlp(X, outputs=2)`.


@record
class CallStatement(Statement):
    call: Call


@record
class Message(Statement):
    kind: Literal["print", "reject", "fatal_error"]
    parts: tuple[Text | Expression, ...]


@record
class Jump(Statement):
    kind: Literal["break", "continue", "return"]
    value: Expression | None = None


@record
class Scope(Statement):
    body: tuple[Statement, ...]
    profile: Text | None = None


class Skip(Statement):
    """A lone semicolon."""


@record
class If(Statement):
    condition: Expression
    then: Statement
    otherwise: Statement | None = None


@record
class While(Statement):
    condition: Expression
    body: Statement


@record
class For(Statement):
    name: Name
    first: Expression
    last: Expression
    body: Statement


@record
class ForEach(Statement):
    name: Name
    container: Expression
    body: Statement


@record
class Block(Node):
    name: str
    body: tuple[Statement, ...]


@record
class Program(Node):
    blocks: tuple[Block, ...]  # Those that were written, in the order of BLOCKS.


@record
class Observed(Statement):
    """One name of a `data` line: `real x`, `rating in {"low", "high"}`, `X = [a, b]` or `y = "A header"`."""

    name: Name
    type: Type | None
    levels: Expression | None = None
    value: Expression | None = None


@record
class ShortProgram(Node):
    body: tuple[Statement, ...]
