"""The typed AST: what the checker makes of a program, and all that lowering sees of it.

Names are resolved to symbols and calls to one overload. Operators are library calls, except those that
may skip an operand. Every promotion is explicit, so a value always has exactly the type that its use needs.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from bmod.grammar.errors import BmodError
from bmod.grammar.records import Structural, record
from bmod.grammar.source import Span

from ..types import Type

if TYPE_CHECKING:
    from ..library.registry import Overload

Origin = Literal[
    "data",
    "transformed data",
    "parameters",
    "transformed parameters",
    "generated quantities",
    "local",
    "argument",
    "loop",
]


@dataclass(eq=False, slots=True)
class Symbol:
    """One declared name. Only a block's top-level variables have the block as their origin."""

    name: str
    type: Type
    origin: Origin
    span: Span
    reassigned: bool = False  # Whether any assignment follows its declaration.
    # A declared tuple or complex variable has parts, and only its leaves are in the tree.
    parts: tuple[Symbol, ...] = field(default=(), repr=False)
    whole: Symbol | None = field(default=None, repr=False)

    @property
    def variable(self) -> Symbol:
        """The variable, as it was declared, that this is or is a part of."""
        return self.whole.variable if self.whole else self

    @property
    def leaves(self) -> list[Symbol]:
        return [leaf for part in self.parts for leaf in part.leaves] or [self]

    @property
    def is_interleaved(self) -> bool:
        """Whether its elements take turns with those of other leaves in the unconstrained vector."""
        return self.whole is not None and self.whole.type.rank > 0


@dataclass(eq=False, slots=True)
class Function:
    """A user's function. The body is filled in last, since it may call the function itself."""

    name: str
    parameters: tuple[Symbol, ...]
    result: Type
    span: Span
    body: tuple[Statement, ...] = field(default=(), repr=False)


@record
class Expression(Structural):
    span: Span = field(compare=False, repr=False)
    type: Type


@record
class Number(Expression):
    value: int | float


@record
class Variable(Expression):
    symbol: Symbol


@record
class Promotion(Expression):
    """Integers as reals, or either as complex numbers, anywhere in a value."""

    operand: Expression


@record
class LibraryCall(Expression):
    overload: Overload
    arguments: tuple[Expression, ...]


@record
class UserCall(Expression):
    function: Function
    arguments: tuple[Expression, ...]


@record
class FunctionName(Expression):
    """The function that a higher-order library function is to call."""

    function: Function


@record
class Logical(Expression):
    operator: Literal["&&", "||"]
    left: Expression
    right: Expression


@record
class Conditional(Expression):
    condition: Expression
    then: Expression
    otherwise: Expression


@record
class Stack(Expression):
    """`{a, b}` or `[a, b]`: elements of one type, along a new first axis."""

    elements: tuple[Expression, ...]


@record
class Slice(Structural):
    first: Expression | None
    last: Expression | None


@record
class Indexed(Expression):
    """One pair of brackets. An index is an `int`, an `array[] int` or a slice."""

    operand: Expression
    indices: tuple[Expression | Slice, ...]


@record
class TargetValue(Expression):
    pass


@record
class Statement(Structural):
    span: Span = field(compare=False, repr=False)


@record
class Declaration(Statement):
    """Of a plain variable. Only one that names an intermediate value may be compound, and it has no sizes."""

    symbol: Symbol
    sizes: tuple[Expression, ...]  # One for each axis: `cov_matrix[K]` has K twice.
    structure: str | None  # The name of a constrained type, such as "simplex".
    bounds: Mapping[str, Expression]  # Under "lower", "upper", "offset" or "multiplier".
    value: Expression | None


@record
class Assignment(Statement):
    """`place` is a variable under any number of brackets. `a += b` arrives as `a = a + b`."""

    place: Variable | Indexed
    value: Expression


@record
class Increment(Statement):
    """`target +=` or `jacobian +=`, of a value of any shape."""

    value: Expression
    jacobian: bool = False


@record
class Truncation(Structural):
    """The bounds of `T[lower, upper]`, of the outcome's scalar type, and the log CDFs that they need.

    `lcdf` is there if `upper` is, and `lccdf` if `lower` is or the library has one. Each takes one
    element of the outcome and of every argument, with the types of the density's own after promotion.
    """

    lower: Expression | None
    upper: Expression | None
    lcdf: Overload | Function | None
    lccdf: Overload | Function | None


@record
class Tilde(Statement):
    """`y ~ family(...)`, as the call `family_lpdf(y | ...)`."""

    density: LibraryCall | UserCall
    truncation: Truncation | None


@record
class CallStatement(Statement):
    call: LibraryCall | UserCall


@record
class Message(Statement):
    kind: Literal["print", "reject", "fatal_error"]
    parts: tuple[str | Expression, ...]


@record
class Scope(Statement):
    """Braces, or a `profile` block."""

    body: tuple[Statement, ...]


@record
class If(Statement):
    condition: Expression
    then: tuple[Statement, ...]
    otherwise: tuple[Statement, ...]


@record
class While(Statement):
    condition: Expression
    body: tuple[Statement, ...]


@record
class For(Statement):
    symbol: Symbol
    first: Expression
    last: Expression
    body: tuple[Statement, ...]


@record
class ForEach(Statement):
    symbol: Symbol
    container: Expression
    body: tuple[Statement, ...]


@record
class Jump(Statement):
    kind: Literal["break", "continue", "return"]
    value: Expression | None = None


@record
class Program(Structural):
    data: tuple[Declaration, ...]
    transformed_data: tuple[Statement, ...]
    parameters: tuple[Declaration, ...]
    transformed_parameters: tuple[Statement, ...]
    model: tuple[Statement, ...]
    generated_quantities: tuple[Statement, ...]
    warnings: tuple[BmodError, ...] = ()
    functions: tuple[Function, ...] = field(default=(), compare=False)  # The user's, called or not.
