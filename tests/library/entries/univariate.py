"""Each function of each univariate family at ordinary points, on both sides of the mode."""

import numpy as np
from library_table import draws, value, vector
from scipy import stats

ALL = ("cdf", "lcdf", "lccdf", "rng")


def family(name, law, outcomes, *parameters, has=ALL):
    """`law` makes SciPy's distribution from our parameters."""
    is_discrete = isinstance(outcomes[0], int)
    outcomes = outcomes if is_discrete else vector(outcomes)
    references = {
        "lpmf" if is_discrete else "lpdf": lambda y, d: (d.logpmf if is_discrete else d.logpdf)(y).sum(),
        "cdf": lambda y, d: d.cdf(y).prod(),
        "lcdf": lambda y, d: np.log(d.cdf(y)).sum(),
        "lccdf": lambda y, d: np.log(d.sf(y)).sum(),
    }
    for suffix, reference in references.items():
        if suffix in ("lpmf", "lpdf", *has):
            yield value(f"{name}_{suffix}", lambda y, *a, f=reference: f(y, law(*a)), outcomes, *parameters)
    if "rng" in has:
        yield draws(f"{name}_rng", law(*parameters).cdf, *parameters)


class Folded:
    def __init__(self, whole):
        self.logpdf = lambda y: whole.logpdf(y) + np.log(2)
        self.cdf, self.sf = lambda y: 2 * whole.cdf(y) - 1, lambda y: 2 * whole.sf(y)


class VonMises:
    """SciPy counts its mass from the point opposite the mode."""

    def __init__(self, mu, kappa):
        whole = stats.vonmises(kappa, mu)
        self.logpdf, self.cdf = whole.logpdf, lambda y: whole.cdf(y) - whole.cdf(-np.pi)
        self.sf = lambda y: 1 - self.cdf(y)


def expit(x):
    return 1 / (1 + np.exp(-x))


def skew_laplace(mu, sigma, tau):
    return stats.laplace_asymmetric(np.sqrt(tau / (1 - tau)), mu, sigma / np.sqrt(4 * tau * (1 - tau)))


def neg_binomial_2(mu, phi):
    return stats.nbinom(phi, phi / (mu + phi))


class BetaNegBinomial:
    """SciPy's own takes only a whole r."""

    def __init__(self, *parameters):
        self.logpmf = lambda n: stats.betanbinom._logpmf(n, *parameters)
        below = np.cumsum([0, *np.exp(self.logpmf(np.arange(2000)))])
        self.cdf = lambda n: below[np.asarray(n, int) + 1]
        self.sf = lambda n: 1 - self.cdf(n)


REALS, POSITIVES, SHARES, COUNTS = (
    [-2.0, 0.3, 1.1, 5.0],
    [0.05, 0.9, 2.2, 6.0],
    [0.02, 0.4, 0.9],
    [0, 2, 5, 11],
)

