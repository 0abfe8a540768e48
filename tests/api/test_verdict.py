import numpy as np
import pytest
from made_up import made_up_fit, noise

import bmod
from bmod.results import judge


def judged(x, generated=None, stats=None):
    fit = made_up_fit({"x": x}, generated, stats)
    fit.doubts = tuple(judge(fit, x.reshape(*x.shape[:2], -1)))
    return fit


def test_good_chains_are_trusted_whatever_is_constant_or_nan_beside_them():
    generated = {
        "zero": np.zeros((4, 1000)),
        "nan": np.where(noise() > 0, np.nan, 1),
        "infinite": np.full((4, 1000), np.inf),
        "rare": (noise(seed=1) > 3).astype(int),
    }
    fit = judged(noise(5), generated)
    assert fit.warnings == []
    assert fit.verdict().startswith("Trust this fit")


@pytest.mark.parametrize(("shift", "trusted", "limit"), [(0.35, True, "1.01"), (2, False, "1.05")])
def test_chains_that_disagree_are_named_by_parameter(shift, trusted, limit):
    x = noise(5)
    x[0, :, 3] += shift
    doubt = judged(x).doubts[0]
    assert f"R-hat is above {limit} for x[4] (" in doubt.message
    assert doubt.severe != trusted


def test_a_small_derived_variable_is_judged_too():
    assert not judged(noise(), {"gap": noise() + np.arange(4)[:, None]}).trustworthy


@pytest.mark.parametrize(("repeats", "trusted", "limit"), [(15, True, 400), (100, False, 100)])
def test_few_effective_draws(repeats, trusted, limit):
    fit = judged(noise().repeat(repeats, axis=1)[:, :1000])
    assert any(f"(ESS) is below {limit} for x (" in message for message in fit.warnings)
    assert fit.trustworthy == trusted


@pytest.mark.parametrize(("count", "trusted"), [(1, True), (40, True), (41, False)])
def test_over_one_percent_of_divergences_is_severe(count, trusted):
    fit = judged(noise(), stats={"diverging": np.arange(4000).reshape(4, 1000) < count})
    assert fit.warnings[0].startswith(f"{count} of 4000 draws diverged")
    assert fit.trustworthy == trusted


def test_a_lone_chain_that_never_moved_is_not_mistaken_for_a_constant():
    fit = judged(np.ones((1, 1000)))
    assert "Do not trust" in fit.verdict()
    assert "Chain 1 never moved" in fit.verdict()


def test_draws_too_large_to_diagnose_are_not_trusted():
    assert "improper" in judged(1e200 * noise()).verdict()


def test_too_few_draws_to_diagnose_are_not_trusted():
    assert not judged(noise()[:, :3]).trustworthy


def test_many_bad_parameters_make_a_short_message():
    assert "and 47 more" in judged(noise(50) + np.arange(4)[:, None, None]).warnings[0]


def test_the_fixed_elements_of_a_constrained_type_raise_no_doubt():
    source = """parameters { simplex[1] whole; real x; }
                transformed parameters { real two = 2 * whole[1]; }
                model { x ~ normal(two, 1); }"""
    assert bmod.compile(source).sample(seed=1, progress=False).warnings == []


def test_every_doubt_is_a_python_warning():
    model = bmod.compile("parameters { vector[10] x; } model { square(x) ~ normal(4, 0.2); }")
    with pytest.warns(bmod.BmodWarning) as caught:
        fit = model.sample(draws=200, seed=1, progress=False)
    assert [str(warning.message) for warning in caught] == fit.warnings
    assert not fit.trustworthy
