import numpy as np
from library_table import matrix, symmetric, value, vector

RNG = np.random.default_rng(0)


def positive_definite(n):
    a = RNG.normal(size=(n, n))
    return a @ a.T + n * np.eye(n)


# Sizes on both sides of the switch from our own loops to BLAS.
ENTRIES = [
    *(value("cholesky_decompose", np.linalg.cholesky, symmetric(positive_definite(n))) for n in (3, 7, 17)),
    *(
        value("multiply", np.dot, matrix(RNG.normal(size=(3, n))), vector(RNG.normal(size=n)))
        for n in (2, 19)
    ),
    *(
        value("multiply", np.dot, matrix(RNG.normal(size=(3, n))), matrix(RNG.normal(size=(n, 2))))
        for n in (5, 19)
    ),
]
