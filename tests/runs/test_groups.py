import json
import os
import signal
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from running import assert_same_draws, started, wait_for

import bmod
from bmod.cli import cli
from bmod.compiler.engines.native.prepared import Prepared
from bmod.runs.processes import local_workers

MEAN = """
data { int N; vector<lower=0>[N] y; real scale; }
parameters { real mu; }
model { mu ~ normal(0, 10); y ~ normal(mu, scale); }
generated quantities { vector[N] residual = y - mu; }
"""
QUIET = {"seed": 1, "threads": 1, "progress": False}


@pytest.fixture
def table(folder):
    """Groups on both sides of the size up to which a plain fit compiles its length in, shuffled."""
    rng = np.random.default_rng(0)
    sites = rng.permutation(np.repeat(["north", "south", "east,far", "west"], [1, 7, 40, 12]))
    table = pl.DataFrame({"site": sites, "y": rng.uniform(0, 3, len(sites)) + 5 * (sites == "west")})
    table.write_csv("m.csv")
    Path("m.stan").write_text(MEAN)
    Path("scale.json").write_text('{"scale": 2}')
    return table


def test_each_group_gets_its_exact_posterior_from_one_compilation(table, monkeypatch):
    compiled, compile = [], Prepared.compile
    monkeypatch.setattr(
        Prepared, "compile", lambda *given, **more: compiled.append(1) or compile(*given, **more)
    )
    fit = bmod.sample_by("m.stan", ["m.csv", "scale.json"], "site", **QUIET)

    assert len(compiled) == 3  # Preparation, the gradient and the generated quantities.
    assert fit.trustworthy
    for (site,), rows in table.group_by("site"):
        y = rows["y"].to_numpy()
        precision = len(y) / 4 + 1 / 100
        row = fit.summary()[f"mu[{site}]"]
        assert row["mean"] == pytest.approx(y.sum() / 4 / precision, abs=0.2 * precision**-0.5)
        assert row["sd"] == pytest.approx(precision**-0.5, rel=0.15)
        last = f'residual["{site}",{len(y)}]' if "," in site else f"residual[{site},{len(y)}]"
        assert fit.summary()[last]["mean"] == pytest.approx(y[-1] - row["mean"])
    assert_same_draws(bmod.open_fit(fit.save()), fit)


def test_a_groups_draws_depend_on_neither_the_others_nor_the_threads(table):
    def draws(rows, threads):
        data = [rows, {"scale": 2}]
        return bmod.sample_by("m.stan", data, "site", draws=20, keep="mu", **QUIET | {"threads": threads})[
            "mu"
        ]

    west = table.filter(site="west").to_dict(as_series=False)
    np.testing.assert_array_equal(draws(table, 3)[..., 3], draws(west, 1)[..., 0])


def test_failing_groups_are_reported_by_their_rows_and_spare_the_rest(table):
    Path("m.csv").write_text("site,y\na,oops\na,1\nb,1\nc,2\nb,2.5\nc,-1\nd,\nB,3\n")
    done = CliRunner().invoke(
        cli, "sample m.stan --data m.csv --data scale.json --by site --seed 1 --json --keep mu"
    )
    result = json.loads(done.stdout)

    assert done.exit_code == 3
    assert list(result["summary"]) == ["mu[B]", "mu[b]"]
    assert "They are two labels" in done.stderr
    assert "row 2, column 'y' of m.csv is 'oops', not a number" in result["failed"]["a"]
    assert "row 7, column 'y' of m.csv" in result["failed"]["c"]
    assert "row 8, column 'y' of m.csv is missing" in result["failed"]["d"]
    assert "The fit of site c failed" in CliRunner().invoke(cli, ["summary", result["output"]]).stdout


def test_the_short_form_has_each_groups_own_labels_and_gaps(folder):
    Path("m.bmod").write_text(
        "data shop, y, base\nlevel[shop] ~ normal(base, 100)\ny ~ normal(level[shop], 0.01)"
    )
    Path("m.csv").write_text("town,shop,y\n1,007,1\n1,b,2\n2,b,3\n2,c,4\n2,c,\n3,007,5\n")
    Path("towns.csv").write_text("town,base\n3,0\n2,1\n1,2\n")
    fit = bmod.sample_by("m.bmod", ["m.csv", "towns.csv"], "town", draws=200, **QUIET)

    means = {name: round(row["mean"]) for name, row in fit.summary().items() if name.startswith("level")}
    assert means == {"level[1,007]": 1, "level[1,b]": 2, "level[2,b]": 3, "level[2,c]": 4, "level[3,007]": 5}
    assert any(note.startswith("In town 2:") for note in fit.run.notes)


