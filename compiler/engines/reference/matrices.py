"""The matrix primitives, as functions that autograd can trace to any order."""

from collections.abc import Callable
from functools import partial
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd.extend import defvjp, primitive
from autograd.tracer import getval, isbox


@primitive  # type: ignore[untyped-decorator]
def _solve_lower(lower: Any, b: Any, transposed: bool) -> Any:
    from scipy.linalg.blas import dtrsm  # Deferred: SciPy is slow to import.

    return dtrsm(1.0, lower, b, lower=True, trans_a=transposed) if b.size else b


def _by_lower(x: Any, lower: Any, b: Any, transposed: bool) -> Callable[[Any], Any]:
    def adjoint(seed: Any) -> Any:
        product = anp.dot(_solve_lower(lower, seed, not transposed), x.T)
        return -anp.tril(product.T if transposed else product)

    return adjoint


defvjp(_solve_lower, _by_lower, lambda x, lower, b, flip: lambda seed: _solve_lower(lower, seed, not flip))


def _log_determinant(a: Any) -> Any:
    sign, logarithm = anp.linalg.slogdet(a if np.linalg.slogdet(getval(a)).sign else getval(a))
    return anp.array([[logarithm], [getval(sign)]])


@primitive  # type: ignore[untyped-decorator]
def _eigen(a: Any) -> Any:
    values, vectors = np.linalg.eigh(a)
    return np.column_stack([vectors, values])


def _eigen_adjoint(both: Any, seed: Any) -> Any:
    # Unlike autograd's own rule, this drops the antisymmetric part before it divides by a tiny gap.
    vectors, values = both[:, :-1], both[:, -1]
    turns, gaps = anp.dot(vectors.T, seed[:, :-1]), values - values[:, None]
    twists = (turns - turns.T) / 2
    is_idle = (getval(gaps) == 0) & (getval(twists) == 0)
    return anp.dot(anp.dot(vectors, twists / (gaps + is_idle) + anp.diag(seed[:, -1])), vectors.T)


defvjp(_eigen, lambda both, a: partial(_eigen_adjoint, both))


def _orthonormal(a: Any) -> Any:
    q, r = np.linalg.qr(getval(a))
    if not isbox(a):
        return q
    # Dividing by a constant triangle leaves Q as it is, and makes it safe to find by Cholesky's method.
    rows = _solve_lower(r.T, a.T, False)
    return _solve_lower(anp.linalg.cholesky(anp.dot(rows, rows.T)), rows, False).T


def in_namespace(xp: Any) -> dict[str, Callable[..., Any]]:
    """The primitives that any namespace like NumPy's has, with derivatives that will do."""
    return {
        "matmul": lambda a, b, flip_a, flip_b: xp.dot(a.T if flip_a else a, b.T if flip_b else b),
        "cholesky": xp.linalg.cholesky,
        "solve": lambda a, b, flip: xp.linalg.solve(a.T if flip else a, b),
    }


_PRIMITIVES = in_namespace(anp) | {
    "solve_lower": _solve_lower,
    "log_determinant": _log_determinant,
    "eigen": _eigen,
    "orthonormal": _orthonormal,
}


def matrix_primitive(name: str, inputs: list[Any], transposed: tuple[bool, ...]) -> Any:
    try:
        return _PRIMITIVES[name](*inputs, *transposed)
    except np.linalg.LinAlgError:
        return np.full(np.shape(getval(inputs[-1])), np.nan)
