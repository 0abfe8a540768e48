import csv
import json

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from made_fits import fit_with

from bmod.cli import cli

SOURCE = """data g, mass = "Body mass (g)", y
s ~ exponential(1); a[g] ~ normal(0, s); y ~ normal(a[g] + mass, 1)"""


@pytest.fixture
def saved(folder):
    draws = {"s": np.ones(500), "a": np.random.default_rng(1).normal([1, 2], 0.1, (500, 2))}
    fit_with(SOURCE, {"g": ["é", "z"], "Body mass (g)": [0, 10], "y": [1, 2]}, **draws).save("fit.nc")
    (folder / "new.csv").write_text("id,g,Body mass (g),note\n007,é,-1.5,=1+1\n008,new,2,\n", "utf-8")
    return folder


def run(*words):
    return CliRunner().invoke(cli, words, catch_exceptions=False)


def test_a_row_comes_out_for_each_that_goes_in(saved):
    result = run("predict", "fit.nc", "--data", "new.csv")
    with (saved / "fit-new.csv").open(encoding="utf-8-sig") as file:
        first, second = csv.DictReader(file)
    assert result.exit_code == 0
    assert "1 of 2 rows needs review" in result.stdout
    assert list(first)[4:] == [
        "mean",
        "sd",
        "aleatoric_sd",
        "epistemic_sd",
        "lower",
        "upper",
        "review",
        "reason",
    ]
    assert list(first.values())[:4] == ["007", "é", "-1.5", "'=1+1"]
    assert float(first["mean"]) == pytest.approx(-0.5, abs=0.03)
    assert [first["review"], second["review"], second["reason"]] == ["false", "true", "g 'new' is new"]


def test_parquet_has_numbers_and_the_threshold_counts(saved):
    result = run("predict", "fit.nc", "--data", "new.csv", "--output", "p.parquet", "--review-above", "0.01")
    table = pl.read_parquet(saved / "p.parquet")
    assert "2 of 2 rows need review" in result.stdout
    assert (table["id"].to_list(), table["Body mass (g)"].to_list()) == (["007", "008"], [-1.5, 2])


def test_a_column_of_the_input_is_never_replaced(saved):
    (saved / "new.csv").write_text("g,Body mass (g),mean\nz,1,5\n")
    run("predict", "fit.nc", "--data", "new.csv", "--output", "p.csv")
    table = pl.read_csv(saved / "p.csv")
    assert (table["mean"][0], table["y_mean"][0]) == (5, pytest.approx(3, abs=0.03))


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--output", "new.csv"], "an input"),
        (["--output", "p.txt"], ".parquet"),
        (["--review-above", "-1"], "0 or more"),
    ],
)
def test_wrong_usage(saved, more, message):
    result = run("predict", "fit.nc", "--data", "new.csv", *more)
    assert result.exit_code == 2
    assert message in result.stderr


def test_simulate_summarises_and_saves_the_prior(examples, folder):
    model = str(examples / "short" / "line.bmod")
    result = json.loads(run("simulate", model, "--seed", "1", "--json", "--output", "prior.csv").stdout)
    table = pl.read_csv("prior.csv").filter(variable="slope")
    assert len(table) == 1000
    assert result["summary"]["slope"]["mean"] == pytest.approx(table["value"].mean())
    assert "score[40]" in result["summary"]
