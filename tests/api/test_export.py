import codecs
import csv
from pathlib import Path

import arviz
import cmdstanpy
import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from made_up import made_up_fit, noise

import bmod
from bmod.cli.commands import cli
from bmod.elements import Axis

SITE = Axis("site", ("=1+1", "-2", "@a", "-2+b", 'é, "c"'))


@pytest.fixture
def fit(folder):
    odd = noise(3)
    odd[0, 0] = np.nan, np.inf, -np.inf
    return made_up_fit(
        {"mu": noise(), "m": noise(2, 5), "none": noise(0), "pair": noise(5, 5), "v": noise(1)},
        {"odd": odd, "count": (noise() > 0).astype(np.int64)},
        axes={"m": (None, SITE), "pair": (SITE, SITE), "v": (Axis("draw", ("a",)),)},
    )


def test_labels_survive_the_fit_file(fit):
    again = bmod.open_fit(fit.save("a.nc"))
    assert (again.axes, list(again.summary())) == (fit.axes, list(fit.summary()))
    assert 'm[2,"é, "c""]' in again.summary()
    assert arviz.from_netcdf("a.nc").posterior["v"].dims == ("chain", "draw", "draw_2")


def test_the_tidy_table_has_every_draw_exactly(fit):
    for table in (
        pl.read_parquet(*fit.export("a.parquet")),
        pl.read_csv(*fit.export("a.csv"), infer_schema_length=None),
    ):
        assert table.columns == ["chain", "draw", "variable", "site", "site_2", "draw_2", "index_1", "value"]
        for name, draws in fit.items():
            np.testing.assert_array_equal(table.filter(variable=name)["value"], draws.ravel())
        row = table.filter(variable="m", chain=4, draw=7, index_1=2, site=SITE.labels[4])
        assert row["value"].item() == fit["m"][3, 6, 1, 4]


def test_labels_stay_text_in_a_spreadsheet(fit):
    with fit.export("a.csv")[0].open(encoding="utf-8-sig", newline="") as file:
        assert {row["site"] for row in csv.DictReader(file)} == {"", "'=1+1", "-2", "'@a", "'-2+b", 'é, "c"'}
    assert set(pl.read_parquet(*fit.export("a.parquet"))["site"]) == {None, *SITE.labels}


def assert_stan_tools_read(fit):
    fit.export("stan", "stan")
    tree = arviz.from_cmdstanpy(theirs := cmdstanpy.from_output_files("stan"))
    for name in (name for name in fit if fit[name].size):
        np.testing.assert_array_equal(theirs.stan_variable(name), np.concatenate(fit[name]))
        np.testing.assert_array_equal(tree.posterior[name], fit[name])
    return theirs, tree


def test_stan_tools_read_draws_without_statistics(fit):
    assert_stan_tools_read(fit)


def test_stan_tools_read_a_run_of_nuts(folder):
    funnel = (
        "parameters { real s; matrix[2, 3] m; } model { s ~ normal(0, 3); to_vector(m) ~ normal(0, exp(s)); }"
    )
    with pytest.warns(bmod.BmodWarning):
        fit = bmod.compile(funnel).sample(chains=2, draws=200, warmup=20, seed=1, progress=False)
    theirs, tree = assert_stan_tools_read(fit)
    assert theirs.divergences.tolist() == fit.stats["diverging"].sum(axis=1).tolist()
    for name in ("lp", "diverging", "tree_depth", "energy"):
        np.testing.assert_array_equal(tree.sample_stats[name], fit.stats[name])


@pytest.mark.parametrize(
    ("flags", "status", "expected"),
    [
        ("", 0, "m-draws.csv"),
        ("--format parquet", 0, "m-draws.parquet"),
        ("--format stan", 0, "chain_4.csv"),
        ("--output new/a.parquet", 0, "a.parquet"),
        ("--output a.xlsx", 2, "no format 'xlsx'"),
        ("--output m.nc --format csv", 2, "would replace m.nc"),
        ("--output m.nc/a.csv", 1, "cannot save"),
        ("--output old --format stan", 1, "earlier export"),
    ],
)
def test_the_command(folder, flags, status, expected):
    made_up_fit({"mu": noise()}).save("m.nc")
    Path("old").mkdir()
    Path("old/chain_5.csv").touch()
    done = CliRunner().invoke(cli, f"export m.nc {flags}", catch_exceptions=False)
    assert (done.exit_code, expected in done.output) == (status, True)
    assert all(Path(line.removeprefix("Saved as ")).stat().st_size for line in done.stdout.splitlines())


@pytest.mark.parametrize("column", ["dose mg/L", "/x", ".", "", "*", "^a$", "=1+1", "région"])
def test_groups_may_come_from_a_column_of_any_name(folder, column):
    fit = made_up_fit({"mu": noise(2)}, axes={"mu": (Axis(column, ("a", "b")),)})
    again = bmod.open_fit(fit.save("a.nc"))

    assert again.axes == fit.axes
    assert arviz.from_netcdf("a.nc").posterior["mu"].shape == fit["mu"].shape
    assert pl.read_parquet(*again.export("a.parquet")).columns[3] == column
    content = again.export("a.csv")[0].read_bytes()
    header, first, *_ = csv.reader(content.decode("utf-8-sig").splitlines())
    assert header[3] == "'" * column.startswith("=") + column
    assert first == ["1", "1", "mu", "a", repr(float(fit["mu"][0, 0, 0]))]
    assert content.startswith(codecs.BOM_UTF8) != column.isascii()


def test_stan_tools_read_outcomes_that_are_expressions(folder):
    names = {"y_2": "-y", "y": "y", "pow_y_0_5": "pow(y, 0.5)"}
    fit = made_up_fit({name: noise(2) + k for k, name in enumerate(names.values())})
    fit.export("stan", "stan")

    for title, name in names.items():
        theirs = cmdstanpy.from_output_files("stan").stan_variable(title)
        np.testing.assert_array_equal(theirs, np.concatenate(fit[name]))