@pytest.mark.parametrize(("backend", "chains"), [("nuts", 4), ("laplace", 1)])
def test_a_group_without_parameters_joins_the_others(folder, backend, chains):
    Path("m.stan").write_text(
        """data { int N; vector[N] y; } parameters { vector[N - 1] d; } model { d ~ normal(y[2:], 0.01); }
        generated quantities { real total = y[1] + sum(d); }"""
    )
    fit = bmod.sample_by("m.stan", {"g": ["a", "b", "b"], "y": [1, 2, 3]}, "g", backend, draws=50, **QUIET)

    np.testing.assert_allclose(fit["total"], np.tile([1, 5], (chains, 50, 1)), atol=0.1)
    assert (fit.run.chains, fit.run.markov) == (chains, backend == "nuts")


def test_imputed_values_are_kept_though_some_groups_have_none(folder):
    Path("m.bmod").write_text("data x, y\nx ~ normal(0, 9)\ns ~ normal(0, 1)\ny ~ normal(x + s / 99, 0.1)")
    Path("m.csv").write_text("g,x,y\na,1,1\nb,1,1\nb,,7\nc,2,2\n")
    fit = bmod.sample_by("m.bmod", "m.csv", "g", draws=50, keep="x_imputed", **QUIET)

    assert {name: round(row["mean"]) for name, row in fit.summary().items()} == {"x_imputed[b,2]": 7}
    assert not fit.run.failed
    with pytest.raises(bmod.BmodError, match="no variable 'z_imputed'"):
        bmod.sample_by("m.bmod", "m.csv", "g", keep="z_imputed", **QUIET)


def test_the_group_is_the_first_index_of_a_tuple(folder):
    Path("m.stan").write_text(
        """data { int N; vector[N] y; }
        generated quantities { tuple(real, vector[1]) t = (y[1], y[:1]); array[N] tuple(real, int) r;
          for (n in 1:N) r[n] = (y[n], n); complex z = y[1]; }"""
    )
    fit = bmod.sample_by(
        "m.stan", {"g": ["a", "b", "b"], "y": [4, 5, 6]}, "g", draws=5, keep="t,r,z", **QUIET
    )

    means = [fit.summary()[name]["mean"] for name in ("t[b].1", "t[a].2[1]", "r[b,2].1", "z[b].real")]
    assert means == [5, 4, 6, 5]


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        ("m.csv", {"by": "sight"}, "did you mean 'site'"),
        ("m.csv", {}, "no group could be fitted.*'scale' is missing"),
        (["m.csv", "scale.json"], {"by": "scale"}, "must be a column"),
        ({"site": ["a", None], "y": [1, 2], "scale": 1}, {}, "is missing"),
        (["m.csv", "scale.json"], {"draws": 10**12}, "do not fit in memory"),
        (["m.csv", "scale.json"], {"ess": 500}, "ess cannot be set"),
    ],
)
def test_mistakes_are_refused_before_any_fit(table, data, settings, message):
    with pytest.raises(bmod.BmodError, match=message):
        bmod.sample_by("m.stan", data, **{"by": "site"} | settings)


def test_a_stopped_run_keeps_its_groups_and_leaves_no_worker(table):
    """The later groups never end: some in the worker processes, and some waiting for them."""
    Path("m.stan").write_text(
        MEAN.replace("model {", "model { real z = mu; while (y[1] > 99 && z < 9) z = sin(z); target += z;")
    )
    Path("m.csv").write_text("site,y\na,1\nb,2\n" + "".join(f"c{k},100\n" for k in range(10)))
    before = """
from bmod.runs import groups, keeping
keeping.CHECKPOINT_SECONDS, groups._WORTH_PROCESSES, groups._SAVING_SHARE = 0, 1, 1e9"""
    line = "sample m.stan --data m.csv --data scale.json --by site --seed 1 --threads 2 --output a.nc"
    with started(line, before) as process:
        wait_for(
            lambda: (
                Path("a.nc").exists()
                and Path("a.nc").stat().st_size
                and "mu[b]" in bmod.open_fit("a.nc").summary()
            ),
            process,
        )
        process.send_signal(signal.SIGINT)
        errors = process.communicate()[1]  # It ends when no process has the pipes any more.

    assert (process.returncode, "Traceback" in errors) == (130, False)
    assert "Saved the first 2 groups as a.nc" in errors
    assert "stopped after 2 of 12 groups" in bmod.open_fit("a.nc").warnings[0]


def test_tables_in_different_orders_are_not_paired(folder):
    Path("m.stan").write_text(MEAN.replace("real scale", "vector[N] scale"))
    Path("y.csv").write_text("id,site,y\n1,a,1.5\n2,a,2.5\n3,b,0.5\n")
    Path("scale.csv").write_text("id,scale\n3,1\n1,2\n2,3\n")
    with pytest.raises(bmod.BmodError, match="are in different orders"):
        bmod.sample_by("m.stan", ["y.csv", "scale.csv"], "site", **QUIET)


def test_ctrl_c_does_not_reach_a_worker_that_is_still_starting():
    with local_workers(1) as pool:
        future = pool.submit(abs, -3)
        for worker in pool._processes.values():
            os.kill(worker.pid, signal.SIGINT)
        assert future.result() == 3
    assert signal.SIGINT not in signal.pthread_sigmask(signal.SIG_BLOCK, [])
