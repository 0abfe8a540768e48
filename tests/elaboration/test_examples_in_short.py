"""Each example in short form against a twin in block form, and its expansion in Stan itself."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import stanli
from click.testing import CliRunner

import bmod
from bmod.cli.commands import cli

pytestmark = pytest.mark.filterwarnings("ignore:.*is missing in")

TWINS = sorted(Path(__file__).with_name("twins").glob("*.stan"))
CODES = {"no": 0, "yes": 1, "none": 1, "slight": 2, "good": 3, "complete": 4}


def recoded(path):
    """The complete rows, as a Stan user would prepare them."""
    rows = [row for row in csv.DictReader(path.read_text().splitlines()) if all(row.values())]
    data = {"N": len(rows)}
    for name in rows[0]:
        cells = [row[name] for row in rows]
        codes = {label: k for k, label in enumerate(sorted(set(cells)), 1)} | CODES
        data[name] = [codes[cell] if cell.isalpha() else float(cell) for cell in cells]
    return data


def test_every_example_has_a_twin(examples):
    assert [twin.stem for twin in TWINS] == sorted(path.stem for path in examples.glob("short/*.bmod"))


@pytest.mark.parametrize("twin", TWINS, ids=lambda path: path.stem)
def test_an_example_has_the_density_of_its_twin_and_of_its_expansion(twin, examples, folder):
    path = examples / "short" / f"{twin.stem}.bmod"
    short, block = bmod.load(path), bmod.load(twin, recoded(path.with_suffix(".csv")))
    printed = CliRunner().invoke(cli, ["expand", str(path), "--save-data", "data.json"])
    Path("model.stan").write_text(printed.stdout)
    stan = stanli.Model(stan_file="model.stan", data=json.loads(Path("data.json").read_text()))
    for x in np.random.default_rng(1).normal(0, 0.5, (3, block.dim)):
        value, gradient = short.value_and_grad(x)
        assert value == pytest.approx(block.value_and_grad(x)[0], rel=1e-10)
        np.testing.assert_allclose(gradient, block.value_and_grad(x)[1], rtol=1e-8)
        np.testing.assert_allclose(gradient, stan.log_prob_grad(x)[1], rtol=1e-6)  # Stan drops constants.


def test_a_fit_has_the_labels_and_the_source_that_the_user_wrote(examples):
    path = examples / "short" / "logistic.bmod"
    fit = bmod.load(path).sample(seed=1, progress=False)
    assert fit.run.source == path.read_text()
    assert fit.summary()["effect[complaints]"]["hdi_high"] < 0 < fit.summary()["effect[tenure]"]["hdi_low"]


def test_the_readme_shows_a_real_model(examples):
    assert (examples / "short" / "counts.bmod").read_text() in (examples.parent / "README.md").read_text()


def test_expand_does_not_replace_its_input(folder):
    Path("m.bmod").write_text("data y\nm ~ normal(0, 1)\ny ~ normal(m, 1)")
    Path("m.json").write_text('{"y": [1, 2]}')
    assert CliRunner().invoke(cli, ["expand", "m.bmod", "--save-data", "m.json"]).exit_code == 2
    assert Path("m.json").read_text() == '{"y": [1, 2]}'


def test_a_program_in_block_form_does_not_import_elaboration(examples):
    script = "import sys, bmod; bmod.load(sys.argv[1]); assert 'bmod.compiler.elaboration' not in sys.modules"
    subprocess.run([sys.executable, "-c", script, examples / "line.stan"], check=True)
