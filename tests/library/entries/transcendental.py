"""The special functions."""

import math

import mpmath as mp
import numpy as np
from library_table import data, row, value, vector
from scipy import special

REALS, SHARES = vector([-40.0, -2.3, 0.0, 0.7, 35.0]), vector([0.001, 0.3, 0.5, 0.9])


def exact(name, reference, *arguments, **options):
    """`reference` is of scalars, and runs in high precision."""

    def rounded(*values):
        with mp.workdps(50):
            return float(mp.re(reference(*(mp.mpf(float(v)) for v in values))))

    return value(name, np.vectorize(rounded), *arguments, **options)


def expit(x):
    return 1 / (1 + mp.exp(-x))


def mixture(weights, densities):
    return np.log(np.exp(densities) @ weights).sum()


LOGARITHMS = [
    exact("log1m", lambda x: mp.log1p(-x), SHARES),
    value("logit", special.logit, SHARES),
    exact("inv_logit", expit, REALS),
    exact("inv_cloglog", lambda x: -mp.expm1(-mp.exp(x)), vector([-40.0, 0.3, 9.0])),
    value("log_inv_logit", special.log_expit, REALS),
    value("log1m_inv_logit", lambda x: special.log_expit(-x), REALS),
    value("log1p_exp", lambda x: np.logaddexp(0, x), REALS),
    value("softplus", lambda x: np.logaddexp(0, x), 800.0),
    exact("log1m_exp", lambda x: mp.log(-mp.expm1(x)), vector([-1e-15, -0.5, -40.0])),
    value("log_sum_exp", np.logaddexp, REALS, 0.7),
    value("log_sum_exp", np.logaddexp, data(-math.inf), 0.7),
    exact("log_diff_exp", lambda a, b: mp.log(mp.exp(a) - mp.exp(b)), -900.0, data([-math.inf, -900.5])),
    exact("log_inv_logit_diff", lambda a, b: mp.log(expit(a) - expit(b)), 50.0, vector([-3.0, 48.0])),
    value("lmultiply", special.xlogy, REALS, 0.3),
    value("lmultiply", special.xlogy, 0, 0.0),
    value("binary_log_loss", lambda y, p: -np.log(np.where(y, p, 1 - p)), [0, 1, 1, 0], SHARES),
    *(
        value("log_mix", lambda w, a, b: mixture([w, 1 - w], [a, b]), weight, *densities)
        for weight, densities in [(0.3, (-1.0, -2.0)), (0.0, (-1.0, -2.0)), (1.0, (-2.0, -1.0))]
    ),
    value("log_mix", lambda w, _, b: np.log1p(-w) + b, 0.3, data(-math.inf), -900.0),
    value("log_mix", mixture, [0.0, 0.3, 0.7], row([[-0.5, -1.0, -2.0], [-4.0, 1.0, 0.2]])),
]

GAUSSIAN = [
    value("Phi", special.ndtr, REALS),
    value("Phi", special.ndtr, -30.0),
    value("Phi_approx", lambda x: special.expit(0.07056 * x**3 + 1.5976 * x), REALS),
    value("inv_Phi", special.ndtri, SHARES),
    value("inv_Phi", special.ndtri, data([0.0, 1e-300, 1.0])),
    value("std_normal_qf", special.ndtri, 1e-200),
    value("std_normal_log_qf", special.ndtri_exp, vector([-500.0, -0.5, -1e-20])),
    value("inv_erfc", special.erfcinv, vector([1e-30, 0.6, 1.7])),
    value(
        "owens_t", special.owens_t, vector([0.0, -0.3, 1.2, 0.01, 2.0]), vector([0.5, 4.0, -0.2, 900.0, 0.0])
    ),
    value("owens_t", special.owens_t, 20.0, 0.1),
]

