"""What people write who come from R, brms or Python."""

import datetime

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bmod

pytestmark = pytest.mark.filterwarnings("ignore:The only draw is the mode")

A = "a ~ normal(0, 1)\n"
HINTS = [
    ("y ~ x + (1 | g)", "not a formula"),
    ("data x, y\ny ~ 1 + x", "not a formula"),
    ("import pymc as pm", "not in Python or R"),
    ("line.bmod", "bmod.load reads one"),
    ("id,body mass,y\n1,2,3", "if this is a table"),
    ("data y\nmodel { y ~ normal(0, 1); }", "either blocks or a data line"),
    (f"data x y\n{A}", "with commas"),
    (f'data "birds.csv"\n{A}', "--data"),
    (f"data x, body.mass\n{A}", "a_b reads the column 'a.b'"),
    (f"data x, `body mass`\n{A}", 'data x = "body mass"'),
    ("a, b ~ normal(0, 1)", "a statement of its own"),
    ("a ~ dnorm(0, 1)", "not the precision"),
    ("a ~ NegativeBinomial(1, 1)", "neg_binomial_2(mean, dispersion)"),
    ("a ~ student_t(0, 1)", "student_t(nu, mu, sigma)"),
    (f"{A}b = normal(0, 1)", "'~ normal(...)'"),
    (f"{A}log(b) = a", "b = exp(...)"),
    (f"{A}for i in range(3):", "for (i in 1:size(y))"),
    (f"data y\n{A}y[i] ~ normal(a, 1)", "leave out the index"),
    (f"data x, y\n{A}y ~ normal(a * w, 1)", "give it a prior with 'w ~ ...'"),
    *(
        (f"data x, y\n{A}y ~ normal(a * {term}, 1)", hint)
        for term, hint in {
            "np.log(x)": "leave out 'np.'",
            "x.mean()": "'mean(x)'",
            "d$x": "'x' alone",
            "x @ x": "matrix product",
            "(x == 'u')": '"u"',
            "(x > 0 and x < 1)": "'&&'",
            "(0 < x <= 1)": "'0 < x && x <= 1'",
            "scale(x)": "mean(x)) / sd(x)",
            "median(x)": "quantile(x, 0.5)",
            "x * pi": "'pi()'",
            "x[-1]": "the last is size(x)",
            "days(x + 1)": "the name of a column",
        }.items()
    ),
]


@pytest.mark.parametrize(("text", "words"), HINTS)
def test_a_habit_is_answered_with_what_to_write(text, words, table):
    with pytest.raises(bmod.BmodError) as caught:
        bmod.compile(text, table)
    assert words in f"{caught.value.message} {caught.value.hint}"


@pytest.mark.parametrize(
    ("slopes", "term"),
    [("b[g]", "a + b * x"), ("b[g]", "x * b + a"), ("matrix[1, g] b", "a + [x] * b")],
)
def test_a_coefficient_for_each_class_gives_multinomial_regression(slopes, term, table, log_density):
    values, density = log_density(
        f"data x, g\na[g] ~ normal(0, 1)\n{slopes} ~ normal(0, 1)\ng ~ categorical_logit({term})"
    )
    a, b = values["a"], values["b"].ravel()
    logs = special.log_softmax(a + np.outer(table["x"], b), axis=1)
    rows = [logs[row, "abc".index(label)] for row, label in enumerate(table["g"])]
    assert density == pytest.approx(sum(rows) + stats.norm.logpdf([a, b]).sum())


def test_a_multinomial_regression_predicts_even_from_as_many_rows_as_classes():
    source = "data x, g\na[g] ~ normal(0, 1)\nb[g] ~ normal(0, 1)\ng ~ categorical_logit(a + b * x)"
    fit = bmod.compile(source, {"x": [1, 2, 4], "g": list("cab")}).sample("laplace", seed=1, mode_only=True)
    expected = special.softmax(fit["a"][0] + np.outer([0, 5], fit["b"]), axis=1)
    np.testing.assert_allclose(fit.predict({"x": [0, 5]})["g"].probabilities, expected)


DATES = ["2023/12/31", "2024-03", "2024-03-02 12:00", "2024-03-03T02:00+02:00"]
TREND = "data date, y\na ~ normal(0, 1)\ny ~ normal(a * (days(date) - min(days(date))), 1)"


