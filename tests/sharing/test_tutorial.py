"""Follows docs/tutorial.md, and holds what each command prints to what the page shows."""

import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from bmod.cli import cli

TUTORIAL = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text("utf-8")
BLOCK = re.compile(r"(?:Save this as `(.+)`:\n\n)?```(\w*)\n((?s:.*?))```")
ROW = re.compile(r"^(\S+) +(-?[\d.]+) +([\d.]+) .*\n", re.MULTILINE)  # A name, an estimate, and its spread.


def check(command, shown):
    done = CliRunner().invoke(cli, command, catch_exceptions=False)
    assert done.exit_code == 0
    estimates = {name: float(estimate) for name, estimate, _ in ROW.findall(done.stdout)}
    for name, estimate, spread in ROW.findall(shown):
        assert estimates[name] == pytest.approx(float(estimate), abs=0.2 * float(spread))
    for line in ROW.sub("", shown).splitlines():
        assert " ".join(line.split()) in " ".join(done.stdout.split())


def test_the_tutorial(folder, capsys):
    for name, language, text in BLOCK.findall(TUTORIAL):
        if language == "python":
            exec(text, {})
        elif language == "console":
            for step in text.split("$ bmod ")[1:]:
                check(*step.split("\n", 1))
        else:
            (folder / name).write_text(text)
    assert "<h1>Penguin bills</h1>" in (folder / "species.html").read_text("utf-8")
    assert " 15.5 mm" in " ".join(capsys.readouterr().out.split())
