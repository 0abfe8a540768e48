"""Each transform's inverse undoes it; `test_structures.py` ties them to the declared types and Jacobians."""

import numpy as np
from library_table import data, matrix, value, vector
from scipy import linalg, special

RNG = np.random.default_rng(0)
Y, GRID = RNG.normal(size=6), RNG.normal(size=(2, 3))


def zero_sum(y):
    return linalg.helmert(len(y) + 1).T @ y


def simplex(y):
    return special.softmax(zero_sum(y), axis=0)


def unit_rows(y, order):
    shares = np.eye(4)
    shares[order] = np.tanh(y)
    left = np.cumprod(np.sqrt(1 - shares**2), axis=1)
    return shares * np.column_stack([np.ones(4), left[:, :-1]])


def factor(y, rows, columns):
    result = np.zeros((rows, columns))
    result[np.tril_indices(rows, m=columns)] = y
    np.fill_diagonal(result, np.exp(result.diagonal()))
    return result


def squared(a):
    return a @ a.T


# The transform, its free argument, and the others, of which the inverse takes only bounds.
TRANSFORMS = [
    ("lower_bound", lambda y, low: low + np.exp(y), vector(Y[:2]), vector(Y[2:4])),
    ("upper_bound", lambda y, high: high - np.exp(y), matrix(GRID), 2.0),
    ("lower_upper_bound", lambda y, a, b: a + (b - a) * special.expit(y), vector(GRID), -1.0, 2.0),
    ("offset_multiplier", lambda y, a, b: a + b * y, vector(Y[:2]), -1.0, 2.0),
    ("ordered", lambda y: np.cumsum([y[0], *np.exp(y[1:])]), vector(Y[:3])),
    ("positive_ordered", lambda y: np.cumsum(np.exp(y), axis=1), vector(GRID)),
    ("unit_vector", lambda y: y / np.linalg.norm(y), vector([0.6, -0.8])),
    ("simplex", simplex, vector(Y[:3])),
    ("sum_to_zero", zero_sum, vector(Y[:3])),
    ("sum_to_zero", lambda y: np.roll(zero_sum(zero_sum(y).T).T, (-1, -1), (0, 1)), matrix(GRID)),
    ("stochastic_column", simplex, matrix(GRID)),
    ("stochastic_row", lambda y: simplex(y.T).T, matrix(GRID)),
    ("cholesky_factor_corr", lambda y, _: unit_rows(y, np.tril_indices(4, -1)), vector(Y), 4),
    ("corr_matrix", lambda y, _: squared(unit_rows(y, np.triu_indices(4, 1)[::-1])), vector(Y), 4),
    ("cholesky_factor_cov", factor, vector(Y[:5]), 3, 2),
    ("cov_matrix", lambda y, n: squared(factor(y, n, n)), vector(Y), 3),
]


def entries(name, transform, free, *others):
    x = transform(free.value, *(getattr(each, "value", each) for each in others))
    is_vector = free.base == "vector" and x.ndim == free.value.ndim
    bounds = [data(each) for each in others if not isinstance(each, int)]
    yield value(f"{name}_constrain", transform, free, *others)
    yield value(
        f"{name}_unconstrain", lambda *_: free.value, data((vector if is_vector else matrix)(x)), *bounds
    )


ENTRIES = [entry for each in TRANSFORMS for entry in entries(*each)]
