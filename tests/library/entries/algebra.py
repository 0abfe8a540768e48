"""Small matrices only: `test_matrices.py` has the sizes that go to BLAS and LAPACK."""

import numpy as np
from library_table import data, matrix, row, symmetric, value, vector
from scipy import linalg, sparse

RNG = np.random.default_rng(0)


def normal(*shape):
    return RNG.normal(size=shape)


A, TALL, WIDE = matrix(normal(3, 3)), matrix(normal(3, 2)), matrix(normal(2, 3))
U, V, R = vector(normal(3)), vector(normal(3)), row(normal(3))
SPD = symmetric(A.value @ A.value.T + np.eye(3))
SPARSE = sparse.csr_array([[0, 1.5, 0, -2], [0, 0, 0, 0], [3, 0, 0.5, 0]])
CSR = (3, 4, vector(SPARSE.data), SPARSE.indices + 1, SPARSE.indptr + 1)


def dense(m, n, w, v, u):
    return sparse.csr_array((w, v - 1, u - 1), (m, n)).toarray()


def qr(a, mode):
    q, r = np.linalg.qr(a, mode)
    signs = np.append(np.sign(np.diag(r)), np.ones(len(r) - min(r.shape)))
    return q * signs, r * signs[:, None]


def orientation(vectors):
    return np.sign(1 / (np.arange(len(vectors)) + np.pi) @ vectors)


def eigenvectors(a):
    vectors = np.linalg.eigh(a)[1]
    return vectors * orientation(vectors)


def svd(a):
    u, _, vt = np.linalg.svd(a, full_matrices=False)
    signs = orientation(min(vt.T, u, key=len))
    return u * signs, vt.T * signs


ENTRIES = [
    value("multiply", np.dot, TALL, vector(normal(2))),
    value("multiply", np.dot, WIDE, TALL),
    value("multiply", np.dot, R, TALL),
    value("multiply", np.outer, U, R),
    value("dot_product", np.dot, U, R),
    value("columns_dot_product", lambda a, b: (a * b).sum(0), TALL, matrix(normal(3, 2))),
    value("rows_dot_product", np.multiply, U, V),
    value("columns_dot_self", np.square, R),
    value("rows_dot_self", lambda a: (a * a).sum(1), TALL),
    value("diag_pre_multiply", lambda v, a: np.diag(v) @ a, U, TALL),
    value("diag_post_multiply", lambda a, v: a @ np.diag(v), WIDE, R),
    value("quad_form_diag", lambda a, v: np.diag(v) @ a @ np.diag(v), A, U),
    value("crossprod", lambda a: a.T @ a, TALL),
    value("tcrossprod", lambda a: a @ a.T, TALL),
    value("multiply_lower_tri_self_transpose", lambda a: np.tril(a) @ np.tril(a).T, WIDE),
    value("trace", np.trace, A),
    value("trace_dot", lambda a, b: np.trace(a @ b), TALL, WIDE),
    value("quad_form", lambda a, b: b.T @ a @ b, A, TALL),
    value("quad_form", lambda a, b: b @ a @ b, A, U),
    value("quad_form_sym", lambda a, b: b.T @ a @ b, SPD, TALL),
    value("trace_quad_form", lambda a, b: np.trace(b.T @ a @ b), A, TALL),
    value("trace_gen_quad_form", lambda d, a, b: np.trace(d @ b.T @ a @ b), matrix(normal(2, 2)), A, TALL),
    value("cholesky_decompose", np.linalg.cholesky, SPD),
    value("mdivide_left", np.linalg.solve, A, U),
    value("mdivide_right", lambda b, a: b @ np.linalg.inv(a), R, A),
    value("mdivide_left_spd", np.linalg.solve, SPD, TALL),
    value("mdivide_right_spd", lambda b, a: b @ np.linalg.inv(a), R, SPD),
    value("mdivide_left_tri_low", lambda a, b: np.linalg.solve(np.tril(a), b), A, U),
    value("mdivide_right_tri_low", lambda b, a: b @ np.linalg.inv(np.tril(a)), WIDE, A),
    value("inverse", np.linalg.inv, matrix([[0, 2], [3, 1]])),
    value("inverse_spd", np.linalg.inv, SPD),
    value("chol2inv", lambda a: np.linalg.inv(a @ a.T), data(matrix(np.tril(A.value)))),
    value("generalized_inverse", np.linalg.pinv, WIDE),
    value("generalized_inverse", np.linalg.pinv, data(matrix(np.outer(U.value, V.value)))),
    value("determinant", np.linalg.det, matrix([[0, 2], [3, 1]])),
    value("determinant", lambda a: 0, data(matrix([[0, 2], [0, 1]]))),
    value("log_determinant", lambda a: np.linalg.slogdet(a)[1], A),
    value("log_determinant_spd", lambda a: np.linalg.slogdet(a)[1], SPD),
    *(value("matrix_power", np.linalg.matrix_power, matrix(normal(2, 2)), n) for n in (0, 6)),
    value("matrix_exp", linalg.expm, matrix([[-49, 24], [-64, 31]])),
    value("matrix_exp_multiply", lambda a, b: linalg.expm(a) @ b, matrix(np.zeros((2, 2))), WIDE),
    value("scale_matrix_exp_multiply", lambda t, a, b: linalg.expm(t * a) @ b, 0.7, A, TALL),
    value("eigenvalues_sym", np.linalg.eigvalsh, SPD),
    value("eigenvectors_sym", eigenvectors, SPD),
    value("qr_thin_Q", lambda a: qr(a, "reduced")[0], TALL),
    value("qr_thin_R", lambda a: qr(a, "reduced")[1], WIDE),
    value("qr_Q", lambda a: qr(a, "complete")[0], TALL),
    value("qr_Q", lambda a: qr(a, "complete")[0], data(matrix(normal(5, 2)))),
    value("qr_R", lambda a: qr(a, "complete")[1], TALL),
    value("singular_values", linalg.svdvals, TALL),
    value("svd_U", lambda a: svd(a)[0], WIDE),
    value("svd_V", lambda a: svd(a)[1], TALL),
    value("csr_to_dense_matrix", dense, *CSR),
    value("csr_matrix_times_vector", lambda *given: dense(*given[:5]) @ given[5], *CSR, vector(normal(4))),
    value("csr_extract_w", lambda a: a[a != 0], WIDE),
    value("csr_extract_v", lambda a: SPARSE.indices + 1, data(matrix(SPARSE.toarray()))),
    value("csr_extract_u", lambda a: SPARSE.indptr + 1, data(matrix(SPARSE.toarray()))),
]