GAMMAS = [
    exact("lbeta", lambda a, b: mp.log(mp.beta(a, b)), vector([1e-8, 2.5, 40.0, 1e15]), 2.5),
    exact("beta", mp.beta, 0.4, 7.0),
    exact("lchoose", lambda n, k: mp.log(mp.binomial(n, k)), vector([2.5, 3.0, 6.0, 1e15]), 3.0),
    value("choose", lambda n, k: special.comb(n, k).round(), [0, 5, 3, 33], [0, 2, 4, 16], tolerance=0),
    value("lmgamma", lambda n, x: special.multigammaln(x, n), 3, 2.7),
    exact("log_rising_factorial", lambda x, n: mp.log(mp.rf(x, n)), vector([0.01, 3.0, 1e15]), 2.5),
    exact("log_falling_factorial", lambda x, n: mp.log(mp.ff(x, n)), vector([2.0, 1e15]), 2.5),
    exact("rising_factorial", mp.rf, vector([-2.0, 0.3, 4.5]), [4, 0, 3]),
    exact("falling_factorial", mp.ff, vector([2.0, -0.3]), 4),
    exact("falling_factorial", mp.ff, 9, 4, tolerance=0),
    exact("falling_factorial", mp.ff, 6.2, 2.5),
    value("gamma_p", special.gammainc, vector([0.01, 1.0, 3.0, 900.0]), vector([0.2, 4.0, 1.5, 910.0])),
    value("gamma_q", special.gammaincc, vector([0.01, 1.0, 3.0, 900.0]), vector([0.2, 4.0, 1.5, 910.0])),
    value("inc_beta", special.betainc, vector([0.05, 1.0, 3.0, 40.0]), 2.0, SHARES),
    value("inv_inc_beta", special.betaincinv, vector([0.5, 1.0, 3.0, 40.0]), 2.0, SHARES),
]

ORDERS, POINTS = [0, 1, -3, 2, 12], vector([0.4, 7.0, 2.2, 30.0, 5.0])

OTHERS = [
    exact("lambert_w0", mp.lambertw, vector([-0.36, -0.1, 0.0, 2.0, 1e200])),
    exact("lambert_wm1", lambda x: mp.lambertw(x, -1), vector([-0.36, -0.1, -1e-200])),
    value("bessel_first_kind", special.jv, ORDERS, POINTS),
    value("bessel_first_kind", special.jv, [0, 1, 2, 3], vector([0.0, 0.0, 0.0, -9.0])),
    value("bessel_second_kind", special.yv, ORDERS[:4], vector([0.4, 7.0, 2.2, 30.0])),
    value("modified_bessel_first_kind", special.iv, [0, 1, -3, 2], vector([0.4, 0.0, -2.2, 3.0])),
    value("modified_bessel_second_kind", special.kv, ORDERS[:3], vector([0.01, 0.7, 2.2])),
    value("modified_bessel_second_kind", special.kv, 40, 300.0),
    exact(
        "log_modified_bessel_first_kind",
        lambda v, z: mp.log(mp.besseli(v, z)),
        vector([0.0, 2.5, 0.5, 120.0]),
        vector([0.3, 60.0, 101.0, 40.0]),
    ),
    value("hypergeometric_1F0", lambda a, z: (1 - z) ** -a, 1.3, 0.4),
    exact("hypergeometric_2F1", mp.hyp2f1, -2.0, 0.7, 2.1, 0.6),
    exact("hypergeometric_2F1", mp.hyp2f1, 1.3, 0.7, 2.1, -4.0),
    exact("hypergeometric_2F1", mp.hyp2f1, 1.3, 0.7, 2.6, data(1.0)),
    *(
        value(
            f"hypergeometric_{name}", lambda a, b, z: float(mp.hyper(list(a), list(b), z)), a, [2.1, 0.8], z
        )
        for name, a, z in [("3F2", vector([1.3, 0.7, 0.4]), 0.6), ("pFq", row([1.3]), -3.0)]
    ),
]

ENTRIES = [*LOGARITHMS, *GAUSSIAN, *GAMMAS, *OTHERS]
