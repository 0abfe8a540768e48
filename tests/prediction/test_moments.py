"""Each family's mean, variance and quantiles, against SciPy."""

import numpy as np
import pytest
from made_fits import fit_with
from scipy import stats

from bmod.compiler.library.distributions.family import FAMILIES

LAWS = {
    "normal(1, 2)": stats.norm(1, 2),
    "std_normal()": stats.norm(),
    "student_t(5, 1, 2)": stats.t(5, 1, 2),
    "logistic(1, 2)": stats.logistic(1, 2),
    "gumbel(1, 2)": stats.gumbel_r(1, 2),
    "double_exponential(1, 2)": stats.laplace(1, 2),
    "skew_double_exponential(1, 2, 0.2)": stats.laplace_asymmetric(0.5, 1, 2.5),
    "exp_mod_normal(1, 2, 0.25)": stats.exponnorm(2, 1, 2),
    "skew_normal(1, 2, 3)": stats.skewnorm(3, 1, 2),
    "lognormal(1, 0.5)": stats.lognorm(0.5, scale=np.e),
    "loglogistic(2, 5)": stats.fisk(5, scale=2),
    "frechet(5, 2)": stats.invweibull(5, scale=2),
    "half_normal(2)": stats.halfnorm(scale=2),
    "exponential(2)": stats.expon(scale=0.5),
    "gamma(3, 2)": stats.gamma(3, scale=0.5),
    "chi_square(3)": stats.chi2(3),
    "inv_gamma(5, 2)": stats.invgamma(5, scale=2),
    "inv_chi_square(9)": stats.invgamma(4.5, scale=0.5),
    "scaled_inv_chi_square(9, 2)": stats.invgamma(4.5, scale=18),
    "weibull(1.5, 2)": stats.weibull_min(1.5, scale=2),
    "rayleigh(2)": stats.rayleigh(scale=2),
    "pareto(2, 5)": stats.pareto(5, scale=2),
    "pareto_type_2(1, 2, 5)": stats.lomax(5, 1, 2),
    "uniform(1, 4)": stats.uniform(1, 3),
    "beta(2, 5)": stats.beta(2, 5),
    "beta_proportion(0.25, 8)": stats.beta(2, 6),
    "bernoulli(0.3)": stats.bernoulli(0.3),
    "bernoulli_logit(0)": stats.bernoulli(0.5),
    "binomial(20, 0.3)": stats.binom(20, 0.3),
    "binomial_logit(20, 0)": stats.binom(20, 0.5),
    "beta_binomial(20, 2, 5)": stats.betabinom(20, 2, 5),
    "discrete_range(2, 9)": stats.randint(2, 10),
    "poisson(4)": stats.poisson(4),
    "poisson_log(1)": stats.poisson(np.e),
    "neg_binomial(3, 0.5)": stats.nbinom(3, 1 / 3),
    "neg_binomial_2(6, 3)": stats.nbinom(3, 1 / 3),
    "neg_binomial_2_log(0, 3)": stats.nbinom(3, 0.75),
}
HEAVY = {"cauchy(1, 2)": 1, "half_cauchy(2)": np.inf, "student_t(1.5, 1, 2)": 1, "pareto(2, 1.5)": 6}


def predicted(call, typical):
    kind = "int" if FAMILIES[call.partition("(")[0]].support.kind is int else "real"
    source = f"data {{ int N; array[N] {kind} y; }} parameters {{ real a; }} model {{ y ~ {call}; }}"
    return fit_with(source, {"y": [typical]}, a=[0.0]).predict({"y": [typical]}, review_above=1)["y"]


def test_every_family_with_moments_is_here():
    named = {call.partition("(")[0] for call in (*LAWS, *HEAVY)}
    assert named == {name for name, family in FAMILIES.items() if family.mean_and_variance}


@pytest.mark.parametrize("call", LAWS)
def test_a_family(call):
    law = LAWS[call]
    y = predicted(call, law.median())
    assert [y.mean[0], y.aleatoric_sd[0], y.epistemic_sd[0]] == pytest.approx([law.mean(), law.std(), 0])
    assert law.ppf(0.01) <= y.lower[0] <= law.ppf(0.06)
    assert law.ppf(0.94) <= y.upper[0] <= law.ppf(0.99)


@pytest.mark.parametrize("call", HEAVY)
def test_a_heavy_tail_has_no_finite_sd_but_an_interval(call):
    y = predicted(call, 3.0)
    assert [y.mean[0], y.sd[0]] == pytest.approx([HEAVY[call], np.inf])
    assert -np.inf < y.lower[0] < y.upper[0] < np.inf


def test_censoring_by_a_flag_that_multiplies_each_term():
    source = (
        "data t, c\nm ~ normal(0, 1)\ntarget += c * normal_lccdf(t | m, 2) + (1 - c) * normal_lpdf(t | m, 2)"
    )
    t = fit_with(source, {"t": [1.0, 2, 3], "c": [0, 1, 0]}, m=[1.5]).predict({"c": [0, 1]})["t"]
    assert [*t.mean, *t.sd] == pytest.approx([1.5, 1.5, 2, 2])
