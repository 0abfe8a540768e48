import itertools
from dataclasses import replace

import mpmath
import numpy as np
from library_table import data, draws, matrix, row, simplex, symmetric, value, vector
from scipy import linalg, special, stats

RNG = np.random.default_rng(4)


def normals(*shape):
    return RNG.normal(size=shape)


def covariance(n):
    a = normals(n, n)
    return a @ a.T / n + np.eye(n)


def lower(x):
    """A matrix whose upper triangle stays zero when its elements are varied."""
    mask = np.tril(np.ones(np.shape(x))).tolist()
    return replace(matrix(x), text=f"{{0}} .* {mask}", project=np.tril)


def factor(x):
    return lower(np.linalg.cholesky(x))


def from_factor(density):
    return lambda *arguments: density(*arguments[:-1], arguments[-1] @ arguments[-1].T)


def normal(y, mu, sigma):
    return np.sum(stats.multivariate_normal.logpdf(y - mu, cov=sigma))


def student_t(y, nu, mu, sigma):
    return np.sum(stats.multivariate_t.logpdf(y - mu, shape=sigma, df=nu))


def process(y, kernel, w):
    return sum(normal(each, 0, kernel / weight) for each, weight in zip(y, w, strict=True))


S, T, MU, AXIS = covariance(3), covariance(3), normals(3), np.array([0.5, -1.0, 2.0])
SPREAD = np.sqrt(AXIS @ S @ AXIS)

# Sizes on both sides of the switches from straight-line code to loops, and on to BLAS.
VECTORS = [
    value("multi_normal_lpdf", normal, vector(normals(19, 3)), row(MU), symmetric(S)),
    value("multi_normal_lpdf", normal, row(normals(7)), vector(normals(7)), symmetric(covariance(7))),
    value(
        "multi_normal_lpdf", normal, vector(normals(17)), vector(normals(2, 17)), data(matrix(covariance(17)))
    ),
    value("multi_normal_lpdf", lambda *_: 0.0, vector(normals(0, 3)), vector(MU), symmetric(S)),
    value(
        "multi_normal_cholesky_lpdf",
        from_factor(normal),
        row(normals(2, 3)),
        vector(normals(2, 3)),
        factor(S),
    ),
    value(
        "multi_normal_prec_lpdf",
        lambda y, mu, p: normal(y, mu, np.linalg.inv(p)),
        vector(normals(2, 3)),
        vector(MU),
        symmetric(S),
    ),
    value("multi_student_t_lpdf", student_t, vector(normals(2, 3)), 3.5, vector(MU), symmetric(S)),
    value("multi_student_t_cholesky_lpdf", from_factor(student_t), vector(1e8 * MU), 0.7, row(MU), factor(S)),
    value("multi_gp_lpdf", process, matrix(normals(2, 3)), symmetric(S), vector([0.5, 2])),
    value(
        "multi_gp_cholesky_lpdf",
        lambda y, k, w: process(y, k @ k.T, w),
        matrix(normals(2, 3)),
        factor(S),
        vector([0.5, 2]),
    ),
    draws(
        "multi_normal_rng",
        stats.norm(MU @ AXIS, SPREAD).cdf,
        row(MU),
        matrix(S),
        statistic=lambda x: x @ AXIS,
    ),
    draws(
        "multi_normal_cholesky_rng",
        stats.norm(MU @ AXIS, SPREAD * 2**0.5).cdf,
        vector([2 * MU, MU]),
        factor(S),
        statistic=lambda x: (x[:, 0] - x[:, 1]) @ AXIS,
    ),
    *(
        draws(name, stats.t(2.5, MU @ AXIS, SPREAD).cdf, 2.5, vector(MU), scale, statistic=lambda x: x @ AXIS)
        for name, scale in (("multi_student_t_rng", matrix(S)), ("multi_student_t_cholesky_rng", factor(S)))
    ),
]


def outer(x):
    return x @ x.mT


def of_factors(family):
    def density(y, nu, scale):
        jacobian = len(y) * np.log(2) + np.arange(len(y), 0, -1) @ np.log(np.diag(y))
        return family.logpdf(outer(y), nu, outer(scale)) + jacobian

    return density


def lkj(r, eta):
    """Lewandowski, Kurowicka and Joe's own form of the constant."""
    rest = np.arange(1, len(r))
    shape = eta + (rest - 1) / 2
    constant = rest @ ((2 * shape - 1) * np.log(2) + special.betaln(shape, shape))
    return (eta - 1) * np.linalg.slogdet(r)[1] - constant


