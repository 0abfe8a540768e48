import json
import shutil
from pathlib import Path

import arviz
import numpy as np
import pytest
from click.testing import CliRunner

import bmod
from bmod.cli.commands import cli
from bmod.compiler import analyse
from bmod.data import Bound, bind_program
from bmod.grammar.errors import DataError
from bmod.grammar.source import Source

pytestmark = pytest.mark.filterwarnings("error::bmod.BmodWarning")

GROUPS = """
data { int N; int J; array[N] int<lower=1, upper=J> site; vector[N] y; }
parameters { vector[J] level; vector[3] other; }
model { level ~ normal(0, 10); other ~ normal(0, 1); y ~ normal(level[site], 2); }
generated quantities { matrix[J, J] gap = rep_matrix(level, J) - rep_matrix(level', J); }
"""
PER_GROUP = GROUPS.replace("vector[N] y;", "vector[N] y; vector[J] u;")
TABLE = "site,y,salary\nnorth,1.2,51234\nsouth,3.4,1\nnorth,6.1,1\neast,8.3,1\n"


def files(*texts):
    paths = [Path(f"{letter}.csv") for letter, _ in zip("abc", texts, strict=False)]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    return paths


def bound(source, data):
    result = bind_program(analyse(Source("m.stan", source)), data)
    return {name: array.tolist() for name, array in result.arrays.items()}, result


def test_labels_reach_every_output_from_a_table_beside_the_model(folder):
    Path("m.stan").write_text(GROUPS)
    Path("m.csv").write_text(TABLE)
    done = CliRunner().invoke(cli, "sample m.stan --seed 1 --json --output m.nc", catch_exceptions=False)
    summary = json.loads(done.stdout)["summary"]
    for label, rows in {"north": [1.2, 6.1], "south": [3.4], "east": [8.3]}.items():
        assert summary[f"level[{label}]"]["mean"] == pytest.approx(sum(rows) / (len(rows) + 0.04), abs=0.15)
    assert {"other[3]", "gap[east,south]"} < summary.keys()

    fit, tree = bmod.open_fit("m.nc"), arviz.from_netcdf("m.nc")
    assert dict(fit.summary())["level[east]"] == summary["level[east]"]
    assert (fit.labels, fit.data["site"].tolist()) == ({"site": ("east", "north", "south")}, [2, 3, 2, 1])
    gap = tree.posterior["gap"].sel(site="east", site_2="north")
    np.testing.assert_allclose(gap, fit["level"][..., 0] - fit["level"][..., 1])
    assert fit.to_arviz().posterior["level"].site.values.tolist() == ["east", "north", "south"]
    assert b"salary" not in Path("m.nc").read_bytes()


def test_a_doubt_about_the_data_reaches_the_json(folder):
    Path("m.stan").write_text(GROUPS)
    Path("m.csv").write_text(TABLE + "North,1,1\n")
    done = CliRunner().invoke(cli, "sample m.stan --seed 1 --json", catch_exceptions=False)
    assert "two labels" in json.loads(done.stdout)["warnings"][-1]


def test_a_fit_file_holds_all_that_the_model_needs(folder):
    Path("m/parts").mkdir(parents=True)
    Path("m/m.stan").write_text('#include "parts/outer.stan"\n')
    Path("m/parts/outer.stan").write_text('#include "inner.stan"\n')
    Path("m/parts/inner.stan").write_text(GROUPS)
    model = bmod.load("m/m.stan", files(TABLE))
    model.sample(seed=1, progress=False).save("m.nc")
    shutil.rmtree("m")
    fit = bmod.open_fit("m.nc")
    source = Source(fit.run.model, fit.run.source, fit.run.includes)
    data = Bound(fit.data, fit.axes | fit.data_axes, fit.labels)
    again = bmod.Model(source, analyse(source), data, fit.run.data_seed)
    assert list(again.sample(seed=1, progress=False).summary()) == list(fit.summary())
    assert again.value_and_grad(np.ones(6))[0] == model.value_and_grad(np.ones(6))[0]


@pytest.mark.parametrize(
    "use", ["y ~ normal(a[1, site], 1);", "for (n in 1:N) y[n] ~ normal(a[1][site[n]], 1);"]
)
def test_an_index_needs_no_bounds_to_count_its_groups(folder, use):
    data = "data { int N; int J; array[N] int site; vector[N] y; }"
    arrays, result = bound(f"{data} parameters {{ array[3] vector[J] a; }} model {{ {use} }}", files(TABLE))
    assert (arrays["N"], arrays["J"], arrays["site"]) == (4, 3, [2, 3, 2, 1])
    assert result.axes == {"a": (None, ("site", ("east", "north", "south")))}


def test_two_columns_share_their_labels():
    source = """data { int N; int T; array[N] int home; array[N] int away; }
    parameters { vector[T] skill; } model { 1 ~ bernoulli_logit(skill[home] - skill[away]); }"""
    arrays, _ = bound(source, {"home": ["c", "a"], "away": ["b", "c"]})
    assert arrays == {"N": 2, "T": 3, "home": [3, 1], "away": [2, 3]}


def test_the_size_is_not_the_column_of_its_letter(folder):
    source = "data { int N; array[N] int n; real s; } "
    assert bound(source, files("n,S\n5,2\n7,2\n"))[0] == {"N": 2, "n": [5, 7], "s": 2}
    assert bound("data { int N; vector[N] y; }", files("n,y\n5,1\n5,2\n"))[0]["N"] == 2


