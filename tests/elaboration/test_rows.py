"""Each value must go with its own row or label, in the density and in messages."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bmod

pytestmark = pytest.mark.filterwarnings("ignore:.*is missing in")

TABLE = "g,u,t,dose,x,y\nb,-1,1992,0.5,1,1.5\na,2,1990,2.0,2,\nc,3,1993,1.0,-3,-0.5\na,2,1991,0.5,4,2.5\n"
Y, G = np.array([1.5, np.nan, -0.5, 2.5]), [1, 0, 2, 0]
BY_GROUP = "data g, level, y\na[g] ~ normal(level, 1)\ny ~ normal(a[g], 1)"


@pytest.fixture(autouse=True)
def _table(folder):
    (folder / "d.csv").write_text(TABLE)


def normal(y, mu=0):
    return np.nansum(stats.norm.logpdf(y, mu))


def at_a_point(text, data="d.csv"):
    model = bmod.compile(text, data)
    x = np.random.default_rng(0).normal(size=model.dim)
    return model.constrain(x), model.value_and_grad(x)[0]


def test_a_series_as_long_as_the_table_follows_its_index_and_not_the_rows():
    text = "data t, y\nvector[size(y)] z ~ normal(0, 1)\nlevel = cumulative_sum(z)\ny ~ normal(level[t], 1)"
    v, value = at_a_point(text)
    assert value == pytest.approx(normal(v["z"]) + normal(Y, np.cumsum(v["z"])[[2, 0, 3, 1]]))


def test_a_vector_that_is_made_of_rows_stays_with_them():
    v, value = at_a_point("data t, x, y\nvector[size(y)] z ~ normal(x, 1)\ny ~ normal(z[t], 1)")
    assert value == pytest.approx(normal(v["z"], [1, 2, -3, 4]) + normal(Y, v["z"]))


def test_a_prior_added_to_the_target_counts_once_for_each_label():
    v, value = at_a_point("data g, y\nvector[g] a\ntarget += normal_lpdf(a[g] | 0, 1)\ny ~ normal(a[g], 1)")
    assert value == pytest.approx(normal(v["a"]) + normal(Y, v["a"][G]))


def test_a_density_for_each_row_is_that_row_s_own():
    v, value = at_a_point("data x\na ~ normal(0, 1)\nl[row] = normal_lpdf(x | a, 1)\ntarget += l")
    np.testing.assert_allclose(v["l"], stats.norm.logpdf([1, 2, -3, 4], v["a"]))
    assert value == pytest.approx(normal(v["a"]) + v["l"].sum())


def test_a_number_finds_its_label_however_that_is_spelled():
    text = "data dose, u, y\na[dose] ~ normal(0, 1)\nb[u] ~ normal(0, 1)\ny ~ normal(a[1] + b[-1], 1)"
    v, value = at_a_point(text)
    assert value == pytest.approx(normal(v["a"]) + normal(v["b"]) + normal(Y, v["a"][1] + v["b"][0]))


def test_numbers_that_label_a_simplex_are_labels_as_its_outcome():
    model = bmod.compile("data u\np[u] ~ dirichlet(1)\nu ~ categorical(p)", "d.csv")
    p, x = np.array([0.2, 0.5, 0.3]), model.unconstrain({"p": [0.2, 0.5, 0.3]})
    value = model._subject.without_jacobian().native().value_and_grad(x)[0]
    assert value == pytest.approx(np.log(2) + np.log(p[[0, 1, 2, 1]]).sum())


def test_a_table_of_groups_is_matched_by_its_labels(folder):
    (folder / "groups.csv").write_text("G,level\nc,30\na,10\nb,20\n")
    v, value = at_a_point(BY_GROUP, ["groups.csv", "d.csv"])
    assert value == pytest.approx(normal(v["a"], [10, 20, 30]) + normal(Y, v["a"][G]))


@pytest.fixture
def groups(folder):
    (folder / "groups.csv").write_text("g,level,land\nc,30,X\na,10,Y\nb,50,Y\n")
    return ["d.csv", "groups.csv"]


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("level[g] ~ normal(a[g], 1)", lambda a: normal([10, 50, 30], a)),
        ("log(level[g]) ~ normal(a[g], 1)", lambda a: normal(np.log([10, 50, 30]), a)),
        ("target += 2 * normal_lpdf(level | a[g], 1)", lambda a: 2 * normal([10, 50, 30], a)),
        ("target += mean(level) + normal_lpdf(a[g] | 1, 1)", lambda a: 30 + normal(a, 1)),
        ("w = level / 10\ntarget += sum(w)", lambda a: 9),
        ("for (n in 1:4) target += n * level[g[n]]", lambda a: 50 + 2 * 10 + 3 * 30 + 4 * 10),
    ],
)
def test_a_group_counts_once_however_many_rows_it_has(statement, expected, groups):
    v, value = at_a_point(f"data g, level\na[g] ~ normal(0, 1)\n{statement}", groups)
    assert value == pytest.approx(normal(v["a"]) + expected(v["a"]))


def test_a_transformed_outcome_that_varies_by_row_counts_every_row(groups):
    v, value = at_a_point("data g, level, x\na ~ normal(0, 1)\nx - level[g] ~ normal(a, 1)", groups)
    assert value == pytest.approx(normal(v["a"]) + normal(np.array([-49, -8, -33, -6]), v["a"]))


@pytest.mark.filterwarnings("ignore::bmod.BmodWarning")
def test_a_reopened_fit_still_takes_the_mean_over_groups(groups):
    text = "data g, level, x\na[g] ~ normal(0, 0.001)\nx ~ normal(a[g] + level - mean(level), 1)"
    path = bmod.compile(text, groups).sample("laplace", seed=1, progress=False).save()
    predicted = bmod.open_fit(path).predict({"g": ["a", "b"], "level": [10, 50]})["x"]
    assert predicted.mean == pytest.approx([-20, 20], abs=0.1)


@pytest.mark.parametrize("statement", ["level ~ normal(a[g], 1)", "for (j in 1:3) target += a[j] * level[j]"])
def test_a_table_of_groups_does_not_pass_for_rows(statement, groups):
    with pytest.raises(bmod.BmodError, match="a table with a row for each g"):
        bmod.compile(f"data g, level\na[g] ~ normal(0, 1)\n{statement}", groups)


def test_a_table_of_groups_brings_the_key_for_the_next(groups, folder):
    (folder / "lands.csv").write_text("land,v\nY,2\nX,1\n")
    text = "data land, g, v\nb[land] ~ normal(0, 1)\na[g] ~ normal(b[land] + v, 1)"
    v, value = at_a_point(text, [*groups, "lands.csv"])
    assert value == pytest.approx(normal(v["b"]) + normal(v["a"], v["b"][[1, 1, 0]] + [2, 2, 1]))


@pytest.mark.parametrize("ids", ["3 1 2", "2 3 4"])
@pytest.mark.parametrize(
    "text",
    [
        "data x, y\nb ~ normal(0, 1)\ny ~ normal(b * x, 1)",
        "data { int N; vector[N] x, y; } parameters { real b; } model { y ~ normal(b * x, 1); }",
    ],
)
def test_tables_whose_unused_identifiers_differ_are_not_paired_by_row(text, ids, folder):
    (folder / "y.csv").write_text("id,y\n1,5\n2,6\n3,7\n")
    (folder / "x.csv").write_text("ID,x\n" + "".join(f"{each},{each}\n" for each in ids.split()))
    with pytest.raises(bmod.BmodError, match=r"are in different orders: row 2, column 'id' of y\.csv"):
        bmod.compile(text, ["y.csv", "x.csv"])
    (folder / "x.csv").write_text("id,x\n1,1\n2,2\n3,3\n")
    assert bmod.compile(text, ["y.csv", "x.csv"]).dim == 1


def test_series_in_different_orders_are_refused_but_a_lag_is_not():
    text, x = "data x, y\nb ~ normal(0, 1)\ny ~ normal(b * x, 1)", pd.Series([1.0, 4.0, 2.0])
    with pytest.raises(bmod.BmodError, match="same pandas index"):
        bmod.compile(text, {"x": x, "y": x.sort_values()})
    v, value = at_a_point(text, {"x": x[:-1], "y": x[1:]})
    assert value == pytest.approx(normal(v["b"]) + normal([4, 2], v["b"] * np.array([1, 4])))


def test_the_column_of_a_group_is_read_in_the_row_itself():
    data = {"g": [2, 2, 1], "u": [20, 20, 10], "next": [2, 3, 2], "x": [1, 2, 4]}
    text = "data g, u, next, x\nvector[2] a ~ normal(0, 1)\n"
    text += "for (n in 1:3) a[g[n]] ~ normal(u[g[n]] + x[next[n]], 1)"
    v, value = at_a_point(text, data)
    assert value == pytest.approx(normal(v["a"]) + normal(v["a"][[1, 1, 0]], [22, 24, 12]))


def test_a_partner_is_another_row():
    data = {"id": list("cab"), "mate": list("abc"), "other": [2, 3, 1], "x": [1, 2, 4]}
    text = "data x, {}\na ~ normal(0, 1)\nx ~ normal(a + {}, 1)"
    for columns, term in (("other", "x[other]"), ("id, mate", "x[id] - x[mate]")):
        with pytest.raises(bmod.BmodError, match="this row or another"):
            bmod.compile(text.format(columns, term), data)
    for columns, term in (("other", "x[other + 0]"), ("id, mate\nown[id] = x", "own[mate]")):
        v, value = at_a_point(text.format(columns, term), data)
        assert value == pytest.approx(normal(v["a"]) + normal([1, 2, 4], v["a"] + np.array([2, 4, 1])))


def test_declared_levels_keep_their_order_beside_a_column_that_shares_them():
    text = """data before, now in {"lo", "mid", "hi"}
        a[before] ~ normal(0, 1)
        now ~ ordered_logistic(a[before], [-1, 1]')
        change = a[now] - a[before]"""
    v, value = at_a_point(text, {"before": ["hi", "lo", "mid"], "now": ["lo", "hi", "hi"]})
    low, middle, high = v["a"]
    chances = stats.logistic.cdf([-1 - high, low - 1, middle - 1])
    assert value == pytest.approx(normal(v["a"]) + np.log(chances).sum())


def test_a_missing_cell_keeps_to_the_declared_bounds():
    text = "data real<upper=3> y, x\ny ~ normal(0, 1)\nx ~ normal(y, 1)"
    assert bmod.compile(text, "d.csv").constrain(np.array([5.0]))["y_imputed"] < 3


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ("a,1\nb,2", "row 4, column 'g' of d.csv is 'c', for which groups.csv has no row"),
        ("a,1\nb,2\na,3", "row 4, column 'g' of groups.csv is 'a', as is row 2"),
        ("c,1\nb,2x\na,3", "row 3, column 'level' of groups.csv is '2x'"),
    ],
)
def test_a_fault_in_a_table_of_groups_is_named(rows, words, folder):
    (folder / "groups.csv").write_text(f"g,level\n{rows}\n")
    with pytest.raises(bmod.BmodError, match=words):
        bmod.compile(BY_GROUP, ["d.csv", "groups.csv"])


def test_a_group_without_rows_is_not_dropped_silently(folder):
    (folder / "few.csv").write_text("g,y\na,1\na,2\na,3\n")
    (folder / "groups.csv").write_text("g,level\na,1\nz,2\n")
    with pytest.warns(bmod.BmodWarning, match="few.csv has no rows for the g z"):
        bmod.compile(BY_GROUP, ["few.csv", "groups.csv"])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("data x, y\ny ~ normal(a, x)", "row 4, column 'x' of d.csv is -3"),
        ("data y\nlog(y) ~ normal(a, 1)", "'log(y)' in row 4 of d.csv"),
        ("data y\ny ~ normal(a, 1) T[0, ]", "row 4, column 'y' of d.csv"),
        ("data real<lower=0> x, y\ny ~ normal(a * x, 1)", "row 4, column 'x' of d.csv"),
        ("data g, u, y\nb[g] ~ normal(a, u)\ny ~ normal(b[g], 1)", "'u' for b is -1"),
        ("data y\ny ~ uniform(0, exp(a) + 5)", "row 4, column 'y' of d.csv"),
    ],
)
def test_a_failed_check_names_the_row_of_the_file_though_others_are_left_out(text, words):
    with pytest.raises(bmod.BmodError) as caught:
        bmod.compile(f"{text}\na ~ normal(0, 1)", "d.csv").sample("mh", chains=1, seed=1, progress=False)
    assert words in caught.value.message


@pytest.mark.filterwarnings("ignore::bmod.BmodWarning")
def test_a_reopened_fit_counts_the_missing_cells():
    model = bmod.compile("data y\na ~ normal(0, 1)\ny ~ normal(a, 1)", "d.csv")
    path = model.sample("mh", chains=1, draws=50, seed=1, progress=False).save()
    assert "'y' is missing in 1 of 4 rows" in bmod.open_fit(path).verdict()


@pytest.mark.parametrize(("unknown", "factor"), [("", "x"), ("z[row] ~ bernoulli(1)", "x * z")])
def test_a_quantity_keeps_its_value_when_an_ingredient_changes_later(unknown, factor):
    text = f"data x, y\na ~ normal(0, 1)\n{unknown}\nb = a\nmu = b * {factor}\nb = 2 * a\ny ~ normal(mu, 1)"
    if unknown:
        with pytest.raises(bmod.BmodError, match="cannot be summed out through 'mu'"):
            at_a_point(text)
    else:
        v, value = at_a_point(text)
        assert value == pytest.approx(normal(v["a"]) + normal(Y, v["a"] * np.array([1, 2, -3, 4])))


def test_what_stands_in_for_a_missing_cell_is_not_summed():
    with pytest.raises(bmod.BmodError, match="row 3, column 'y'") as caught:
        bmod.compile("data real<upper=9> y\na ~ normal(0, 1)\ny / sum(y) ~ normal(a, 1)", "d.csv")
    assert "mixes its rows" in caught.value.hint


def test_a_missing_count_that_no_branch_draws_is_nan():
    text = "data k, c\na ~ normal(0, 1)\nif (c) target += poisson_lccdf(k | exp(a)) else k ~ poisson(exp(a))"
    model = bmod.compile(text, {"k": [1, None, None, 2], "c": [0, 0, 1, 1]})
    with warnings.catch_warnings(action="ignore"):
        drawn = model.sample(chains=1, draws=5, warmup=20, seed=1, progress=False)["k_imputed"]
    assert (drawn[..., 0] >= 0).all()
    assert np.isnan(drawn[..., 1]).all()


def test_the_gap_of_one_outcome_does_not_drop_the_term_of_another():
    text = "data x, y\na ~ normal(0, 1)\ntarget += x * (normal_lpdf(y | a, 1) + normal_lpdf(x | a, 1))"
    with pytest.raises(bmod.BmodError, match="row 3, column 'y'"):
        bmod.compile(text, "d.csv")
