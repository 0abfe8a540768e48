"""The negative Hessian of an objective, from differences of its gradient."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from bmod.plugins import Array

Gradients = Callable[[Array], Array]  # At each row.


def curvatures(gradients: Gradients, size: int, step: float) -> tuple[Array, Array]:
    """The eigenvalues and eigenvectors at the origin."""
    return _eigenpairs(_products(gradients, np.eye(size), step))


def leading_curvatures(
    gradients: Gradients, size: int, step: float, rank: int, rng: Generator
) -> tuple[Array, Array]:
    """Those within a Krylov space, which holds the directions of the greatest and least curvature."""
    basis, products = np.zeros((rank, size)), np.zeros((rank, size))
    vector = rng.standard_normal(size)
    for k in range(rank):
        # The noise carries the search on where the space so far is closed under the Hessian.
        vector = vector + 1e-9 * rng.standard_normal(size)
        for _ in range(2):
            vector -= basis[:k] @ vector @ basis[:k]
        basis[k] = vector / np.linalg.norm(vector)
        vector = products[k] = _products(gradients, basis[k : k + 1], step)[0]
    values, vectors = _eigenpairs(products @ basis.T)
    return values, basis.T @ vectors


def _products(gradients: Gradients, directions: Array, step: float) -> Array:
    return (gradients(-step * directions) - gradients(step * directions)) / (2 * step)


def _eigenpairs(matrix: Array) -> tuple[Array, Array]:
    values, vectors = np.linalg.eigh(np.nan_to_num(matrix + matrix.T, posinf=0, neginf=0) / 2)
    return values, vectors
