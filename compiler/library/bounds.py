"""Bounds, offsets and multipliers: from an unconstrained scalar to a constrained one, and back."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from ..ir import Buffer, Expr, Scalar, check, choose, exp, log, select
from .special import inv_logit_tail, is_finite, log1m_inv_logit, log_inv_logit


@dataclass(frozen=True, slots=True)
class Bounds:
    """What a declaration says of one element. An infinite bound is no bound."""

    lower: Expr | None = None
    upper: Expr | None = None
    offset: Expr | None = None
    multiplier: Expr | None = None

    def constrain(self, free: Expr, target: Buffer, name: str) -> Expr:
        """The constrained value; the log Jacobian goes to `target`."""

        def done(value: Expr, log_jacobian: Scalar) -> Expr:
            target.add(log_jacobian)
            return value

        def between(low: Expr, high: Expr) -> Expr:
            check(
                low < high,
                f"the lower bound of '{name}', {{}}, must be below its upper bound, {{}}",
                low,
                high,
            )
            # From the nearer bound, so that a value close to either keeps its distance from it.
            gap = (high - low) * inv_logit_tail(free)
            value = select(free > 0, high - gap, low + gap)
            return done(value, log(high - low) + log_inv_logit(free) + log1m_inv_logit(free))

        def affine(offset: Scalar, multiplier: Expr | None) -> Expr:
            if multiplier is None:
                return offset + free
            holds = (multiplier > 0) & is_finite(multiplier)
            check(holds, f"the multiplier of '{name}' must be positive and finite, but is {{}}", multiplier)
            return done(offset + multiplier * free, log(multiplier))

        return self._cases(
            between,
            lambda low: done(low + exp(free), free),
            lambda high: done(high - exp(free), free),
            affine,
        )

    def unconstrain(self, value: Expr) -> Expr:
        return self._cases(
            lambda low, high: log(value - low) - log(high - value),
            lambda low: log(value - low),
            lambda high: log(high - value),
            lambda offset, multiplier: (value - offset) / (1.0 if multiplier is None else multiplier),
        )

    def validate(self, value: Expr, subject: str, *index: Expr) -> None:
        """`subject` names the element, with a `{}` for each index."""
        if self.lower is not None:
            check(
                value >= self.lower,
                f"{subject} is {{}}, but must be at least {{}}",
                *index,
                value,
                self.lower,
            )
        if self.upper is not None:
            check(
                value <= self.upper, f"{subject} is {{}}, but must be at most {{}}", *index, value, self.upper
            )

    def _cases(
        self,
        between: Callable[[Expr, Expr], Expr],
        above: Callable[[Expr], Expr],
        below: Callable[[Expr], Expr],
        affine: Callable[[Scalar, Expr | None], Expr],
    ) -> Expr:
        def given(
            bound: Expr | None, off: float, then: Callable[[Expr], Expr], without: Callable[[], Expr]
        ) -> Expr:
            return without() if bound is None else choose(bound.ne(off), lambda: then(bound), without)

        def unbounded() -> Expr:
            return affine(0.0 if self.offset is None else self.offset, self.multiplier)

        return given(
            self.lower,
            -math.inf,
            lambda low: given(self.upper, math.inf, lambda high: between(low, high), lambda: above(low)),
            lambda: given(self.upper, math.inf, below, unbounded),
        )
