"""Where each parameter lies in the unconstrained vector, in Stan's order.

The leaves of a compound take turns there: real and imaginary parts, or the members of each tuple of an array.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..checking import typed
from ..ir import Expr, lift
from ..ir.builder import Site, at_site
from ..ir.values import Index
from ..library.arrays import product
from .constraints import Constraint

Placed = list[tuple[Constraint, Expr]]  # Each with the position of its first unconstrained value.


def laid_out_parameters(
    parameters: Sequence[typed.Declaration], shapes: Mapping[typed.Symbol, Index]
) -> tuple[Placed, Expr]:
    """The parameters in their places, and the length of the whole vector."""
    constraints = {node.symbol: Constraint(node, shapes[node.symbol]) for node in parameters}

    def in_turn(symbols: Sequence[typed.Symbol], outer: int) -> tuple[Placed, Expr]:
        """One element of each, after the `outer` axes that they share."""
        placed, size = Placed(), lift(0)
        for symbol in symbols:
            own, own_size = element(symbol, outer)
            placed += [(constraint, size + offset) for constraint, offset in own]
            size += own_size
        return placed, size

    def element(symbol: typed.Symbol, outer: int) -> tuple[Placed, Expr]:
        if not symbol.parts:
            with at_site(Site(constraints[symbol].node.span)):
                return [(constraints[symbol], lift(0))], product(constraints[symbol].free_shape()[outer:])
        placed, size = in_turn(symbol.parts, symbol.type.rank)
        axes = placed[0][0].free_shape()[outer : symbol.type.rank]
        strides = tuple(size * product(axes[k + 1 :]) for k in range(len(axes)))
        placed = [(replace(each, strides=strides + each.strides), offset) for each, offset in placed]
        return placed, size * product(axes)

    return in_turn(list(dict.fromkeys(symbol.variable for symbol in constraints)), 0)
