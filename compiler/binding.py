"""What passes between the data, `prepare` and the routines that follow it."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from .checking import typed
from .ir import Const, Expr
from .ir.analysis import Name, free, with_arguments
from .ir.statements import Block
from .library.arrays import SMALL
from .lowering import Lowered
from .types import INT

Arrays = Mapping[str, NDArray[Any]]


def ranges(program: typed.Program, data: Arrays) -> dict[str, tuple[int, int]]:
    """Small integers are compiled in. Of a larger one, lowering knows only that it is not small."""
    values = {
        node.symbol.name: int(data[node.symbol.name]) for node in program.data if node.symbol.type == INT
    }
    found = {name: (n, n) if n <= SMALL else (SMALL + 1, max(n, 2**31)) for name, n in values.items()}
    # So is a small element that sizes a parameter, as `knots[1]` does in the splines of brms.
    for size in (size for node in program.parameters for size in node.sizes):
        match size:
            case typed.Indexed(operand=typed.Variable(symbol=symbol), indices=(typed.Number(value=int(k)),)):
                if symbol.origin == "data" and 0 < k <= data[symbol.name].size:
                    n = int(data[symbol.name].flat[k - 1])
                    found |= {f"{symbol.name}[{k}]": (n, n)} if n <= SMALL else {}
    return found


def inputs(program: Lowered, data: Arrays) -> dict[Name, Any]:
    found: dict[Name, Any] = {}
    for each in program.inputs:
        value = data[each.symbol.name]
        if not value.size:  # JSON's `[]` has lost its inner axes.
            value = value.reshape(value.shape + (0,) * (len(each.given_shape) - value.ndim))
        found.update(zip(each.given_shape, value.shape, strict=True))
        found[each.value] = value.swapaxes(-1, -2) if each.symbol.type.base == "matrix" else value
    return {name: value for name, value in found.items() if not isinstance(name, Const)}


def exports(program: Lowered, late: Block) -> list[Name]:
    """What the other routines, and Python, need of `prepare`."""
    blocks = late, program.log_joint, program.generate, program.unconstrain
    names = [name for block in blocks for name in free(block)]
    names += (size for each in program.outputs for size in (*each.shape, each.offset))
    names += (*program.position.shape, *program.row.shape)
    # Code that is lowered later repeats the checks of sizes that `prepare` has spared the rest.
    for symbol, value in program.data.items():
        if symbol.origin.endswith("data"):
            names += [value] if isinstance(value, Expr) else value.shape
    arguments = {program.position, program.target, program.row, program.wanted}
    # Folding may use the arguments of an operation in place of its result.
    return [name for name in with_arguments(names) if name not in arguments and not isinstance(name, Const)]
