"""Tuples and complex numbers as users give them, and get them back."""

import json

import numpy as np
import pytest
from cmdstanpy import from_output_files

import bmod
from bmod.data.stan_json import write_json

SOURCE = """
data {
  int N;
  complex_vector[N] y;
  array[2] tuple(int<lower=0>, array[N] tuple(real, complex)) rows;
}
parameters { complex z; array[2] tuple(real<lower=0>, vector[2]) p; }
model {
  target += -norm(z - sum(y) - rows[2].1 * rows[2].2[1].2);
  for (i in 1:2) { p[i].1 ~ gamma(20, 20); p[i].2 ~ normal([i, 10 * i], 1); }
}
generated quantities { complex_matrix[2, 3] m = [[z, 2, 3], [4i, 5, 6]]; tuple(int, complex) t = (7, -z); }
"""
AS_JSON = {
    "y": [[1, 2], [3, -5]],
    "rows": [
        {"1": 1, "2": [{"1": 0.5, "2": [0, 0]}, {"1": "Inf", "2": ["NaN", 0]}]},
        {"1": 2, "2": [{"1": 1.5, "2": [1, 1]}, {"1": 2.5, "2": [3, 0]}]},
    ],
}
AS_PYTHON = {
    "y": np.array([1 + 2j, 3 - 5j]),
    "rows": [(1, [(0.5, 0), (np.inf, complex(np.nan, 0))]), {1: 2, 2: [(1.5, 1 + 1j), (2.5, 3)]}],
}


@pytest.fixture(scope="module")
def model():
    return bmod.compile(SOURCE, AS_JSON)


@pytest.fixture(scope="module")
def fit(model):
    return model.sample(seed=1, chains=2, draws=1000, progress=False)


def test_json_and_python_give_the_same_data_and_it_is_written_back(tmp_path):
    (path := tmp_path / "model.stan").write_text(SOURCE)
    first, second = (bmod.expand(path, data).data for data in (AS_JSON, AS_PYTHON))
    write_json(written := tmp_path / "data.json", first)
    assert json.loads(written.read_text())["rows"][1] == AS_JSON["rows"][1]
    np.testing.assert_equal(first["rows[].2[].2.imag"], [[0, 0], [1, 0]])
    np.testing.assert_equal(second, first)
    np.testing.assert_equal(bmod.expand(path, written).data, first)


def test_a_table_has_a_column_for_each_leaf(tmp_path):
    (path := tmp_path / "y.csv").write_text("y.real,y.imag\n1,2\n3,4\n")
    model = bmod.compile("data { int N; complex_vector[N] y; } model { target += get_imag(prod(y)); }", path)
    assert model.value_and_grad([])[0] == 10


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"y": [[1, 2], [3, 4, 5]]}, r"y\[2\] in the data is a list of 3, not a complex number"),
        ({"y": [[1, 2], [3, None]]}, r"y\[2\]\.imag in the data is missing"),
        ({"y": np.ma.array([[1, 2], [3, 4]], mask=[[0, 0], [1, 0]])}, r"y\[2\]\.real in the data is missing"),
        ({"y": 1j}, "y in the data is 1j, not a list"),
        ({"rows": [(1, []), (1, [], 3)]}, r"rows\[2\] in the data is a list of 3, not a tuple of 2"),
        ({"rows": [{"a": 1, "2": []}]}, "names 'a', '2', not a tuple of 2"),
        ({"rows": [(1, [(1, 1)] * 2), (-1, [(1, 1)] * 2)]}, r"'rows\[2\]\.1' .* -1"),
        (
            {"rows": [(1, [(1, 1)] * 2), (1, [(1, 1), ("x", 1)])]},
            r"rows\[2\]\.2\[2\]\.1 in the data is the text",
        ),
        ({"rows": None}, "'rows' is missing"),
    ],
)
def test_bad_data_is_named(change, words):
    with pytest.raises(bmod.BmodError, match=words):
        bmod.compile(SOURCE, {name: value for name, value in (AS_JSON | change).items() if value is not None})


def test_constrain_gives_whole_variables_that_unconstrain_takes(model):
    values = model.constrain(x := np.arange(8.0))
    assert values["z"] == 1j
    np.testing.assert_array_equal(values["p"]["2"], [[3, 4], [6, 7]])
    np.testing.assert_allclose(model.unconstrain(values), x)
    np.testing.assert_allclose(
        model.unconstrain({"z": 1j, "p": [(np.exp(2), [3, 4]), (np.exp(5), [6, 7])]}), x
    )


@pytest.mark.filterwarnings("ignore::bmod.BmodWarning")
def test_a_fit_names_elements_as_the_model_does(fit, tmp_path):
    reopened = bmod.open_fit(fit.save(tmp_path / "fit.nc"))
    means = {name: row["mean"] for name, row in reopened.summary().items()}
    expected = {"z.real": 6, "z.imag": -1, "p[2].1": 1, "p[2].2[2]": 20, "m[2,1].imag": 4, "t.2.real": -6}
    assert {name: means[name] for name in expected} == pytest.approx(expected, abs=0.3)
    np.testing.assert_array_equal(reopened["m"][..., 0, 0], fit["z.real"] + 1j * fit["z.imag"])
    assert reopened["t"]["1"].dtype == np.int64
    assert fit.to_arviz().posterior["p[].2"].shape == (2, 1000, 2, 2)


def test_stan_tools_read_the_export(fit, tmp_path):
    fit.export(tmp_path, "stan")
    theirs = from_output_files(tmp_path).stan_variables()
    np.testing.assert_allclose(theirs["m"], fit["m"].reshape(-1, 2, 3))
    np.testing.assert_allclose(theirs["p"][5, 1][1], fit["p"]["2"][0, 5, 1])
    assert theirs["t"][5] == pytest.approx((7, -fit["z"][0, 5]))


@pytest.mark.filterwarnings("ignore::bmod.BmodWarning")
def test_initial_values(model, fit):
    def start(init):
        return model.sample("mh", seed=1, chains=1, warmup=0, draws=1, progress=False, init=init)

    assert start({"z": [500, -900]})["z"].item() == pytest.approx(500 - 900j, abs=50)
    assert start(fit)["p"]["2"][0, 0, 1, 1] > 10
    with pytest.raises(bmod.BmodError, match="not a tuple of 2"):
        start({"p": [1, 2]})


def test_a_member_of_the_data_is_predicted():
    source = """data { int N; array[N] tuple(real, real) rows; } parameters { real slope; }
    model { for (i in 1:N) rows[i].2 ~ normal(slope * rows[i].1, 0.01); }"""
    fit = bmod.compile(source, {"rows": [(1, 2), (2, 4), (3, 6)]}).sample(seed=1, progress=False)
    predictions = fit.predict({"rows": [(10, 0), (-5, 0)]})
    assert predictions["rows.2"].mean == pytest.approx([20, -10], abs=0.1)


@pytest.mark.parametrize("line", ["b = (a, 2).1", "b = 2i * a", "b = abs(fft([a, a]'))", "complex b = a"])
def test_the_short_form_points_to_the_block_form(line):
    with pytest.raises(bmod.BmodError, match="only in the block form"):
        bmod.compile(f"a ~ normal(0, 1)\n{line}")
