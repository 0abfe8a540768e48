"""Draws and intervals of counts, on so many rows that they are made in SIMD. Neighbouring rows differ."""

import numpy as np
import pytest
from made_fits import fit_with
from scipy import stats

RATES = np.array([0, 1e-9, 0.3, 3, 23.9, 24, 40, 5000, 0.01, 12, 1e7])
TRIALS = np.array([0, 1, 7, 7, 47, 49, 10**6, 10**6, 300, 300, 60])
CHANCES = np.array([0.4, 0.3, 0, 1, 0.5, 0.5, 2e-5, 0.9, 0.999, 0.1, 0.7])
STEPS = """functions {
  real steps_lpmf(int y, real p) { return y * log1m(p) + log(p); }
  int steps_rng(real p) { int y = 0; while (!bernoulli_rng(p)) y += 1; return y; }
}"""
LAWS = {
    "poisson(rate[n])": stats.poisson(RATES),
    "binomial(trials[n], chance[n])": stats.binom(TRIALS, CHANCES),
    "neg_binomial_2(rate[n] + 1, 4)": stats.nbinom(4, 4 / (5 + RATES)),
    "steps(0.1 + chance[n] / 2)": stats.geom(0.1 + CHANCES / 2, loc=-1),
}


def fitted(law, draws):
    source = f"""{STEPS}
    data {{ int N; array[N] int y, trials; vector[N] rate, chance; }}
    parameters {{ real a; }}
    model {{ for (n in 1:N) y[n] ~ {law}; }}"""
    data = {"y": LAWS[law].median().astype(int), "trials": TRIALS, "rate": RATES, "chance": CHANCES}
    return fit_with(source, data, a=np.zeros(draws))


@pytest.mark.parametrize("law", LAWS)
def test_draws_follow_the_distribution(law):
    draws = fitted(law, 100_000).posterior_predictive(seed=1)["y"][0]
    for level in (0.001, 0.1, 0.5, 0.9, 0.999):
        point = LAWS[law].ppf(level)
        expected = LAWS[law].cdf(point)
        error = np.abs((draws <= point).mean(axis=0) - expected)
        assert (error <= 5 * np.sqrt(expected * (1 - expected) / len(draws)) + 1e-6).all()


@pytest.mark.parametrize("law", list(LAWS)[:2])
def test_intervals_are_quantiles(law):
    y = fitted(law, 2000).predict(review_above=1)["y"]
    for end, level in ((y.lower, 0.03), (y.upper, 0.97)):
        assert (LAWS[law].ppf(level - 0.002) <= end).all() and (end <= LAWS[law].ppf(level + 0.002)).all()
