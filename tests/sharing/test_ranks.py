import numpy as np
import pytest
from scipy import stats

from bmod.sharing.ranks import Calibration
from bmod.sharing.uniformity import band, counts_below


@pytest.mark.parametrize("count", [30, 200])
def test_uniform_ranks_leave_the_band_as_often_as_it_says(count):
    low, high = band(count, 0.05)
    counts = counts_below(np.random.default_rng(0).random((count, 20_000)))
    assert 0.04 < ((counts < low) | (counts > high)).any(axis=1).mean() < 0.056


def test_each_kind_of_error_is_named():
    truth = stats.norm.ppf((np.arange(400) + 0.5) / 400)
    posteriors = {"too high": (0.5, 1), "too low": (-1.5, 1), "too narrow": (0, 0.6), "too wide": (0, 1.8)}
    ranks = {name: stats.norm.cdf(truth, *each) for name, each in {**posteriors, "right": (0, 1)}.items()}
    result = Calibration(ranks, 1, [])
    assert result.faults == {name: name for name in posteriors}
    assert result.verdict().splitlines()[:2] == [
        "Not calibrated: the ranks are not uniform for 4 of 5 quantities, in 400 fits with seed 1.",
        "- too low: its draws are too low.",
    ]


def test_many_quantities_raise_no_more_false_alarms():
    rng = np.random.default_rng(1)
    assert Calibration({f"a[{k}]": rng.random(100) for k in range(2000)}, 1, []).calibrated
