import json

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import special, stats

import bmod
from bmod.cli import cli
from bmod.sharing.loo import _figures

RNG = np.random.default_rng(3)
X = RNG.normal(size=30)
Y = 1 + 1.2 * X + RNG.normal(size=30)
LINE = "data x, y\na ~ normal(0, 3)\nb ~ normal(0, 3)\ny ~ normal(a + b * x, 1)"
FLAT = "data y\na ~ normal(0, 3)\ny ~ normal(a, 1)"


def fit_of(source, **data):
    return bmod.compile(source, data).sample(seed=1, progress=False)


@pytest.fixture(scope="module")
def fits():
    return {"flat": fit_of(FLAT, y=Y), "line": fit_of(LINE, x=X, y=Y)}


def exact_loo(design):
    """The outcomes are jointly normal, so each given the others is too."""
    precision = np.linalg.inv(9 * design @ design.T + np.eye(len(Y)))
    return stats.norm.logpdf(precision @ Y / np.diag(precision), 0, np.diag(precision) ** -0.5)


def test_the_scores_are_those_of_exact_cross_validation(fits):
    comparison = bmod.compare(fits)
    line, flat = exact_loo(np.c_[np.ones(30), X]), exact_loo(np.ones((30, 1)))
    assert list(comparison) == list(comparison.to_pandas().index) == ["line", "flat"]
    assert comparison.rows["line"].elpd == pytest.approx(line, abs=0.25)
    assert comparison["line"].elpd == pytest.approx(line.sum(), abs=0.4)
    assert comparison["line"].se == pytest.approx(line.std(ddof=1) * 30**0.5, rel=0.1)
    assert comparison["flat"].difference == pytest.approx((flat - line).sum(), abs=0.6)
    assert comparison["flat"].difference_se == pytest.approx((flat - line).std(ddof=1) * 30**0.5, rel=0.05)


def test_the_rows_of_large_data_keep_their_places_across_batches(monkeypatch):
    y = np.random.default_rng(0).normal(size=300)
    y[7] = 12
    fit = fit_of(FLAT, y=y)
    monkeypatch.setattr("bmod.prediction.fitted._LARGEST_PART", 4000 * 130)
    rows = bmod.compare({"a": fit, "b": fit}).rows["a"]
    precision = 299 + 1 / 9
    exact = stats.norm.logpdf(y, (y.sum() - y) / precision, (1 + 1 / precision) ** 0.5)
    assert list(map(rows.name, range(300))) == [f"y[{n}]" for n in range(1, 301)]
    assert rows.elpd == pytest.approx(exact, rel=0.01)
    assert np.isfinite(rows.pareto_k[7]) and np.isnan(rows.pareto_k).sum() > 200


def test_the_command_names_fits_by_their_files_and_sees_a_tie(fits, folder):
    fits["line"].save("line.nc"), fits["line"].save("again.nc"), fits["flat"].save("flat.nc")
    text = CliRunner().invoke(cli, "compare flat.nc line.nc again.nc").stdout
    assert [line.split()[0] for line in text.splitlines()[1:4]] == ["line.nc", "again.nc", "flat.nc"]
    assert "line.nc predicts best, but not clearly better than again.nc." in text
    result = json.loads(CliRunner().invoke(cli, "compare flat.nc line.nc --json").stdout)
    assert result["verdict"].startswith("line.nc clearly predicts best")
    assert result["fits"]["line.nc"]["difference"] == 0
    for line in ("compare flat.nc", "compare flat.nc flat.nc", "compare flat.nc line.nc --outcome x"):
        assert CliRunner().invoke(cli, line).exit_code == 2


def test_a_row_that_sways_the_fit_is_named_and_a_missing_one_is_left_out():
    y = np.r_[np.nan, Y[1:6], 40]
    with pytest.warns(bmod.BmodWarning, match="missing"):
        fit = fit_of(FLAT, y=y)
    with pytest.warns(bmod.BmodWarning, match=r"Pareto k is above 0.70 .* of 6 rows, most for y\[7\]"):
        comparison = bmod.compare({"a": fit, "b": fit})
    assert np.isfinite(comparison["a"].elpd)
    assert "Mind the warnings" in comparison.verdict()


@pytest.mark.parametrize(
    ("source", "y", "fault"),
    [
        (FLAT, Y[1:], "y has 30 values in one, and 29 in the other"),
        (FLAT, np.r_[Y[:4], 0.5, Y[5:]], "value 5 of y is .* in one, and 0.5 in the other"),
        (FLAT.replace("y ~", "exp(y) ~"), Y, "one observes y, and the other"),
    ],
)
def test_fits_of_different_data_are_refused(fits, source, y, fault):
    with pytest.raises(bmod.BmodError, match=f"a and b are fits of different data: {fault}"):
        bmod.compare({"a": fits["flat"], "b": fit_of(source, y=y)})


def test_a_density_of_the_whole_vector_is_not_set_against_those_of_its_elements(fits):
    whole = fit_of(FLAT.replace("normal(a, 1)", "multi_normal(a, identity_matrix(30))"), y=Y)
    with pytest.raises(bmod.BmodError, match="a has 30, and b has 1"):
        bmod.compare({"a": fits["flat"], "b": whole})


def test_one_outcome_of_several_can_be_chosen(fits):
    both = {"line": fits["line"], "joint": fit_of(f"{LINE}\nm ~ normal(0, 1)\nx ~ normal(m, 1)", x=X, y=Y)}
    with pytest.raises(bmod.BmodError, match="--outcome"):
        bmod.compare(both)
    assert [score.difference for score in bmod.compare(both, "y").values()] == pytest.approx([0, 0], abs=0.6)


def test_the_figures_are_those_of_arviz():
    from arviz_stats.base import array_stats

    widths = np.array([[0.5], [1], [2], [4]])
    terms = stats.norm.logpdf(1, widths * np.random.default_rng(1).normal(size=(4, 4000)))
    elpd, _, pareto_k = _figures(terms.T, efficiency=0.6)
    log_weights, expected_k = array_stats.psislw(terms, 0.6)
    assert pareto_k == pytest.approx(expected_k, rel=1e-8)
    assert elpd == pytest.approx(special.logsumexp(log_weights + terms, axis=1), rel=1e-8)


def test_nearly_equal_weights_are_not_smoothed():
    terms = np.random.default_rng(1).normal(-700, 0.01, (4000, 3))
    elpd, parameters, pareto_k = _figures(terms, efficiency=1)
    assert np.isnan(pareto_k).all()
    assert elpd == pytest.approx(-special.logsumexp(-terms, axis=0, b=1 / 4000), abs=1e-7)
    assert parameters == pytest.approx(terms.var(axis=0), rel=1e-3)


def test_a_row_is_unreliable_if_one_draw_has_all_its_weight_but_not_if_many_tie():
    terms = np.array([-1000.0 * np.arange(400), np.r_[-9, np.zeros(399)], np.repeat([-3, 0], 200)])
    elpd, parameters, pareto_k = _figures(terms.T, efficiency=1)
    np.testing.assert_equal(pareto_k, [np.inf, np.inf, np.nan])
    assert elpd == pytest.approx(-special.logsumexp(-terms, axis=1, b=1 / 400))
    assert elpd + parameters == pytest.approx(special.logsumexp(terms, axis=1, b=1 / 400))
