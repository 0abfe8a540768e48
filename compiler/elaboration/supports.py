"""The values that a distribution allows, as limits or as a constrained type."""

import math
from collections.abc import Callable
from contextlib import suppress

from bmod.grammar import ast

from ..checking.names import DENSITIES, is_extra
from ..checking.overloading import Candidate, Functions
from ..library import Traits, traits_of
from .trees import expression

Limits = dict[str, ast.Expression]  # Under "lower" and "upper".


def densities(functions: Functions, tilde: ast.Tilde) -> list[Candidate]:
    return [each for suffix in DENSITIES for each in functions.named(tilde.family.text + suffix)]


def is_discrete(functions: Functions, tilde: ast.Tilde) -> bool:
    return all(each.name.endswith("_lpmf") for each in densities(functions, tilde))


def is_stans_own(functions: Functions, tilde: ast.Tilde) -> bool:
    return _is_built_in(functions, tilde) and not is_extra(tilde.family.text)


def traits(functions: Functions, tilde: ast.Tilde) -> Traits:
    """Nothing is known of a distribution that the user defines."""
    return traits_of(tilde.family.text) if _is_built_in(functions, tilde) else Traits()


def fixed_limits(functions: Functions, tilde: ast.Tilde) -> tuple[float, float]:
    """Those that hold whatever the arguments are."""
    return traits(functions, tilde).support


def limits(
    functions: Functions,
    tilde: ast.Tilde,
    last_length: Callable[[ast.Expression], int | None] = lambda _: None,
) -> Limits:
    """In the user's own terms. The truncation narrows them."""
    span, arguments, known = tilde.family.span, tilde.arguments, traits(functions, tilde)
    ends = [f"{end:g}" if math.isfinite(end) else None for end in known.support]
    parts = dict(zip("ab", arguments, strict=False))
    if arguments and known.ends:
        ends = list(known.ends)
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
