import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pytest
from click.testing import CliRunner

import bmod
from bmod.cli.commands import cli
from bmod.plugins import Approximated, Backend, discover, option

NORMAL = """data { real m; }
parameters { real x; }
model { x ~ normal(m, 1); }
"""


@pytest.fixture
def run(folder):
    (folder / "m.stan").write_text(NORMAL)
    (folder / "m.json").write_text('{"m": 3}')
    return lambda line: CliRunner().invoke(cli, line, catch_exceptions=False)


def strict_json(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_sample_prints_a_summary_and_a_verdict_that_summary_repeats(run):
    done = run("sample m.stan --seed 1")
    assert done.exit_code == 0
    assert done.stderr.startswith("Using the data in m.json\n")
    report, _, path = done.stdout.partition("\nSaved as ")
    assert Path(path.strip()) == Path("fits/m-1.nc")
    assert "R-hat\nx " in report
    assert "Trust this fit" in report
    assert run("summary fits/m-1.nc").stdout == report


def test_the_command_and_the_api_draw_the_same(run):
    result = strict_json(run("sample m.stan --json --output a.nc --max-depth 7").stdout)
    fit = bmod.load("m.stan").sample(seed=result["seed"], max_depth=7, progress=False)
    assert (result["backend"], result["output"]) == ("nuts", "a.nc")
    assert result["summary"] == dict(fit.summary())
    assert strict_json(run("summary a.nc --json").stdout) == result


def test_json_is_strict_and_alone_on_standard_output(run):
    extra = 'generated quantities { real none = not_a_number(); real one = 1; if (x > 5) print("big"); }'
    Path("m.stan").write_text(NORMAL + extra)
    done = run("sample m.stan --seed 1 --json")
    summary = strict_json(done.stdout)["summary"]
    assert done.exit_code == 0
    assert (summary["none"]["mean"], summary["one"]["mean"], summary["one"]["r_hat"]) == (None, 1, None)
    assert "big" in done.stderr


def test_an_untrustworthy_fit_is_saved_with_status_3(run):
    done = run("sample m.stan --seed 1 --draws 10")
    assert done.exit_code == run("summary fits/m-1.nc").exit_code == 3
    assert "Do not trust this fit" in done.stdout
    assert "warning" not in done.stderr


def test_a_long_summary_is_cut_unless_all_is_asked_for(run, monkeypatch):
    monkeypatch.setenv("LINES", "40")
    Path("m.stan").write_text("parameters { vector[60] x; } model { x ~ normal(0, 1); }")
    assert run("sample m.stan --seed 1").stdout.count("\nx[") == 30
    assert run("summary fits/m-1.nc --all").stdout.count("\nx[") == 60


def test_data_files_merge(run):
    Path("m.stan").write_text(NORMAL.replace("real m;", "real m; real s;").replace("m, 1", "m, s"))
    Path("s.json").write_text('{"s": 0.01}')
    x = strict_json(run("sample m.stan --data m.json --data s.json --seed 1 --json").stdout)["summary"]["x"]
    assert (x["mean"], x["sd"]) == pytest.approx((3, 0.01), abs=0.001)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("m.stan", NORMAL.replace("(m,", "(mm,"), "m.stan:3:20"),
        ("m.stan", "data y\nmu ~ normal(0, 1)\ny ~ normal(nu, 1)\n", "'nu' is not defined"),
        ("m.json", '{"m": "[red]3[/red]"}', "m in m.json is the text '[red]3[/red]'"),
        ("m.json", '{"M": 3}', "did you mean 'M'?"),
    ],
)
@pytest.mark.parametrize("command", ["sample", "check"])
def test_a_fault_in_the_model_or_data_is_status_1(run, command, name, text, expected):
    Path(name).write_text(text)
    done = run(f"{command} m.stan")
    assert (done.exit_code, done.stdout) == (1, "")
    assert expected in done.stderr
    assert not Path("fits").exists()


@pytest.mark.parametrize(
    ("line", "status", "expected"),
    [
        ("sample absent.stan", 1, "absent.stan"),
        ("sample .", 1, "cannot read"),
        ("sample empty.stan", 1, "nothing to sample"),
        ("sample m.stan --data m.csv", 1, "cannot read the data file m.csv"),
        ("sample absent.stan --output m.json/a.nc", 1, "cannot save the fit"),
        ("summary m.stan", 1, "not a bmod fit"),
        ("sample", 2, "MODEL"),
        ("sample m.stan --backend nut", 2, "did you mean 'nuts'?"),
        ("sample m.stan --backend", 2, "--backend"),
        ("sample m.stan --target-acept 0.9", 2, "--target-accept"),
        ("sample m.stan --target-accept 2", 2, "between 0 and 1"),
        ("sample m.stan --chains 0", 2, "chains"),
        ("sample m.stan --seed -1", 2, "--seed"),
        ("sample m.stan --output m.json", 2, "would replace m.json"),
        ("sample m.stan --output ./m.stan", 2, "would replace m.stan"),
    ],
)
def test_a_mistake_has_a_message_and_a_status(run, line, status, expected):
    Path("empty.stan").touch()
    done = run(line)
    assert (done.exit_code, done.stdout) == (status, "")
    assert expected in done.stderr


def test_check_goes_as_far_as_the_data_allows(run):
    assert run("check m.stan").stdout == "m.stan: valid, with 1 unconstrained parameter\n"
    Path("m.json").unlink()
    done = run("check m.stan")
    assert done.exit_code == 0
    assert "give --data" in done.stdout
    assert "needs data for 'm'" in run("sample m.stan").stderr


def test_a_warning_about_the_model_is_shown_once_and_reaches_the_json(run):
    Path("m.stan").write_text("parameters { real<lower=0, upper=1> idle; }")
    done = run("sample m.stan --seed 1 --json")
    assert done.stderr.count("warning: m.stan:1:") == 1
    assert "idle" in strict_json(done.stdout)["warnings"][-1]


@dataclass(frozen=True)
class GuessOptions:
    centre_at: float | None = option(None, "Where to guess.")
    negate: bool = option(False, "Guess the opposite.")
    width: Literal[1, 2] = option(1, "How widely.")


@dataclass
class Guess:
    target: object
    options: GuessOptions

    def fit(self, draws, rng):
        guesses = rng.normal(self.options.centre_at or 0, self.options.width, (draws, 1))
        return Approximated(-guesses if self.options.negate else guesses)


def test_a_backends_flags_follow_from_its_options(run, monkeypatch):
    monkeypatch.setitem(discover().backends, "guess", Backend("guess", "Guesswork", GuessOptions, Guess))
    monkeypatch.setitem(discover().providers, "guess", "guesser")
    assert "Guesswork (guesser)" in run("backends").stdout
    assert "--target-accept" in run("sample --help").stdout
    assert "--negate / --no-negate" in run("sample --help --backend guess").stdout
    assert run("sample m.stan --backend guess --target-accept 0.9").exit_code == 2

    done = run("sample --centre-at 50 --negate m.stan --backend=guess --width 2 --seed 1 --json")
    x = strict_json(done.stdout)["summary"]["x"]
    assert (x["mean"], x["sd"]) == pytest.approx((-50, 2), abs=0.2)


def test_a_backend_cannot_take_one_of_our_flags(run, monkeypatch):
    @dataclass
    class Options:
        seed: int = 0

    monkeypatch.setitem(discover().backends, "clash", Backend("clash", "", Options, Guess))
    assert "cannot have an option called 'seed'" in run("sample m.stan --backend clash").stderr