def test_numbered_columns_make_a_matrix(folder):
    arrays, _ = bound("data { int N; int K; matrix[N, K] X; }", files("x2,x1,x3\n1,2,3\n4,5,6\n"))
    assert arrays == {"N": 2, "K": 3, "X": [[2, 1, 3], [5, 4, 6]]}


def test_numbers_from_one_are_indices_and_other_numbers_are_labels(folder):
    arrays, result = bound(GROUPS, files("site,y\n2,0\n1,0\n"))
    assert (arrays["J"], arrays["site"], result.axes) == (2, [2, 1], {})
    with pytest.warns(bmod.BmodWarning, match="4 groups; 1 have no row"):
        assert bound(GROUPS, files("site,y\n4,0\n1,0\n2,0\n"))[0]["site"] == [4, 1, 2]
    with pytest.warns(bmod.BmodWarning, match="taken as labels"):
        assert bound(GROUPS, files("site,y\n10001,0\n02134,0\n"))[1].labels == {"site": ("02134", "10001")}
    assert bound(GROUPS, [*files("site,y\n9,0\n"), {"J": 20}])[0]["site"] == [9]


def test_data_for_each_group_is_matched_by_its_labels(folder):
    arrays, _ = bound(PER_GROUP, files(TABLE, "site,u\nwest,4\nsouth,3\neast,1\nnorth,2\n"))
    assert (arrays["J"], arrays["u"], arrays["site"]) == (4, [1, 2, 3, 4], [2, 3, 2, 1])
    assert bound(PER_GROUP, files("site,y,u\n2,0,7\n1,0,5\n2,0,7\n"))[0]["u"] == [5, 7]
    with pytest.warns(bmod.BmodWarning, match="in the order east, north, south"):
        bound(PER_GROUP, [*files(TABLE), {"u": [1, 2, 3]}])


def test_groups_of_groups_are_matched_too(folder):
    source = """data { int N; int J; int S; array[J] int zone; array[N] int site; }
    parameters { vector[S] z; vector[J] a; } model { a ~ normal(z[zone], 1); a[site] ~ normal(0, 1); }"""
    arrays, _ = bound(source, files(TABLE, "site,zone\nsouth,warm\nnorth,cold\neast,dry\n"))
    assert (arrays["S"], arrays["zone"]) == (3, [2, 1, 3])


def test_an_index_of_the_rows_themselves_reorders_nothing(folder):
    source = "data { int N; array[N] int<lower=1, upper=N> partner; vector[N] y; }"
    assert bound(source, files("partner,y\n2,5\n1,7\n"))[0] == {"N": 2, "partner": [2, 1], "y": [5, 7]}


def test_a_stray_word_among_numbered_groups_is_pointed_out(folder):
    with pytest.warns(bmod.BmodWarning, match="row 4, column 'site' of a.csv is the text 'l'"):
        bound(GROUPS, files("site,y\n1,0\n2,0\nl,0\n"))


COUNTS = "data { int N; array[N] int y; } parameters { real r; } model { y ~ poisson(exp(r)); }"
ORDERED = """data { int N; int K; array[N] int<lower=1, upper=K> y; } parameters { ordered[K - 1] c; }
model { for (n in 1:N) y[n] ~ ordered_logistic(0, c); }"""


@pytest.mark.parametrize(
    ("source", "tables", "expected"),
    [
        (GROUPS, ["site,y\na,\nb,1\nb,NA\n"], "row 2, column 'y' of a.csv is missing; so is row 4"),
        (GROUPS, ["site,y\na,1\n,2\n"], "row 3, column 'site' of a.csv is missing"),
        (GROUPS, ["site\na\n", "y\n1\n2\n"], "N is 1 for 'site' in a.csv, but 2 for 'y' in b.csv"),
        (GROUPS, [TABLE, "J\n2\n"], "this size is 2, but 'site' has 3 labels: east, north, south"),
        (GROUPS, ["place,y\na,1\n"], "'site' is missing from a.csv"),
        (GROUPS.replace("[N] y", "<lower=2>[N] y"), [TABLE], "row 2, column 'y' of a.csv is 1.2, but must"),
        (COUNTS, ["y\n1\n-3\n"], "row 3, column 'y' of a.csv is -3"),
        (PER_GROUP, [TABLE, "site,u\neast,1\nnorth,2\n"], "b.csv has no 'u' for the site 'south'"),
        (PER_GROUP, ["site,y,u\na,0,1\na,0,2\n"], "row 3, column 'u' of a.csv differs from row 2"),
        (ORDERED, ["y\nlow\nhigh\n"], "'low', but the model needs ordered categories"),
        ("data { int N; array[N] int<lower=0, upper=1> y; }", ["y\nyes\nno\n"], "'yes', not a number"),
        ("data { int N; int M; array[N] int<lower=0, upper=M> y; }", ["y\n1\n2\n"], "'M' is missing"),
        ("data { real y; }", [TABLE], "row 3, column 'y' of a.csv is 3.4, but row 2 is 1.2"),
        ("data { matrix[1, 2] X; }", ["X1,X3\n1,2\n"], "'X2' is missing"),
    ],
    ids=range(14),
)
def test_a_table_that_does_not_fit_is_refused_in_its_own_terms(folder, source, tables, expected):
    with pytest.raises(DataError) as caught:
        bmod.compile(source, files(*tables))
    assert expected in caught.value.message
