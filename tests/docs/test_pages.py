"""Follows each page from top to bottom, in a folder of its own that has the examples.

Python is run, and so are bmod's commands, whose output must agree with any that the page shows. A model is
saved where the page says so, and must at least parse. Of the commands that install, take minutes or need a
cluster, only the targets, extras, scripts and flags are checked.
"""

import re
import shlex
import shutil
import tomllib
from pathlib import Path

import pytest
from click.testing import CliRunner

from bmod.cli import cli

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(?:[Ss]ave this as `(\S+)`:\n\n)?```(\w*)\n((?s:.*?))```")
ROW = re.compile(r"^(\S+) +(-?[\d.]+) +([\d.]+) .*\n", re.MULTILINE)  # A name, an estimate, and its spread.
MANUAL = [page for page in PAGES if page.name != "architecture.md"]  # Its code is quoted from the source.


def run(line):
    words = shlex.split(line, comments=True)
    assert words[0] in ("bmod", "make", "pip", "python", "dask")
    if words[0] != "bmod":
        return None
    if "--cluster" in words:
        words = [*words, "--help"]
    redirect, file = words[-2:] if words[-2] in ("<", ">") else (None, None)
    done = CliRunner().invoke(
        cli,
        words[1:-2] if redirect else words[1:],
        input=Path(file).read_bytes() if redirect == "<" else None,
        catch_exceptions=False,
    )
    assert done.exit_code in (0, 3), done.output  # A verdict counts only where the page shows it.
    if redirect == ">":
        Path(file).write_bytes(done.stdout_bytes)
    return done.output


def assert_agrees(printed, shown):
    estimates = {name: float(estimate) for name, estimate, _ in ROW.findall(printed)}
    for name, estimate, spread in ROW.findall(shown):
        assert estimates[name] == pytest.approx(float(estimate), abs=0.2 * float(spread))
    for line in ROW.sub("", shown).splitlines():
        assert " ".join(line.split()) in " ".join(printed.split())


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.name)
def test_a_page_runs_as_written(page, folder, examples, capsys, monkeypatch):
    monkeypatch.setattr("secrets.randbits", lambda bits: 1)  # The seed, where the page gives none.
    shutil.copytree(examples, folder / "examples")
    names = {}
    for file, language, text in BLOCK.findall(page.read_text("utf-8")):
        if file:
            Path(file).write_text(text, "utf-8")
        if language in ("", "stan") and "~" in text:
            assert CliRunner().invoke(cli, "fmt -", input=text).exit_code == 0, text
        elif language == "python":
            exec(text, names)
        elif language == "output":  # Of the Python before it.
            assert_agrees(capsys.readouterr().out, text)
        elif language == "sh":
            for line in text.splitlines():
                run(line)
        elif language == "console":
            for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
                line, shown = step.split("\n", 1)
                assert_agrees(run(line), shown)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_what_a_page_names_exists(page):
    text = page.read_text("utf-8")
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"]
    assert set(re.findall(r"'(?:bmod|\.)\[(\w+)\]'", text)) <= set(extras)
    for target in re.findall(r"(?m)(?:^|`)make (\w+)(?:`| +#|$)", text):
        assert f"\n{target}:" in (ROOT / "Makefile").read_text("utf-8")
    for script in re.findall(r"python (\S+\.py)", text):
        assert (ROOT / script).is_file()
    for path, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)(?:#([\w-]+))?\)", BLOCK.sub("", text)):
        linked = page.parent / (path or page.name)
        assert linked.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text("utf-8"))
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]