def lkj_of_factor(x, eta):
    return lkj(outer(x), eta) + np.arange(len(x) - 2, -1, -1) @ np.log(np.diag(x)[1:])


def correlation(x):
    return (x + x.T) / 2 / np.sqrt(np.outer(np.diag(x), np.diag(x)))


def lkj_cov(y, mu, sigma, eta):
    return lkj(correlation(y), eta) + stats.lognorm.logpdf(np.sqrt(np.diag(y)), sigma, scale=np.exp(mu)).sum()


R = correlation(covariance(4))
MARGIN = stats.beta(1.7, 1.7, loc=-1, scale=2)  # Of any correlation, for 4 rows and a shape of 0.7.
CHI = stats.chi2(4.5, scale=SPREAD**2)
INVERSE_CHI = stats.invgamma(2.5 / 2, scale=SPREAD**2 / 2)

MATRICES = [
    value("wishart_lpdf", stats.wishart.logpdf, symmetric(T), 4.5, symmetric(S)),
    value("inv_wishart_lpdf", stats.invwishart.logpdf, symmetric(T), 2.5, symmetric(S)),
    value("wishart_cholesky_lpdf", of_factors(stats.wishart), factor(T), 4.5, factor(S)),
    value("inv_wishart_cholesky_lpdf", of_factors(stats.invwishart), factor(T), 4.5, factor(S)),
    value(
        "lkj_corr_lpdf",
        lkj,
        replace(
            matrix(R), text="quad_form_diag(({0} + {0}') / 2, inv_sqrt(diagonal({0})))", project=correlation
        ),
        0.7,
    ),
    value("lkj_corr_lpdf", lambda r, eta: -np.log(np.pi**2 / 2), data(matrix(correlation(S))), data(1.0)),
    value(
        "lkj_corr_cholesky_lpdf",
        lambda x, eta: lkj_of_factor(x, eta) - 2 * (eta - 1) * np.log(x[0, 0]),
        factor(R),
        2.5,
    ),
    value("lkj_cov_lpdf", lkj_cov, symmetric(S), vector(MU), vector([0.5, 1, 2]), 1.5),
    draws("wishart_rng", CHI.cdf, 4.5, matrix(S), statistic=lambda x: x @ AXIS @ AXIS),
    draws(
        "wishart_cholesky_rng", CHI.cdf, 4.5, factor(S), statistic=lambda x: outer(np.tril(x)) @ AXIS @ AXIS
    ),
    draws("inv_wishart_rng", INVERSE_CHI.cdf, 4.5, matrix(S), statistic=lambda x: x @ AXIS @ AXIS),
    draws(
        "inv_wishart_cholesky_rng",
        INVERSE_CHI.cdf,
        4.5,
        factor(S),
        statistic=lambda x: outer(np.tril(x)) @ AXIS @ AXIS,
    ),
    draws("lkj_corr_rng", MARGIN.cdf, 4, 0.7, statistic=lambda x: x[:, 3, 2]),
    draws("lkj_corr_cholesky_rng", MARGIN.cdf, 4, 0.7, statistic=lambda x: x[:, 1, 0]),
]


def steps(probabilities):
    """The CDF of categories that start at 1."""
    return lambda k: np.cumsum([0, *probabilities])[k.astype(int)]


def categorical_logit(y, beta):
    return special.log_softmax(beta)[np.asarray(y) - 1].sum()


def multinomial(y, theta):
    return stats.multinomial.logpmf(y, sum(y), theta)


def dirichlet(theta, alpha):
    return sum(stats.dirichlet.logpdf(theta, each) for each in np.atleast_2d(alpha))


def ordered(cdf):
    def density(y, eta, cuts):
        y, eta = np.broadcast_arrays(np.atleast_1d(y), eta)
        total = 0
        for k, location, own in zip(y, eta, np.broadcast_to(cuts, (len(y), cuts.shape[-1])), strict=True):
            low, high = np.array([-np.inf, *own, np.inf])[k - 1 : k + 1] - location
            total += mpmath.log(cdf(high) - cdf(low) if low < 0 else cdf(-low) - cdf(-high))
        return float(total)

    return density


ordered_logistic, ordered_probit = ordered(mpmath.sigmoid), ordered(mpmath.ncdf)
THETA, ALPHA, CUTS = np.array([0.2, 0.5, 0.3]), np.array([0.4, 2.0, 7.5]), np.array([-1.0, 0.2, 1.5])
SPARSE = replace(
    vector([0.4, 0.6]), text="[{0}[1], 0, {0}[2]]' / sum({0})", project=lambda v: np.insert(v, 1, 0) / v.sum()
)
EDGES = np.array([-np.inf, *CUTS, np.inf])

