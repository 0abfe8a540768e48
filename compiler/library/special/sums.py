"""Sums and integrals of terms that are given as logarithms, and so cannot overflow."""

from collections.abc import Callable
from functools import cache

import numpy as np

from ...ir import (
    Expr,
    Scalar,
    cell,
    choose,
    detach,
    exp,
    lift,
    log,
    loop,
    maximum,
    minimum,
    repeat,
    select,
    total,
    when,
)  # fmt: skip
from ...ir.builder import allocate
from ...ir.values import Buffer
from .logarithms import quiet_log

_NOTHING = -1e300  # A logarithm of 0 that can be subtracted from itself.
_FINE, _COARSE = 10, 6  # Nodes of two Gauss-Legendre rules.
_TOLERANCE = 1e-8  # Of the coarse rule. The fine one is then good to about 1e-13.
_NARROWEST, _MOST_PANELS = 2.0**-40, 1000


class LogSum:
    """The logarithm of a sum of `factor * exp(exponent)`. A factor may be negative, if the sum is not."""

    def __init__(self) -> None:
        self._shift, self._scaled = cell(_NOTHING), cell(0.0)

    def add(self, exponent: Expr, factor: Scalar = 1.0) -> None:
        old = self._shift[()]
        self._shift[()] = new = maximum(old, detach(exponent))
        self._scaled[()] = self._scaled[()] * exp(old - new) + factor * exp(exponent - new)

    def log(self) -> Expr:
        return self._shift[()] + quiet_log(maximum(self._scaled[()], 0.0))


@cache
def _rules() -> list[tuple[float, float]]:
    """Nodes in [0, 1] and their weights, for one rule after the other."""
    rules = map(np.polynomial.legendre.leggauss, (_FINE, _COARSE))
    return [(float(x + 1) / 2, float(w) / 2) for rule in rules for x, w in zip(*rule, strict=True)]


def log_mean(log_f: Callable[[Expr], Expr], is_constant: Expr) -> Expr:
    """The log of the integral of a smooth function over [0, 1]."""
    return choose(is_constant, lambda: log_f(lift(0.5)), lambda: _log_integral(log_f))


def _log_integral(log_f: Callable[[Expr], Expr]) -> Expr:
    """Panel by panel from the left. One on which the rules disagree is tried again at half the width."""
    table = allocate("rule", float, (2, _FINE + _COARSE))
    for k, node in enumerate(_rules()):
        table[0, k], table[1, k] = node
    result, start, width, tries, whole = LogSum(), cell(0.0), cell(1.0), cell(0), cell(_NOTHING)
    with repeat() as going:
        left, step = start[()], minimum(width[()], 1 - start[()])
        panel, rival = _panel(lambda x: log_f(left + step * x) + log(step), table)
        whole[()] = scale = maximum(whole[()], detach(panel))
        error = abs(exp(detach(panel) - scale) - exp(detach(rival) - scale))
        is_rough = error > _TOLERANCE + 1e-14 * abs(scale)
        is_kept = ~is_rough | (step < _NARROWEST) | (tries[()] > _MOST_PANELS)
        with when(is_kept):
            result.add(panel)
            start[()] = left + step
        width[()], tries[()] = step * select(is_kept, 2.0, 0.5), tries[()] + 1
        going[()] = start[()] < 1
    return result.log()


def _panel(log_f: Callable[[Expr], Expr], table: Buffer) -> tuple[Expr, Expr]:
    """The log of the integral by each rule. The values come first, in a loop that can have lanes."""
    values, shift = allocate("values", float, (_FINE + _COARSE,)), cell(_NOTHING)
    for k in loop(_FINE + _COARSE):
        values[k] = log_f(table[0, k])
    for k in loop(_FINE + _COARSE):
        shift[()] = maximum(shift[()], detach(values[k]))
    top = shift[()]

    def rule(first: int, count: int) -> Expr:
        return top + quiet_log(total(count, lambda k: table[1, first + k] * exp(values[first + k] - top)))

    return rule(0, _FINE), rule(_FINE, _COARSE)
