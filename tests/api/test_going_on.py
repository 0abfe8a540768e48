"""Without `draws`, chains go on until their diagnostics are good."""

import numpy as np
import pytest

import bmod
from bmod.plugins import OptionError

pytestmark = pytest.mark.filterwarnings("ignore::bmod.BmodWarning")

RUN = {"seed": 1, "threads": 1, "progress": False}
SLOW = {"metric": "diagonal", "max_depth": 2, "centring": "centred"}


@pytest.fixture(scope="module")
def ridge():
    return bmod.compile("parameters { real a, b; } model { a ~ normal(0, 1); b ~ normal(a, 0.25); }")


def least_ess(fit):
    return min(row.ess for row in fit.summary().judged())


def test_good_chains_stop_at_the_usual_length(ridge):
    assert ridge.sample(**RUN).run.draws == 1000


def test_slow_chains_go_on_and_give_the_draws_of_one_long_run(ridge):
    short, fit = ridge.sample(draws=1000, **SLOW, **RUN), ridge.sample(**SLOW, **RUN | {"threads": 2})
    long = ridge.sample(draws=fit.run.draws, **SLOW, **RUN)

    assert short["a"].shape == (4, 1000)
    assert least_ess(short) < 400 <= least_ess(fit)
    assert max(row.r_hat for row in fit.summary().judged()) < 1.01
    np.testing.assert_array_equal(fit["a"], long["a"])
    np.testing.assert_equal(fit.stats, long.stats)
    assert fit.gradient_evaluations == long.gradient_evaluations


def test_ess_sets_the_goal(ridge):
    assert 30_000 <= least_ess(ridge.sample(ess=30_000, **RUN)) < 80_000


def test_going_on_has_a_bound_and_the_shortfall_is_reported(ridge):
    fit = ridge.sample(ess=800, chains=1, **SLOW | {"max_depth": 1}, **RUN)

    assert fit.run.draws == 20_000
    assert any("is below 800" in warning for warning in fit.warnings)


def test_chains_in_different_modes_are_never_trusted_and_soon_given_up():
    model = bmod.compile("parameters { real root; } model { 4 ~ normal(square(root), 0.2); }")
    fits = [model.sample(**RUN | {"seed": seed}) for seed in range(100)]

    assert not any(fit.trustworthy for fit in fits)
    assert max(fit.run.draws for fit in fits) == 4000


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"draws": 10**13}, "do not fit in memory"),
        ({"warmup": 10**400}, "warmup is too large"),
        ({"ess": 0}, "ess must be"),
        ({"ess": 500, "draws": 500}, "not both"),
    ],
)
def test_absurd_settings_are_refused(ridge, settings, message):
    with pytest.raises(OptionError, match=message):
        ridge.sample(**settings, **RUN)