CATEGORIES = [
    value("categorical_lpmf", lambda y, p: np.log(p[y - 1]), 3, simplex(THETA)),
    value("categorical_lpmf", lambda y, p: np.log(p[y - 1]).sum(), [1, 3, 3], SPARSE),
    value("categorical_logit_lpmf", categorical_logit, 2, vector([900, -900, 899])),
    value("categorical_logit_lpmf", categorical_logit, [2, 1, 2], vector(MU)),
    value("multinomial_lpmf", multinomial, [4, 0, 2], SPARSE),
    value("multinomial_logit_lpmf", lambda y, b: multinomial(y, special.softmax(b)), [4, 0, 2], vector(MU)),
    value("dirichlet_lpdf", dirichlet, simplex(THETA), row([ALPHA, 1 / ALPHA])),
    value(
        "dirichlet_multinomial_lpmf",
        lambda y, a: stats.dirichlet_multinomial.logpmf(y, a, sum(y)),
        [4, 0, 2],
        vector(ALPHA),
    ),
    value("dirichlet_multinomial_lpmf", lambda *_: 0.0, [0, 0, 0], vector(ALPHA)),
    value(
        "ordered_logistic_lpmf",
        ordered_logistic,
        [1, 2, 3, 4, 2, 3],
        vector([0.3, -2, 1, 0.5, 800, -800]),
        vector(CUTS),
    ),
    value("ordered_logistic_lpmf", ordered_logistic, [4, 2], vector([0.3, -2]), vector([CUTS, 2 * CUTS])),
    value(
        "ordered_probit_lpmf",
        ordered_probit,
        [1, 2, 3, 4, 2, 3, 4],
        vector([0.3, -2, 1, 0.5, 42, -42, -41]),
        vector(CUTS),
    ),
    value("ordered_probit_lpmf", ordered_probit, 2, 0.3, vector(CUTS)),
    draws("categorical_rng", steps([0.4, 0, 0.6]), SPARSE),
    draws("categorical_logit_rng", steps(THETA), vector(np.log(THETA) + 900)),
    draws("multinomial_rng", stats.binom(9, 0.5).cdf, vector(THETA), 9, statistic=lambda x: x[:, 1]),
    draws(
        "multinomial_logit_rng",
        stats.binom(9, 0.3).cdf,
        vector(np.log(THETA)),
        9,
        statistic=lambda x: x[:, 2],
    ),
    draws("dirichlet_rng", stats.beta(0.4, 9.5).cdf, vector(ALPHA), statistic=lambda x: x[:, 0]),
    draws(
        "dirichlet_multinomial_rng",
        stats.betabinom(9, 2, 7.9).cdf,
        vector(ALPHA),
        9,
        statistic=lambda x: x[:, 1],
    ),
    draws("ordered_logistic_rng", steps(np.diff(special.expit(EDGES - 0.4))), 0.4, vector(CUTS)),
    draws("ordered_probit_rng", steps(np.diff(special.ndtr(EDGES - 0.4))), 0.4, vector(CUTS)),
]

X, COUNTS, FLAGS = normals(4, 3), [3, 0, 1, 7], [1, 0, 0, 1]


def glm(name, density, outcomes, x, alpha, *others):
    def reference(*arguments):
        x, alpha, beta, *rest = arguments[len(outcomes) :]
        return density(*arguments[: len(outcomes)], alpha + x @ beta, *rest).sum()

    return value(name, reference, *outcomes, x, alpha, vector(MU), *others)


def categorical_glm(y, x, alpha, beta):
    logits = np.broadcast_to(alpha + x @ beta, (len(y), len(alpha)))
    return sum(map(categorical_logit, y, logits, strict=True))


