"""Univariate distributions where the textbook formula fails: far tails, edges and huge shapes."""

import math

import mpmath as mp
import numpy as np
from library_table import data, draws, value, vector
from scipy import stats

INF = math.inf


def exact(name, reference, *arguments, **options):
    def rounded(*values):
        with mp.workdps(60):
            return float(reference(*map(mp.mpf, values)))

    return value(name, rounded, *arguments, **options)


def log_beta_mass(a, b, x):
    return mp.log(mp.betainc(a, b, 0, x, regularized=True))


def log_gamma_mass(a, low, high):
    return mp.log(mp.gammainc(a, low, high, regularized=True))


def student_t(y, nu, mu, s):
    return -(nu + 1) / 2 * mp.log1p(((y - mu) / s) ** 2 / nu) - mp.log(s * mp.sqrt(nu) * mp.beta(nu / 2, 0.5))


def student_t_tail(y, nu, mu, s):
    return log_beta_mass(nu / 2, 0.5, nu / (nu + ((y - mu) / s) ** 2)) - mp.log(2)


def neg_binomial_2(n, mu, phi):
    return mp.log(mp.binomial(n + phi - 1, n)) - n * mp.log1p(phi / mu) - phi * mp.log1p(mu / phi)


def beta_binomial(n, trials, a, b):
    return mp.log(mp.binomial(trials, n) * mp.beta(n + a, trials - n + b) / mp.beta(a, b))


def beta_neg_binomial(n, r, a, b):
    return mp.log(mp.binomial(n + r - 1, n) * mp.beta(b + n, a + r) / mp.beta(a, b))


def mass(density, low, high, *parameters):
    return mp.fsum(mp.exp(density(k, *parameters)) for k in range(int(low), int(high) + 1))


def beta_neg_binomial_tail(n, *parameters):
    return mp.log(1 - mass(beta_neg_binomial, 0, n, *parameters))


def delayed(y, mu, s, rate):
    return mp.exp(rate * (mu - y) + (rate * s) ** 2 / 2) * mp.ncdf((y - mu) / s - rate * s)


def skewed_once(y, mu, s, _):
    """With a skew of 1, the normal is the larger of two."""
    return 2 * mp.log(mp.ncdf(y, mu, s))


def von_mises(y, mu, kappa):
    return kappa * mp.cos(y - mu) - mp.log(2 * mp.pi * mp.besseli(0, kappa))


def von_mises_tail(y, mu, kappa):
    with mp.workdps(20):
        area = mp.quad(lambda t: mp.exp(kappa * (mp.cos(t - mu) - mp.cos(y - mu))), [y, y + 0.01, y + 0.1])
    return von_mises(y, mu, kappa) + mp.log(area)


FAR_TAILS = [
    exact("normal_lcdf", lambda *a: mp.log(mp.ncdf(*a)), -300.0, 0.5, 1.7),
    exact("normal_lcdf", lambda *a: mp.log(mp.ncdf(*a)), 15.0, 0.5, 1.7),
    exact("student_t_lccdf", student_t_tail, 1e30, 30.0, 0.5, 1.7),
    exact("cauchy_lccdf", lambda y, m, s: mp.log(mp.acot((y - m) / s) / mp.pi), 1e20, 0.5, 1.7),
    exact("gamma_lccdf", lambda y, a, b: log_gamma_mass(a, b * y, INF), 2000.0, 3.0, 1.7),
    exact("gamma_lccdf", lambda y, a, b: log_gamma_mass(a, b * y, INF), 0.2, 1e-6, 1.7, tolerance=1e-9),
    exact("gamma_lcdf", lambda y, a, b: log_gamma_mass(a, 0, b * y), 1e-20, 40.0, 1.7),
    exact("beta_lccdf", lambda y, a, b: log_beta_mass(b, a, 1 - y), 0.9, 2.5, 700.0),
    exact("poisson_lccdf", lambda n, rate: log_gamma_mass(n + 1, 0, rate), 400, 1.7),
    exact("weibull_lcdf", lambda y, a, s: mp.log(-mp.expm1(-((y / s) ** a))), 1e-30, 20.0, 1.7),
    exact("gumbel_lccdf", lambda y, m, s: mp.log(-mp.expm1(-mp.exp((m - y) / s))), 2000.0, 0.5, 1.7),
    exact("half_normal_lcdf", lambda y, s: mp.log(mp.erf(y / s / mp.sqrt(2))), 1e-20, 1.7),
    exact("skew_normal_lcdf", skewed_once, -70.0, 0.5, 1.7, data(1.0)),
    exact("exp_mod_normal_lcdf", lambda *a: mp.log(mp.ncdf(*a[:3]) - delayed(*a)), -90.0, 0.5, 1.7, 0.8),
    exact("von_mises_lccdf", von_mises_tail, 1.0, 6.0, 900.0),
    exact("bernoulli_lpmf", lambda _, p: mp.log1p(-p), 0, 1e-20),
    exact("beta_binomial_lccdf", lambda n, *a: mp.log(mass(beta_binomial, n + 1, 90, *a)), 80, 90, 1.5, 60.0),
    exact("beta_neg_binomial_lccdf", beta_neg_binomial_tail, 60, 2.5, 25.0, 3.1),
    exact("beta_neg_binomial_lccdf", beta_neg_binomial_tail, 9, 2.5, 300.0, 3.1),
]

