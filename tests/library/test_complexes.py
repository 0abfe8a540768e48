"""Complex functions where the table's ordinary arguments would not show a fault."""

import cmath
import itertools

import autograd
import numpy as np
import pytest
from compiling import compiled, engines

from bmod.elements import wholes
from bmod.grammar.errors import DataError

RNG = np.random.default_rng(0)


def normal(*shape):
    return RNG.normal(size=shape) + 1j * RNG.normal(size=shape)


def results(model, x):
    """The generated quantities for each row of x, with the parts of complex ones joined."""
    found = model.generate(np.reshape(x, (len(x), -1)), RNG)
    assert found.first_failure is None
    return wholes(found.values, leading=1)


def unconstrained(z):
    """Of a complex matrix, or of each of several."""
    return np.ascontiguousarray(np.swapaxes(z, -1, -2), complex).view(float)


NAMES = ["log", "sqrt", "asin", "acos", "atan", "asinh", "acosh", "atanh", "tan", "tanh"]


def test_branch_cuts_and_extreme_sizes():
    model = compiled(
        f"parameters {{ complex z; }} generated quantities {{ array[{len(NAMES)}] complex w = "
        f"{{ {', '.join(f'{name}(z)' for name in NAMES)} }}; complex one = z / z; }}"
    )
    parts = [sign * size for sign in (1, -1) for size in (0.0, 1e-140, 1e-9, 0.5, 2.0, 1e3, 1e140)]
    points = [each for each in itertools.product(parts, parts) if any(each)]
    found = results(model, points)
    for k, name in enumerate(NAMES):
        expected = [getattr(cmath, name)(complex(*point)) for point in points]
        np.testing.assert_allclose(found["w"][:, k], expected, rtol=1e-13, err_msg=name)
    np.testing.assert_allclose(found["one"], 1, rtol=1e-15)


def test_slopes_on_the_axes_and_at_zero():
    model = compiled(
        """parameters { complex a; complex b; complex c; }
        model {
          target += get_imag(sqrt(a) + 1 / a + sqrt(b) + c ^ 2 + c ^ (1 + get_imag(a)) + asin(c)) + abs(c);
        }"""
    )
    slopes = np.array([0.5 / np.sqrt(4) - 1 / 16, 0.5 / np.sqrt(2j), 2])
    for engine in engines(model):
        gradient = engine(np.array([4.0, 0, 0, 2, 0, 0]))[1]
        np.testing.assert_allclose(gradient, np.c_[slopes.imag, slopes.real].ravel(), atol=1e-15)


@pytest.mark.parametrize("n", [0, 1, 64, 1009])
def test_fourier_transforms_of_any_length(n):
    z, weights = normal(n), normal(n)
    model = compiled(
        """data { int N; complex_row_vector[N] w; } parameters { complex_vector[N] z; }
        model { target += get_real(w * fft(z)); }""",
        N=n,
        **{"w.real": weights.real, "w.imag": weights.imag},
    )
    spectrum, slopes = (np.fft.fft(each) if n else each for each in (z, weights))
    value, gradient = model.native().value_and_grad(z.view(float))
    assert value == pytest.approx((weights @ spectrum).real, abs=1e-9)
    np.testing.assert_allclose(gradient, slopes.conj().view(float), atol=1e-11)


def awkward(rows, columns):
    """Matrices on which an iteration may stall, or a vector is not unique."""
    eye = np.eye(rows, columns)
    graded = normal(rows, columns) * np.logspace(0, -12, columns)
    cycle, ones = np.roll(eye, 1, axis=0), np.ones((rows, columns))
    scaled = [1e-200 * normal(rows, columns), 1e200 * normal(rows, columns)]
    return np.array(
        [0 * eye, eye, np.eye(rows, columns, 1), cycle, 1j * ones, np.tril(ones), graded, *scaled]
    )


def conjugated(a):
    return a.conj().swapaxes(-1, -2)


def assert_close(found, expected, like):
    scale = np.abs(like).max(axis=(1, 2), keepdims=True, initial=1e-300)
    np.testing.assert_allclose(found / scale, expected / scale, atol=1e-12)


def test_eigenvalues_of_awkward_matrices():
    model = compiled(
        """data { int N; } parameters { complex_matrix[N, N] a; }
        generated quantities {
          tuple(complex_matrix[N, N], complex_matrix[N, N]) schur = complex_schur_decompose(a);
          tuple(complex_matrix[N, N], complex_vector[N]) any = eigendecompose(a);
          tuple(complex_matrix[N, N], complex_vector[N]) sym = eigendecompose_sym(a + conj(a'));
        }""",
        N=14,
    )
    found, eye = results(model, unconstrained(a := awkward(14, 14))), np.eye(14) + np.zeros_like(a)
    u, t = found["schur"]["1"], found["schur"]["2"]
    assert_close(u @ t @ conjugated(u), a, a)
    assert_close(conjugated(u) @ u, eye, eye)
    for name, matrix in (("any", a), ("sym", a + conjugated(a))):
        vectors, values = found[name]["1"], found[name]["2"][:, None]
        assert_close(matrix @ vectors, vectors * values, matrix)
        np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1)
    assert_close(conjugated(vectors) @ vectors, eye, eye)
    assert_close(values, np.linalg.eigvalsh(matrix)[:, None], matrix)
    assert np.linalg.matrix_rank(found["any"]["1"][[1, 4]]).tolist() == [14, 14]


def test_singular_values_of_awkward_matrices():
    model = compiled(
        """parameters { complex_matrix[7, 5] a; }
        generated quantities { tuple(complex_matrix[7, 5], vector[5], complex_matrix[5, 5]) r = svd(a); }"""
    )
    found = results(model, unconstrained(a := awkward(7, 5)))["r"]
    u, values, v, eye = found["1"], found["2"][:, None], found["3"], np.eye(5) + np.zeros((len(a), 1, 1))
    assert_close(u * values @ conjugated(v), a, a)
    assert_close(values, np.linalg.svd(a, compute_uv=False)[:, None], a)
    for side in (u, v):
        assert_close(conjugated(side) @ side, eye, eye)


def test_eigenvalues_have_two_derivatives_even_where_there_is_nothing_to_iterate():
    model = compiled(
        "parameters { real x; } model { target += get_real(eigenvalues([[1, x], [x * x + 3 * x, 3]])[2]); }"
    )

    def larger(x):
        return 2 + (1 + x[0] ** 3 + 3 * x[0] ** 2) ** 0.5

    for x in (np.zeros(1), np.full(1, 0.5)):
        np.testing.assert_allclose(autograd.hessian(model.log_joint)(x), autograd.hessian(larger)(x))


def test_a_matrix_that_is_not_hermitian_is_rejected():
    with pytest.raises(DataError, match=r"Hermitian, but \[1,2\]"):
        compiled("transformed data { print(eigenvalues_sym([[1, 2i], [2i, 1]])); }")
