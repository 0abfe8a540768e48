"""Takes a term of the target apart into what the data give and what the parameters do."""

import math
import operator
from collections import Counter
from collections.abc import Iterable, Set
from dataclasses import dataclass, field
from functools import reduce

from ...ir.analysis import Name
from ...ir.operations import select
from ...ir.values import Const, Expr, Op

ONE = Const(1.0)
_MOST_FACTORS = 16


def product(factors: Iterable[Expr]) -> Expr:
    return reduce(operator.mul, factors, ONE)


@dataclass
class Term:
    """The product of `weight`, `factors` and, if there is a `root`, the square of it times `scales`.

    The root is the sum of each key times its coefficient. Weights and coefficients are data; the key
    `ONE` has the part that is only data.
    """

    weight: Expr
    factors: list[Expr]
    scales: list[Expr] = field(default_factory=list)  # Squared apart from the root, they might overflow.
    root: dict[Expr, Expr] = field(default_factory=dict)
    inside_root: set[Expr] = field(default_factory=set)  # If one of these is not finite, nor is the term.


@dataclass(frozen=True)
class Splitter:
    """The arithmetic on data that it needs goes to the block being built."""

    per_row: Set[Name]  # The static values that the loop defines.

    def term(self, value: Expr) -> Term:
        factors = Counter(_factors(value))
        weight = _moderate_product([factor for factor in factors.elements() if factor in self.per_row])
        others = Counter({factor: power for factor, power in factors.items() if factor not in self.per_row})
        squared = [factor for factor, power in others.items() if power == 2]
        for factor in squared:
            inside: set[Expr] = set()
            root = self._linear(factor, inside)
            if not all(isinstance(coefficient, Const) for coefficient in root.values()):
                plain = [each for each in others.elements() if each not in squared]
                return Term(weight, plain, [each for each in squared if each is not factor], root, inside)
        return Term(weight, list(others.elements()))

    def _linear(self, value: Expr, inside: set[Expr]) -> dict[Expr, Expr]:
        if value in self.per_row:
            return {ONE: value}
        if value in inside:  # Met twice, so the expansion might double at every level.
            return {value: ONE}
        inside.add(value)
        parts: list[tuple[Expr, Expr]] = []
        match value:
            case Op("add" | "subtract" as name, (a, b)):
                parts = [(a, ONE), (b, ONE if name == "add" else Const(-1.0))]
            case Op("negative", (a,)):
                parts = [(a, Const(-1.0))]
            case Op("multiply", (a, b)):
                parts = [(x, k) for x, k in ((a, b), (b, a)) if k in self.per_row or isinstance(k, Const)][:1]
        form: dict[Expr, Expr] = {}
        for part, scale in parts:
            for key, coefficient in self._linear(part, inside).items():
                form[key] = form[key] + scale * coefficient if key in form else scale * coefficient
        return {value: ONE} if all(isinstance(each, Const) for each in form.values()) else form


def _moderate_product(factors: list[Expr]) -> Expr:
    """NaN where it might overflow or underflow, which then keeps the rows from being merged."""
    if len(factors) < 2:
        return product(factors)
    is_moderate = [each.eq(0) | ((abs(each) > 1e-18) & (abs(each) < 1e18)) for each in factors]
    return select(reduce(operator.and_, is_moderate), product(factors), math.nan)


def _factors(value: Expr) -> list[Expr]:
    found, pending = [], [value]
    while pending:
        match pending.pop():
            case Op("multiply", (a, b)):
                pending += (b, a)
            case Op("negative", (a,)):
                pending += (a, Const(-1.0))
            case other:
                found.append(other)
        if len(found) > _MOST_FACTORS:
            return [value]
    return found


def tests_finiteness(condition: Expr, values: Set[Expr]) -> bool:
    match condition:
        case Op("less", (Op("abs", (value,)), Const(math.inf))):
            return value in values
        case Op("equal", (value, same)):
            return value is same and value in values
    return False
