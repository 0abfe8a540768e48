"""The matrix primitives on both sides of each switch between loops, BLAS and blocks; and bad arguments."""

import subprocess
import sys

import autograd
import numpy as np
import pytest
from scipy import linalg

import bmod


def spd(a):
    return a @ a.T + np.eye(len(a))


def of_eigenvectors(a):
    return np.linalg.eigh(a + a.T)[1] ** 2


def thin_q(a):
    q, r = np.linalg.qr(a)
    return q * np.sign(np.diag(r))


def lower(a):
    return np.tril(a) + 3 * np.eye(len(a))


SPD, LOWER = "add_diag(tcrossprod(a), 1)", "add_diag(a, 3)"
# An expression in `a` and `b`, its value, and the shapes of the two for a size.
CASES = {
    "a * b": (np.dot, lambda n: [(n, n + 1), (n + 1, n + 2)]),
    "to_matrix(a * b[:, 1])": (np.dot, lambda n: [(n + 2, n), (n, 1)]),
    "(a * b)'": (lambda a, b: (a @ b).T, lambda n: [(3, 2), (2, 7 * n)]),
    "quad_form(a, b)": (lambda a, b: b.T @ a @ b, lambda n: [(n, n), (n, 3)]),
    f"cholesky_decompose({SPD})": (lambda a: np.linalg.cholesky(spd(a)), lambda n: [(n, n)]),
    f"mdivide_left_tri_low({LOWER}, b)": (lambda a, b: linalg.solve(lower(a), b), lambda n: [(n, n), (n, 5)]),
    f"to_matrix(mdivide_left_spd({SPD}, b[:, 1]))": (
        lambda a, b: linalg.solve(spd(a), b),
        lambda n: [(n, n), (n, 1)],
    ),
    "b / a": (lambda a, b: b @ np.linalg.inv(a), lambda n: [(n, n), (2, n)]),
    "[[determinant(a)]]": (lambda a: np.array([[np.linalg.det(a)]]), lambda n: [(n, n)]),
    "square(eigenvectors_sym(a + a'))": (of_eigenvectors, lambda n: [(n, n)]),
    "to_matrix(eigenvalues_sym(a + a'))": (
        lambda a: np.linalg.eigvalsh(a + a.T)[:, None],
        lambda n: [(n, n)],
    ),
    "qr_thin_Q(a)": (thin_q, lambda n: [(2 * n, n)]),
    "diag_post_multiply(svd_U(a), singular_values(a)) * svd_V(a)'": (lambda a: a, lambda n: [(n, n + 2)]),
    "matrix_exp(a)": (linalg.expm, lambda n: [(n, n)]),
}


def weighted(expression, size):
    """A model of the weighted sum of an expression's elements, the same in NumPy, and a point."""
    (reference, shapes), rng = CASES[expression], np.random.default_rng(size)
    shapes = shapes(size)
    ends = np.cumsum([rows * columns for rows, columns in shapes])

    def result(x):
        parts = zip(np.split(x, ends[:-1]), shapes, strict=True)
        return reference(*(part.reshape(shape, order="F") for part, shape in parts))

    x = 0.4 * rng.normal(size=ends[-1])
    weights = rng.normal(size=result(x).shape)
    declared = " ".join(f"matrix{list(shape)} {name};" for name, shape in zip("ab", shapes, strict=False))
    model = bmod.compile(
        f"data {{ matrix{list(weights.shape)} w; }} parameters {{ {declared} }}"
        f"model {{ target += sum(w .* ({expression})); }}",
        data={"w": weights},
    )
    return model, lambda x: np.sum(weights * result(x)), x


def slope(function, x, direction, step=1e-5):
    near, far = (function(x + k * step * direction) - function(x - k * step * direction) for k in (1, 2))
    return (8 * near - far) / (12 * step)


@pytest.mark.parametrize(
    ("expression", "size"),
    [*((each, size) for each in CASES for size in (7, 21)), (f"cholesky_decompose({SPD})", 70)],
)
def test_value_and_gradient(expression, size):
    model, expected, x = weighted(expression, size)
    direction = np.random.default_rng(0).normal(size=len(x))
    for engine in (model.value_and_grad, autograd.value_and_grad(model.log_joint)):
        value, gradient = engine(x)
        assert value == pytest.approx(expected(x), rel=1e-10)
        assert gradient @ direction == pytest.approx(slope(expected, x, direction), rel=1e-6)


@pytest.mark.parametrize(
    "expression", ["qr_thin_Q(a)", "square(eigenvectors_sym(a + a'))", f"mdivide_left_tri_low({LOWER}, b)"]
)
def test_second_derivatives(expression):
    model, _, x = weighted(expression, 3)
    direction = np.random.default_rng(0).normal(size=len(x))
    expected = slope(lambda x: model.value_and_grad(x)[1], x, direction)
    assert autograd.hessian_vector_product(model.log_joint)(x, direction) == pytest.approx(expected, abs=1e-6)