HUGE_SHAPES = [
    exact("student_t_lpdf", student_t, 2.0, 1e15, 0.5, 1.7),
    exact("student_t_lccdf", lambda y, _, m, s: mp.log(mp.ncdf(-y, -m, s)), 9.0, 1e17, 0.5, 1.7),
    exact("neg_binomial_2_lpmf", neg_binomial_2, 140, 11.0, 2e14),
    exact("neg_binomial_2_log_lpmf", lambda n, e, phi: neg_binomial_2(n, mp.exp(e), phi), 3, 800.0, 1.4),
    exact("neg_binomial_2_lcdf", lambda n, *a: mp.log(mass(neg_binomial_2, 0, n, *a)), 9, 11.0, 2e14),
    exact("beta_binomial_lpmf", beta_binomial, 7, 20, 1e14, 3e14),
    exact(
        "binomial_lpmf",
        lambda n, t, p: mp.log(mp.binomial(t, n) * p**n * (1 - p) ** (t - n)),
        3,
        2 * 10**9,
        1e-9,
    ),
    exact("exp_mod_normal_lpdf", lambda *a: mp.log(a[3] * delayed(*a)), 2.0, 0.5, 1.7, 1e9),
    exact("von_mises_lpdf", von_mises, data(0.50001), data(0.5), 1e9),
]

EDGES = [
    value("poisson_lpmf", lambda _, rate: -rate, 0, 0.0),
    value("poisson_lcdf", lambda _, rate: -rate, 0, 0.0),
    value("poisson_log_lpmf", lambda *_: 0, 0, data(-INF)),
    value("neg_binomial_2_lpmf", lambda _, mu, phi: -phi * np.log1p(mu / phi), 0, 0.0, 1.4),
    value("binomial_lpmf", lambda _, trials, p: trials * np.log1p(-p), 0, 5, 0.0),
    value("binomial_lpmf", lambda n, _, p: n * np.log(p), 5, 5, 1.0),
    value("binomial_lcdf", lambda *a: stats.binom.logcdf(*a).sum(), [2, 5, 9], 5, 0.3),
    value("gamma_lpdf", lambda y, _, b: np.log(b) - b * y, 0.0, data(1.0), 1.7),
    value("weibull_lpdf", lambda y, _, s: -np.log(s), data(0.0), data(1.0), 1.7),
    value("beta_lpdf", lambda y, a, _: np.log(a), data(1.0), 2.5, data(1.0)),
    value("gamma_lccdf", lambda y, a, b: stats.gamma.logsf(b * y, a).sum(), data([-INF, 0.0, 2.0]), 2.5, 1.7),
    value("student_t_lcdf", lambda *a: stats.t.logcdf(*a).sum(), data([INF, 2.0]), 2.5, 0.5, 1.7),
    value("uniform_lcdf", lambda y, a, b: np.log((y[0] - a) / (b - a)), vector([0.5, 9.0]), -1.0, 2.0),
    value("von_mises_cdf", lambda *_: 1, data(math.pi), 0.5, 1.7),
    draws("poisson_rng", stats.poisson(5e9).cdf, 5e9),
    draws("neg_binomial_2_rng", stats.poisson(3.7).cdf, 3.7, 1e300),
]

ENTRIES = [*FAR_TAILS, *HUGE_SHAPES, *EDGES]