FAMILIES = [
    family("normal", stats.norm, REALS, 0.5, 1.7),
    family("std_normal", stats.norm, REALS),
    family("student_t", stats.t, [*REALS, 0.5], 3.4, 0.5, 1.7),
    family("cauchy", stats.cauchy, [*REALS, 0.5], 0.5, 1.7),
    family("logistic", stats.logistic, [*REALS, 0.5], 0.5, 1.7),
    family("gumbel", stats.gumbel_r, REALS, 0.5, 1.7),
    family("double_exponential", stats.laplace, REALS, 0.5, 1.7),
    family("skew_double_exponential", skew_laplace, REALS, 0.5, 1.7, 0.3),
    family("exp_mod_normal", lambda m, s, r: stats.exponnorm(1 / (s * r), m, s), REALS, 0.5, 1.7, 0.8),
    family("skew_normal", lambda m, s, a: stats.skewnorm(a, m, s), [*REALS, 0.5], 0.5, 1.7, 1.3),
    family("half_normal", lambda s: stats.halfnorm(0, s), POSITIVES, 1.7),
    family("half_cauchy", lambda s: stats.halfcauchy(0, s), POSITIVES, 1.7),
    family("half_student_t", lambda nu, s: Folded(stats.t(nu, 0, s)), POSITIVES, 4.0, 1.7),
    family("lognormal", lambda m, s: stats.lognorm(s, 0, np.exp(m)), POSITIVES, 0.5, 1.7),
    family("loglogistic", lambda a, b: stats.fisk(b, 0, a), POSITIVES, 1.5, 2.7),
    family("frechet", lambda a, s: stats.invweibull(a, 0, s), POSITIVES, 0.8, 1.7),
    family("exponential", lambda b: stats.expon(0, 1 / b), POSITIVES, 1.7),
    family("gamma", lambda a, b: stats.gamma(a, 0, 1 / b), POSITIVES, 2.0, 1.7),
    family("chi_square", stats.chi2, POSITIVES, 3.3),
    family("inv_gamma", lambda a, b: stats.invgamma(a, 0, b), POSITIVES, 2.4, 1.7),
    family("inv_chi_square", lambda nu: stats.invgamma(nu / 2, 0, 0.5), POSITIVES, 3.3),
    family(
        "scaled_inv_chi_square", lambda n, s: stats.invgamma(n / 2, 0, n * s * s / 2), POSITIVES, 3.3, 0.7
    ),
    family("weibull", lambda a, s: stats.weibull_min(a, 0, s), POSITIVES, 1.4, 1.7),
    family("rayleigh", lambda s: stats.rayleigh(0, s), POSITIVES, 1.7),
    family("pareto", lambda m, a: stats.pareto(a, 0, m), POSITIVES, 0.04, 1.7),
    family("pareto_type_2", lambda m, s, a: stats.lomax(a, m, s), REALS, -2.5, 1.7, 2.2),
    family("uniform", lambda a, b: stats.uniform(a, b - a), REALS, -2.5, 6.0),
    family("beta", stats.beta, SHARES, 2.0, 3.0),
    family("beta_proportion", lambda m, k: stats.beta(m * k, (1 - m) * k), SHARES, 0.3, 2.2),
    family("von_mises", VonMises, [-2.7, -2.0, 0.5, 2.9], 0.5, 1.7, has=ALL[:3]),
    [draws("von_mises_rng", stats.vonmises(1.7, 0.5).cdf, 0.5, 1.7)],
    family("bernoulli", stats.bernoulli, [0, 0], 0.3),
    family("bernoulli_logit", lambda a: stats.bernoulli(expit(a)), [0, 1, 1], 0.3, has=["rng"]),
    family("binomial", stats.binom, COUNTS, 12, 0.3),
    family("binomial_logit", lambda n, a: stats.binom(n, expit(a)), COUNTS, 11, -0.4, has=[]),
    family("beta_binomial", stats.betabinom, COUNTS, 13, 1.4, 2.7),
    family("hypergeometric", lambda n, a, b: stats.hypergeom(a + b, a, n), COUNTS, 12, 14, 20, has=["rng"]),
    family("discrete_range", lambda low, high: stats.randint(low, high + 1), COUNTS, -3, 12),
    family("poisson", stats.poisson, COUNTS, 3.7),
    family("poisson_log", lambda a: stats.poisson(np.exp(a)), COUNTS, 1.2, has=["rng"]),
    family("neg_binomial", lambda a, b: stats.nbinom(a, b / (1 + b)), COUNTS, 2.0, 0.6),
    family("neg_binomial_2", neg_binomial_2, COUNTS, 3.7, 1.4),
    family(
        "neg_binomial_2_log", lambda e, phi: neg_binomial_2(np.exp(e), phi), COUNTS, 1.2, 1.4, has=["rng"]
    ),
    family("beta_neg_binomial", BetaNegBinomial, COUNTS, 2.5, 5.2, 3.1),
    family("yule_simon", stats.yulesimon, [1, 2, 11], 2.3),
]

ENTRIES = [entry for entries in FAMILIES for entry in entries]