def test_days_are_counted_alike_in_the_fit_and_in_new_rows(folder):
    pd.DataFrame({"date": DATES, "y": [0, 6, 6, 7]}).to_csv("d.csv")
    bmod.compile(TREND, "d.csv").sample("laplace", seed=1, mode_only=True, output="fit.nc")
    fit = bmod.open_fit("fit.nc")
    slope = fit["a"].item()
    np.testing.assert_allclose(fit.predict()["y"].mean, slope * np.array([0, 61, 62.5, 63]))
    dates = [datetime.date(2024, 1, 10), datetime.date(2025, 1, 1)]
    for new in (
        {"date": dates},
        {"date": np.array(dates, "M8[D]")},
        pd.DataFrame({"date": pd.to_datetime(dates)}),
    ):
        y = fit.predict(new)["y"]
        np.testing.assert_allclose(y.mean, slope * np.array([10, 367]))
        assert y.review.tolist() == [False, True]


@pytest.mark.parametrize("test", ['date >= "2024-03-01"', 'days(date) > days("2024-02-29 23:00")'])
def test_a_date_is_compared_with_one_that_need_not_occur(test):
    model = bmod.compile(
        f"data date, y\nreal a\ny ~ normal(a * ({test}), 1)", {"date": DATES, "y": [9, 2, 3, 4]}
    )
    fit = model.sample("laplace", seed=1, mode_only=True)
    assert fit.predict({"date": ["2024-02-29", "2031-01-01"]})["y"].mean == pytest.approx([0, 3], abs=1e-3)


def test_dates_are_in_order_without_declared_levels():
    data = {"date": ["2024-02", "2023-12", "2024-01"], "y": [7, 1, 3]}
    model = bmod.compile("data date, y\nvector[date] z\ny ~ normal(cumulative_sum(z)[date], 1)", data)
    assert model.log_joint([1.0, 2, 4]) == pytest.approx(3 * stats.norm.logpdf(0))


def test_a_date_may_belong_to_a_group():
    data = {"g": list("bab"), "opened": ["1970-01-11", "1970-01-03", "1970-01-11"], "y": [10, 2, 10]}
    model = bmod.compile("data g, opened, y\nt[g] ~ normal(days(opened), 1)\ny ~ normal(t[g], 1)", data)
    assert model.log_joint([2.0, 10]) == pytest.approx(5 * stats.norm.logpdf(0))
    new = model.sample("laplace", seed=1).predict({"g": "c", "opened": "1970-02-01"})
    assert new["y"].mean == pytest.approx([31], abs=0.3)


@pytest.mark.parametrize(
    ("source", "cell", "words"),
    [
        (TREND, "01/02/2024", "row 3.*'01/02/2024', not a date"),
        (TREND, "NA", "row 3.*is missing"),
        (
            "data date, y\na ~ normal(0, 1)\ny ~ normal(a * date, 1)",
            "2024-01-02",
            r"(?s)row 2.*days\(column\)",
        ),
    ],
)
def test_a_date_is_never_guessed(source, cell, words, folder):
    (folder / "d.csv").write_text(f"date,y\n2024-01-01,1\n{cell},2\n")
    with pytest.raises(bmod.BmodError, match=words):
        bmod.compile(source, "d.csv")


def test_a_key_that_cannot_be_a_name_matches_as_a_header_does():
    source = "data body_mass\na ~ normal(body_mass, 1)"
    assert bmod.compile(source, {"Body.mass": 2}).log_joint([2.0]) == pytest.approx(stats.norm.logpdf(0))
    with pytest.raises(bmod.BmodError, match="is missing"):
        bmod.compile(source, {"Body_mass": 2})


def test_two_tables_with_a_row_for_each_group_are_matched_by_label():
    tables = [
        pd.DataFrame({"g": list("cab"), "y": [3, 1, 2]}),
        pd.DataFrame({"g": list("abc"), "u": [4, 5, 7]}),
    ]
    model = bmod.compile("data g, y, u\nt[g] ~ normal(u, 1)\ny ~ normal(t[g], 1)", tables)
    assert model.log_joint([4.0, 5, 7]) == pytest.approx(stats.norm.logpdf([0, 0, 0, 3, 3, 4]).sum())


def test_one_condition_may_choose_between_columns_of_new_rows(table):
    source = "data x, w, y\na ~ normal(3, 0.1)\nmu = a > 0 ? a * x : w\ny ~ normal(mu, 9)"
    fit = bmod.compile(source, table).sample("laplace", seed=1, mode_only=True)
    np.testing.assert_allclose(
        fit.predict({"x": [1, 2], "w": 7})["y"].mean, fit["a"].item() * np.array([1, 2])
    )
