"""What a plugin writes a function or a distribution with. Its Python builds IR, which both engines run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from inspect import signature
from typing import Any

# isort: off
from .compiler.ir import (
    Expr, Scalar, cell, check, choose, cos, detach, digamma, draw, erfc, exp, expm1, floor, lgamma, log,
    log1p, loop, maximum, minimum, repeat, require, select, sin, sqrt, tanh, total, when,
)  # fmt: skip
from .compiler.library.arrays import Array
from .compiler.library.distributions.family import Family
from .compiler.library.domains import (
    BINARY, COUNT, FINITE, INTEGER, NONNEGATIVE, NUMBER, OPEN_PROBABILITY, POSITIVE, PROBABILITY, Domain,
)  # fmt: skip
from .compiler.library.registry import define
from .compiler.library.scalars import elementwise
from .compiler.library.special import (
    inv_logit, lbeta, log1m, log1m_exp, log1p_exp, log_add_exp, log_phi, xlog1m, xlogy,
)  # fmt: skip

__all__ = [
    "BINARY", "COUNT", "FINITE", "INTEGER", "NONNEGATIVE", "NUMBER", "OPEN_PROBABILITY", "POSITIVE",
    "PROBABILITY", "Array", "Distribution", "Domain", "Expr", "Function", "Scalar", "cell", "check", "choose",
    "cos", "detach", "digamma", "draw", "erfc", "exp", "expm1", "floor", "inv_logit", "lbeta", "lgamma",
    "log", "log1m", "log1m_exp", "log1p", "log1p_exp", "log_add_exp", "log_phi", "loop", "maximum", "minimum",
    "repeat", "require", "select", "sin", "sqrt", "tanh", "total", "when", "xlog1m", "xlogy",
]  # fmt: skip


@dataclass(frozen=True)
class Function:
    """Without a signature, such as `"vector, real -> real"`, it takes reals and applies to each element."""

    name: str
    build: Callable[..., Any]
    signature: str | None = None

    def __post_init__(self) -> None:
        _check_entry(self.name, self.build)
        if self.signature is not None and not self.signature.partition("->")[2].strip():
            raise ValueError(f"the signature of '{self.name}' needs a result, as in 'vector -> real'")

    @property
    def names(self) -> list[str]:
        return [self.name]

    def register(self) -> None:
        if self.signature:
            define(self.name, self.signature, self.build)
        else:
            elementwise(self.name, self.build, len(signature(self.build).parameters))


@dataclass(frozen=True)
class Distribution:
    """A univariate distribution, as functions of scalars. Its vectorised and truncated forms follow."""

    name: str
    domains: Mapping[str, Domain]  # Of the outcome, and then of each parameter.
    log_density: Callable[..., Scalar | tuple[Scalar, ...]]  # A tuple is a sum, hoisted term by term.
    tail: Callable[..., Scalar] | None = None  # (upper, y, ...): the log of the mass above y, or of the rest.
    rng: Callable[..., Scalar] | None = None

    def __post_init__(self) -> None:
        _check_entry(self.name, self.log_density)
        if not self.domains or not all(isinstance(domain, Domain) for domain in self.domains.values()):
            raise TypeError(f"'{self.name}' needs a Domain for its outcome and for each parameter")
        signature(self.log_density).bind(*self.domains)

    @property
    def names(self) -> list[str]:
        density = "lpmf" if next(iter(self.domains.values())).kind is int else "lpdf"
        suffixes = [density, *(["lcdf", "lccdf", "cdf"] if self.tail else []), *(["rng"] if self.rng else [])]
        return [f"{self.name}_{suffix}" for suffix in suffixes]

    def register(self) -> None:
        def terms(*values: Expr) -> tuple[Scalar, ...]:
            result = self.log_density(*values)
            return result if isinstance(result, tuple) else (result,)

        family = Family(self.name, dict(self.domains), terms)
        if self.tail:
            family.tails(self.tail)
        if self.rng:
            family.rng(self.rng)


def _check_entry(name: str, build: object) -> None:
    if not (name.isidentifier() and name.isascii() and name[0] != "_"):
        raise ValueError(f"{name!r} is not a name that a model could use")
    if not callable(build):
        raise TypeError(f"'{name}' needs a Python function, but has {build!r}")
