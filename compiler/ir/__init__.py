"""The intermediate representation, and the builder in which the library and lowering are written."""

from .builder import (
    allocate,
    branch,
    cell,
    check,
    choose,
    convert,
    draw,
    loop,
    loops,
    maximum,
    minimum,
    repeat,
    require,
    total,
    when,
)
from .operations import (
    cos,
    detach,
    digamma,
    erfc,
    exp,
    expm1,
    floor,
    integer,
    lgamma,
    log,
    log1p,
    real,
    select,
    sin,
    sqrt,
    tanh,
)
from .values import Buffer, Const, Expr, Scalar, apply, lift

__all__ = [
    "Buffer", "Const", "Expr", "Scalar", "allocate", "apply", "branch", "cell", "check", "choose", "convert",
    "cos", "detach", "digamma", "draw", "erfc", "exp", "expm1", "floor", "integer", "lgamma", "lift", "log",
    "log1p", "loop", "loops", "maximum", "minimum", "real", "repeat", "require", "select", "sin", "sqrt",
    "tanh", "total", "when",
]  # fmt: skip
