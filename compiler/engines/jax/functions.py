"""The scalar operations and matrix primitives in JAX's namespace."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import jax.scipy.linalg
import jax.scipy.special
import numpy as np

from ..reference.functions import Functions
from ..reference.matrices import in_namespace


def is_traced(value: Any) -> bool:
    """Otherwise it is NumPy's, and the data alone have decided it."""
    return isinstance(value, jax.Array)


class _Functions(Functions):
    xp = jnp
    is_traced = staticmethod(is_traced)

    @staticmethod
    def detach(value: Any) -> Any:
        return jax.lax.stop_gradient(value) if is_traced(value) and value.dtype.kind == "f" else value

    def surely(self, condition: Any) -> bool:
        return not is_traced(condition) and super().surely(condition)

    def special(self, name: str, *arguments: Any) -> Any:
        if name in ("j0", "j1", "y0", "y1"):
            return _bessel(name[0], int(name[1]), *arguments)
        return getattr(jax.scipy.special, name)(*arguments)

    def harmless(self, condition: Any, value: Any) -> Any:
        """The value itself, so that XLA sees no second computation."""
        has_slope = is_traced(value) and value.dtype.kind == "f"
        return self.select(condition, value, self.detach(value)) if has_slope else value


JAX = _Functions()


@partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _bessel(kind: str, order: int, x: Any) -> Any:
    """JAX has none, so it calls SciPy's: on bytes, since a callback's thread may be in 32-bit mode."""
    from scipy import special

    def of_bytes(raw: Any) -> Any:
        values = getattr(special, f"{kind}v")(order, np.array(raw).view(np.float64))
        return values.view(np.uint8)

    raw = jax.lax.bitcast_convert_type(x, jnp.uint8)
    found = jax.pure_callback(of_bytes, raw, raw, vmap_method="broadcast_all")
    return jax.lax.bitcast_convert_type(found, jnp.float64)


@_bessel.defjvp
def _bessel_tangent(kind: str, order: int, primals: Any, tangents: Any) -> Any:
    below, value, above = (_bessel(kind, order + k, *primals) for k in (-1, 0, 1))
    return value, tangents[0] * ((below - above) / 2)


@jax.custom_jvp
def _eigen(a: Any) -> Any:
    values, vectors = jnp.linalg.eigh(a)
    return jnp.column_stack([vectors, values])


@_eigen.defjvp
def _eigen_tangent(primals: Any, tangents: Any) -> Any:
    # Unlike JAX's own rule, its reverse drops the symmetric part of a turn before it divides by a tiny gap.
    both = _eigen(*primals)
    vectors, values = both[:, :-1], both[:, -1]
    change, gaps = vectors.T @ tangents[0] @ vectors, values - values[:, None]
    turns = change * jnp.where(gaps == 0, 0.0, 1 / jnp.where(gaps == 0, 1.0, gaps))
    return both, jnp.column_stack([vectors @ (turns - turns.T) / 2, jnp.diag(change)])


def _log_determinant(a: Any) -> Any:
    is_regular = jnp.linalg.slogdet(JAX.detach(a)).sign != 0
    sign, logarithm = jnp.linalg.slogdet(JAX.harmless(is_regular, a))
    return jnp.array([[logarithm], [sign]])


PRIMITIVES: dict[str, Callable[..., Any]] = in_namespace(jnp) | {
    "solve_lower": lambda lower, b, flip: jax.scipy.linalg.solve_triangular(lower, b, int(flip), lower=True),
    "log_determinant": _log_determinant,
    "eigen": _eigen,
    "orthonormal": lambda a: jnp.linalg.qr(a)[0],
}