REGRESSIONS = [
    glm(
        "normal_id_glm_lpdf", stats.norm.logpdf, [vector(normals(4))], matrix(X), 0.3, vector([1, 2, 3, 0.5])
    ),
    glm(
        "bernoulli_logit_glm_lpmf",
        lambda y, eta: stats.bernoulli.logpmf(y, special.expit(eta)),
        [FLAGS],
        row(X[0]),
        vector(normals(4)),
    ),
    glm(
        "binomial_logit_glm_lpmf",
        lambda y, n, eta: stats.binom.logpmf(y, n, special.expit(eta)),
        [COUNTS, 7],
        matrix(X),
        0.3,
    ),
    glm(
        "poisson_log_glm_lpmf",
        lambda y, eta: stats.poisson.logpmf(y, np.exp(eta)),
        [2],
        matrix(X),
        vector(normals(4)),
    ),
    glm(
        "neg_binomial_2_log_glm_lpmf",
        lambda y, eta, phi: stats.nbinom.logpmf(y, phi, phi / (phi + np.exp(eta))),
        [COUNTS],
        matrix(X),
        0.3,
        2.5,
    ),
    value(
        "ordered_logistic_glm_lpmf",
        lambda y, x, beta, cuts: ordered_logistic(y, x @ beta, cuts),
        [1, 4, 2, 2],
        matrix(X),
        vector(MU),
        vector(CUTS),
    ),
    *(
        value(
            "categorical_logit_glm_lpmf",
            categorical_glm,
            [1, 2, 2, 1],
            x,
            vector([900.3, 900]),
            matrix(normals(3, 2)),
        )
        for x in (matrix(X), row(X[0]))
    ),
    draws(
        "bernoulli_logit_glm_rng",
        stats.bernoulli(special.expit(0.4 + X[1] @ MU)).cdf,
        matrix(X),
        vector([0, 0.4, 0, 0]),
        vector(MU),
        statistic=lambda y: y[:, 1],
    ),
]


def paths(log_omega, gamma, rho):
    """Every sequence of states, and its log density."""
    states, times = log_omega.shape
    every = np.array([*itertools.product(range(states), repeat=times)])
    with np.errstate(divide="ignore"):
        prior = np.log(rho[every[:, 0]]) + np.log(gamma[every[:, :-1], every[:, 1:]]).sum(axis=1)
    return every, prior + log_omega[every, range(times)].sum(axis=1)


def state_probabilities(*arguments):
    every, logs = paths(*arguments)
    return [special.softmax(logs) @ (every == k) for k in range(len(arguments[2]))]


def transitions(weights):
    mask = (np.array(weights) > 0).astype(float)
    return replace(
        matrix(np.add(weights, 1 - mask)),
        text=f"diag_pre_multiply(inv(({{0}} .* {mask.tolist()}) * [1, 1, 1]'), {{0}} .* {mask.tolist()})",
        project=lambda m: m * mask / (m * mask).sum(axis=1, keepdims=True),
    )


def dynamic_linear(y, f, g, v, w, m0, c0):
    """The joint normal density of all the observations."""
    times = y.shape[1]
    effects = np.block(
        [
            [f.T @ np.linalg.matrix_power(g, abs(t - s)) * (s <= t) for s in range(times + 1)]
            for t in range(1, times + 1)
        ]
    )
    spread = effects @ linalg.block_diag(c0, *[w] * times) @ effects.T
    return normal(
        y.T.ravel(),
        effects[:, : len(m0)] @ m0,
        spread + np.kron(np.eye(times), np.diag(v) if v.ndim == 1 else v),
    )


OMEGA, GAMMA = normals(3, 4), RNG.dirichlet([2, 2, 2], 3)
ONWARD = transitions([[0.7, 0.3, 0], [0, 0.6, 0.4], [0, 0, 1]])
# The first state falls far behind, and then is the only one that explains the data.
REVIVAL = OMEGA + np.array([[-900, 0, 0, 0], [0, 0, -2000, 0], [0, 0, -2000, 0]])
FILTER = matrix(normals(2, 4)), matrix(normals(3, 2)), matrix(normals(3, 3) / 2)

SEQUENCES = [
    *(
        value("hmm_marginal", lambda *a: special.logsumexp(paths(*a)[1]), matrix(omega), gamma, rho)
        for omega, gamma, rho in ((REVIVAL, transitions(GAMMA), simplex(THETA)), (REVIVAL, ONWARD, SPARSE))
    ),
    value("hmm_hidden_state_prob", state_probabilities, *map(data, (matrix(OMEGA), ONWARD, vector(THETA)))),
    draws(
        "hmm_latent_rng",
        steps(special.softmax(paths(OMEGA, GAMMA, THETA)[1])),
        matrix(OMEGA),
        matrix(GAMMA),
        vector(THETA),
        statistic=lambda x: (x - 1) @ [27, 9, 3, 1] + 1,
    ),
    *(
        value("gaussian_dlm_obs_lpdf", dynamic_linear, *FILTER, v, w, vector(MU), symmetric(T))
        for v, w in (
            (symmetric(covariance(2)), symmetric(S)),
            (vector([0.5, 2]), data(matrix(np.diag([1, 0, 2])))),
        )
    ),
]

ENTRIES = [*VECTORS, *MATRICES, *CATEGORIES, *REGRESSIONS, *SEQUENCES]
