"""Each value must go with its own row or label, in the density and in messages."""

import numpy as np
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
