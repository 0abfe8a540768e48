"""Where in the program the checker stands: what is visible there, and what is allowed."""

from dataclasses import dataclass, field, replace

from bmod.grammar import ast
from bmod.grammar.source import Span

from ..types import Type
from . import messages, names, typed
from .overloading import Functions
from .traversal import operands

# The blocks in which each effect is allowed, beside the functions whose names end in the same suffix.
_BLOCKS_ALLOWING = {
    "_rng": ("transformed data", "generated quantities"),
    "_lp": ("model",),
    "_jacobian": ("transformed parameters",),
}


@dataclass(frozen=True)
class Context:
    block: str
    functions: Functions
    variables: dict[str, typed.Symbol] = field(default_factory=dict)
    function: typed.Function | None = None
    in_loop: bool = False

    def nested(self, loop: bool = False) -> Context:
        """A scope whose declarations are forgotten at its end."""
        return replace(self, variables=dict(self.variables), in_loop=self.in_loop or loop)

    def declare(self, name: ast.Name, type: Type, origin: typed.Origin) -> typed.Symbol:
        refuse_reserved(name)
        if earlier := self.variables.get(name.text):
            raise messages.redeclared(name, earlier)
        symbol = self.variables[name.text] = typed.Symbol(name.text, type, origin, name.span)
        return symbol

    def lookup(self, name: ast.Name) -> typed.Symbol:
        if symbol := self.variables.get(name.text):
            return symbol
        if self.is_user_function(name):
            raise messages.function_as_value(name)
        raise messages.undeclared(name, self.variables, is_built_in=bool(self.functions.named(name.text)))

    def is_user_function(self, name: ast.Name) -> bool:
        return name.text not in self.variables and names.normalised(name.text) in self.functions.defined

    def in_function(self, *suffixes: str) -> bool:
        return self.function is not None and self.function.name.endswith(suffixes)

    def require(self, effect: str, what: str, span: Span, *further_blocks: str) -> None:
        """Refuse `what` unless this place allows the effect, which is one of `names.EFFECTS`."""
        blocks = (*further_blocks, *_BLOCKS_ALLOWING[effect])
        if self.block not in blocks and not self.in_function(effect):
            raise messages.misplaced(what, span, blocks, effect)

    def varying_part(self, expression: typed.Expression) -> typed.Expression | None:
        """What keeps an expression from counting as data, by Stan's rule, which looks only at origins."""
        if expression.type.is_discrete or self.block in ("data", "transformed data", "generated quantities"):
            return None
        if isinstance(expression, typed.Variable):
            symbol = expression.symbol
            is_data = symbol.origin in ("data", "transformed data") or symbol in self.functions.data_only
            return None if is_data else expression
        if isinstance(expression, typed.TargetValue):
            return expression
        for operand in operands(expression):
            if part := self.varying_part(operand):
                return part
        return None


def refuse_reserved(name: ast.Name) -> None:
    if names.is_reserved(name.text):
        raise messages.reserved(name)
    if name.text.endswith(names.UNNORMALISED):
        raise messages.unnormalised_name(name)
