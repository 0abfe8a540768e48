"""Functions that take or return complex numbers or tuples. `test_complexes.py` has the hard cases."""

import cmath
from dataclasses import replace

import numpy as np
from library_table import complexes, data, matrix, row, symmetric, value, vector
from scipy import linalg, sparse

RNG = np.random.default_rng(0)


def normal(*shape):
    return RNG.normal(size=shape) + 1j * RNG.normal(size=shape)


Z, W = complexes(-0.7 + 1.3j), complexes(1.6 - 0.4j)
U, R = complexes(normal(2), vector), complexes(normal(2), row)
A, WIDE = complexes(normal(3, 3), matrix), complexes(normal(2, 3), matrix)
SMALL, REAL = complexes(normal(2, 2), matrix), matrix(normal(3, 2).real)
HERMITIAN = replace(
    SMALL,
    text="to_complex({0}[1] + {0}[1]', {0}[2] - {0}[2]')",
    project=lambda v: v[0] + v[0].T + 1j * (v[1] - v[1].T),
)


def phases(vectors):
    return np.sign(1 / (np.arange(len(vectors)) + np.pi) @ vectors).conj()


def eig(a):
    values, vectors = np.linalg.eig(a)
    order = np.lexsort([values.imag, values.real.round(9)])
    return (vectors * phases(vectors))[:, order], values[order]


def schur(a):
    u = np.linalg.qr(eig(a)[0])[0]
    u = u * phases(u)
    return u, np.triu(u.conj().T @ a @ u)


def svd(a):
    u, values, v = linalg.svd(a, full_matrices=False)
    turn = phases(min(v := v.conj().T, u, key=len))
    return u * turn, values, v * turn


def qr(a, mode):
    q, r = np.linalg.qr(a, mode)
    signs = np.append(np.sign(np.diag(r)), np.ones(len(r) - min(r.shape)))
    return q * signs, r * signs[:, None]


def csr(a):
    found = sparse.csr_array(a)
    return found.data, found.indices + 1, found.indptr + 1


def member(function, k):
    return lambda a: function(a)[k]


SCALAR = "exp log log10 sqrt sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"

ENTRIES = [
    *(value(name, getattr(cmath, name), Z) for name in SCALAR.split()),
    value("to_complex", lambda a, b: a + 1j * b, 0.5, vector([1, 2])),
    value("get_real", np.real, U),
    value("get_imag", np.imag, Z),
    value("abs", np.abs, U),
    value("arg", cmath.phase, Z),
    value("norm", lambda z: abs(z) ** 2, Z),
    value("conj", np.conj, R),
    value("proj", lambda z: z, Z),
    value("polar", cmath.rect, 1.5, 2.5),
    value("pow", np.power, U, W),
    value("pow", lambda z: z**3, Z, "3"),
    value("divide", np.divide, U, W),
    value("subtract", np.subtract, W, R),
    value("multiply", np.dot, SMALL, U),
    value("multiply", np.dot, R, U),
    value("multiply", np.dot, REAL, U),
    value("dot_product", np.vdot, U, R),
    value("dot_self", lambda u: np.vdot(u, u), U),
    value("prod", np.prod, SMALL),
    value("append_row", np.append, Z, U),
    value("to_array_1d", lambda a: a.T.ravel(), SMALL),
    value("mdivide_right", lambda b, a: b @ np.linalg.inv(a), R, SMALL),
    value("fft", np.fft.fft, complexes(normal(3), vector)),
    value("inv_fft", np.fft.ifft, complexes(normal(4), vector)),
    value("fft2", np.fft.fft2, WIDE),
    value("inv_fft2", np.fft.ifft2, SMALL),
    value("eigendecompose", eig, matrix([[0.5, -2, 0.3], [1.5, 0.2, 1], [-0.4, 0.7, 3]])),
    value("eigendecompose_sym", eig, HERMITIAN),
    value("complex_schur_decompose", schur, A),
    value("svd", svd, WIDE),
    # Each of these is a member of one of those, so its derivatives are tested above.
    value("eigenvectors", member(eig, 0), data(SMALL)),
    value("eigenvalues", member(eig, 1), data(SMALL)),
    value("complex_schur_decompose_u", member(schur, 0), data(SMALL)),
    value("complex_schur_decompose_t", member(schur, 1), data(SMALL)),
    value("eigendecompose_sym", lambda a: tuple(map(np.real, eig(a))), symmetric([[2, 0.5], [0.5, 1]])),
    value("svd", svd, REAL),
    value("qr_thin", lambda a: qr(a, "reduced"), REAL),
    value("qr", lambda a: qr(a, "complete"), REAL),
    value("csr_extract", csr, data(matrix([[0, 1.5, 0], [0, 0, 0], [3, 0, -2]]))),
]
