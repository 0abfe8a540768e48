"""The values that a distribution allows, as limits or as a constrained type."""

import math
from collections.abc import Callable
from contextlib import suppress

from bmod.grammar import ast

from ..checking.names import DENSITIES, is_extra
from ..checking.overloading import Candidate, Functions
from ..library import SUPPORTS
from .trees import expression

Limits = dict[str, ast.Expression]  # Under "lower" and "upper".

# `a` and `b` are the first two arguments, and `K` is the length of the last.
_FROM_ARGUMENTS = {
    "uniform discrete_range": ("a", "b"),
    "pareto pareto_type_2": ("a", None),
    "von_mises": ("a - pi()", "a + pi()"),
    "binomial binomial_logit beta_binomial hypergeometric": ("0", "a"),
    "categorical categorical_logit": ("1", "K"),
    "ordered_logistic ordered_probit": ("1", "K + 1"),
}
_TEMPLATES = {name: ends for group, ends in _FROM_ARGUMENTS.items() for name in group.split()}
STRUCTURES = {
    "dirichlet": "simplex",
    "lkj_corr": "corr_matrix",
    "lkj_corr_cholesky": "cholesky_factor_corr",
    **dict.fromkeys(("wishart", "inv_wishart", "lkj_cov"), "cov_matrix"),
    **dict.fromkeys(("wishart_cholesky", "inv_wishart_cholesky"), "cholesky_factor_cov"),
}


def densities(functions: Functions, tilde: ast.Tilde) -> list[Candidate]:
    return [each for suffix in DENSITIES for each in functions.named(tilde.family.text + suffix)]


def is_discrete(functions: Functions, tilde: ast.Tilde) -> bool:
    return all(each.name.endswith("_lpmf") for each in densities(functions, tilde))


def is_stans_own(functions: Functions, tilde: ast.Tilde) -> bool:
    return _is_built_in(functions, tilde) and not is_extra(tilde.family.text)


def fixed_limits(functions: Functions, tilde: ast.Tilde) -> tuple[float, float]:
    """Those that hold whatever the arguments are."""
    family = tilde.family.text
    if not _is_built_in(functions, tilde):
        return -math.inf, math.inf
    low, high = SUPPORTS.get(family, (-math.inf, math.inf))
    return 1 if family.startswith(("categorical", "ordered_")) else low, high


def limits(
    functions: Functions,
    tilde: ast.Tilde,
    last_length: Callable[[ast.Expression], int | None] = lambda _: None,
) -> Limits:
    """In the user's own terms. The truncation narrows them."""
    span, arguments = tilde.family.span, tilde.arguments
    ends = [f"{end:g}" if math.isfinite(end) else None for end in fixed_limits(functions, tilde)]
    parts = dict(zip("ab", arguments, strict=False))
    if arguments and tilde.family.text in _TEMPLATES and _is_built_in(functions, tilde):
        ends = list(_TEMPLATES[tilde.family.text])
        if "K" in (ends[1] or ""):
            length = last_length(arguments[-1])
            parts["K"] = expression(
                span, "size(p)" if length is None else "K", p=arguments[-1], K=length or 0
            )
    found = {
        side: expression(span, end, **parts)
        for side, end in zip(("lower", "upper"), ends, strict=True)
        if end
    }
    return narrowed(found, cuts(tilde))


def cuts(tilde: ast.Tilde) -> Limits:
    return {side: end for side in ("lower", "upper") if (end := getattr(tilde.truncation, side, None))}


def narrowed(first: Limits, second: Limits) -> Limits:
    both = first | second
    for side in first.keys() & second.keys():
        a, b = first[side], second[side]
        tighter = max if side == "lower" else min
        both[side] = a if a == b else expression(b.span, f"{tighter.__name__}(a, b)", a=a, b=b)
        with suppress(ValueError):
            both[side] = tighter(a, b, key=_literal)
    return both


def _literal(node: ast.Expression) -> float:
    if isinstance(node, ast.Unary) and node.operator == "-":
        return -_literal(node.operand)
    return float(node.text if isinstance(node, ast.Number) else "")


def _is_built_in(functions: Functions, tilde: ast.Tilde) -> bool:
    return not any(tilde.family.text + suffix in functions.defined for suffix in DENSITIES)
