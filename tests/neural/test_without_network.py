"""The ensemble on plain models, whose members must spread as the posterior does."""

import numpy as np
import pytest

import bmod

pytestmark = pytest.mark.filterwarnings("ignore::bmod.BmodWarning")


def test_both_parts_of_a_conjugate_regression_match_the_closed_form():
    rng = np.random.default_rng(0)
    x = rng.normal([3, 0, 0], 1, (20, 3)) @ np.triu(np.ones((3, 3)))
    y, new = rng.normal(x @ [1, -2, 0.5], 0.7), rng.normal(0, 3, (8, 3))
    covariance = np.linalg.inv(x.T @ x / 0.7**2 + np.eye(3) / 0.5**2)
    mean, sd = new @ covariance @ x.T @ y / 0.7**2, np.sqrt(np.diag(new @ covariance @ new.T))

    model = bmod.compile("data X, y\nvector[3] b ~ normal(0, 0.5)\ny ~ normal(X * b, 0.7)", {"X": x, "y": y})
    fit = model.sample("ensemble", members=4000, seed=1, progress=False)
    predicted = fit.predict({"X": new})["y"]

    assert fit.trustworthy
    assert predicted.aleatoric_sd == pytest.approx(0.7)
    assert predicted.epistemic_sd == pytest.approx(sd, rel=0.07)
    assert (predicted.mean - mean) / sd == pytest.approx(0, abs=0.1)


def test_members_that_cannot_cross_a_funnel_are_doubted():
    model = bmod.compile("v ~ normal(0, 3)\nvector[20] x ~ normal(0, exp(v))")
    fit = model.sample("ensemble", seed=1, progress=False)

    assert not fit.trustworthy
    assert any("not settled" in warning for warning in fit.warnings)
