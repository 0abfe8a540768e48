"""The two real branches of Lambert's W."""

import math

from ...ir import Expr, choose, log, log1p, maximum, select, sqrt
from .methods import iterate, polynomial

BRANCH_POINT = -1 / math.e
_AT_THE_BRANCH = (-1.0, 1.0, -1 / 3, 11 / 72, -43 / 540, 769 / 17280, -221 / 8505)


def _solve(x: Expr, side: float, guess: Expr) -> Expr:
    """`side` is the sign of W + 1, and `guess` serves away from the branch point."""

    def distance() -> Expr:
        return side * sqrt(maximum(2 * math.e * (x - BRANCH_POINT), 0.0))

    def iterated() -> Expr:
        start = select(x < -0.25, polynomial(distance(), _AT_THE_BRANCH), guess)
        return iterate(lambda w: w / (1 + w) * (1 + log(x / w)), start)

    return choose(x < BRANCH_POINT + 1e-5, lambda: polynomial(distance(), _AT_THE_BRANCH), iterated)


def principal(x: Expr) -> Expr:
    is_plain = (abs(x) < 1e-8) | x.eq(math.inf)
    return choose(is_plain, lambda: select(x > 1, x, x - x * x), lambda: _solve(x, 1.0, log1p(x)))


def lower(x: Expr) -> Expr:
    return choose(x.eq(0), lambda: -math.inf, lambda: _solve(x, -1.0, log(-x) - log(-log(-x))))