def both_engines(expression, a, x=1.0):
    """The value and slope of a scalar expression in the matrix `a`, which is the data times a parameter."""
    model = bmod.compile(
        "data { int m, n; matrix[m, n] given; } parameters { real x; }"
        f"model {{ matrix[m, n] a = x * given; target += x + {expression} - x; }}",
        data={"m": a.shape[0], "n": a.shape[1], "given": a},
    )
    return [
        engine(np.array([x])) for engine in (model.value_and_grad, autograd.value_and_grad(model.log_joint))
    ]


def test_matrices_may_be_empty():
    parts = "inverse(a) + matrix_exp(a) + eigenvectors_sym(a) + cholesky_decompose(a) + qr_Q(a) + svd_U(a)"
    for value, gradient in both_engines(f"determinant(a) + sum({parts})", np.zeros((0, 0))):
        assert (value, gradient[0]) == (1, 0)


@pytest.mark.parametrize("size", [3, 20])
def test_equal_eigenvalues_have_a_gradient(size):
    for value, gradient in both_engines("sum(log(eigenvalues_sym(a)))", np.eye(size), x=2.0):
        assert (value, gradient[0]) == pytest.approx((size * np.log(2), size / 2))


@pytest.mark.parametrize("size", [16, 30])
def test_a_cluster_of_eigenvalues_leaves_the_gradient_exact(size):
    places = np.linspace(0, 1, size)
    exponents, y = -((places[:, None] - places) ** 2), np.cos(np.arange(size))
    covariance = np.exp(exponents) + np.eye(size)
    weights = np.linalg.solve(covariance, y)
    rotated = f"{y.tolist()} * eigenvectors_sym(exp(a))"
    for _, gradient in both_engines(f"sum(square({rotated})' ./ (1 + eigenvalues_sym(exp(a))))", exponents):
        assert gradient[0] == pytest.approx(-weights @ (np.exp(exponents) * exponents) @ weights, rel=1e-9)


def test_a_tiny_singular_value_is_kept():
    left, right = (thin_q(each) for each in np.random.default_rng(0).normal(size=(2, 3, 3)))
    for value, _ in both_engines("log(singular_values(a)[3])", left * [1, 0.1, 1e-11] @ right):
        assert value == pytest.approx(np.log(1e-11), abs=1e-3)


@pytest.mark.parametrize("size", [3, 20])
@pytest.mark.parametrize(
    "expression", ["cholesky_decompose(a - 2)", "inverse(a)", "eigenvalues_sym(a / 0)", "matrix_exp(a / 0)"]
)
def test_a_matrix_with_no_answer_rejects_the_point(expression, size):
    assert [value for value, _ in both_engines(f"sum({expression})", np.ones((size, size)))] == [-np.inf] * 2


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("head(v, 4)", "cannot take 4 from position 1, as the number of elements is 3"),
        ("tail(v, -1)", "cannot take -1"),
        ("segment(v, 0, 1)", "cannot take element 0"),
        ("col(a, 3)", "cannot take column 3"),
        ("block(a, 2, 1, 3, 1)", "the number of rows is 3"),
        ("append_row(a, v')", "one is 2, in 'a', and the other 3, in 'v''"),
        ("to_matrix(v, 2, 2)", "3 elements cannot fill 2 rows and 2 columns"),
        ("rep_matrix(v, -2)", "cannot be negative"),
        ("one_hot_vector(3, 4)", "between 1 and 3"),
        ("rank(v, 4)", "between 1 and 3"),
        ("sort_asc(v / 0 * 0)", "must be a number"),
        ("inverse(a)", "as many rows as columns"),
        ("a / [[1, 2, 3], [4, 5, 6]]", "as many rows as columns"),
        ("cholesky_decompose([[2, 1], [0, 2]])", r"element \[1,2\] is 1 and \[2,1\] is 0"),
        ("csr_to_dense_matrix(2, 2, v, {1, 3, 1}, {1, 3, 4})", "element 2 of v is 3"),
        ("csr_to_dense_matrix(2, 2, v, {1, 2, 1}, {1, 9, 4})", "u must rise"),
        ("gp_exp_quad_cov({v, v}, 1, {1, 2})", "a length scale for each dimension"),
        ("cov_matrix_constrain(v, 3)", "one is 3 and the other 6"),
        ("simplex_unconstrain(v)", "must sum to 1"),
    ],
)
def test_a_bad_argument_is_named(expression, words):
    declared = "vector[3] v = [1, 2, 3]'; matrix[3, 2] a = append_col(v, v);"
    with pytest.raises(bmod.BmodError, match=words):
        bmod.compile(f"transformed data {{ {declared} print({expression}); }}").native()


def test_small_matrices_need_no_scipy():
    source = (
        "parameters { cov_matrix[3] s; matrix[3, 100] z; } model {"
        "target += log_determinant(s) + sum(inverse(s) * z) + sum(eigenvectors_sym(s)) + sum(qr_Q(s)); }"
    )
    script = f"import sys, bmod; bmod.compile({source!r}).native(); sys.exit('scipy.linalg' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
