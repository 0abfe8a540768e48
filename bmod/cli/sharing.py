"""The commands that take a fit further: report, comparison and calibration."""

import json
from pathlib import Path

import click

import bmod

from .group import FILE, cli, json_option


@cli.command()
@click.argument("path", metavar="FIT", type=FILE)
@click.option("--output", type=FILE, metavar="FILE", help="Where to write.  [default: beside FIT, as .html]")
@click.option("--title", help="The page's heading.  [default: the model's file name]")
def report(path: Path, output: Path | None, title: str | None) -> None:
    """Write one self-contained HTML page about a saved FIT."""
    fit = bmod.open_fit(path)
    output = output or path.with_suffix(".html")
    if output.resolve() == path.resolve():
        raise click.BadParameter(f"the report would replace the fit {path}", param_hint="--output")
    click.echo(f"Saved as {click.format_filename(fit.report(output, title))}")


@cli.command()
@click.argument("paths", metavar="FIT FIT...", type=FILE, nargs=-1)
@click.option("--outcome", metavar="NAME", help="Score only this outcome.  [default: all of them]")
@json_option
def compare(paths: tuple[Path, ...], outcome: str | None, as_json: bool) -> None:
    """Rank saved fits of the same data by how well they predict (PSIS-LOO), best first."""
    comparison = bmod.compare(paths, outcome)
    if as_json:
        scores = {name: score._asdict() for name, score in comparison.items()}
        click.echo(
            json.dumps({"fits": scores, "verdict": comparison.verdict(), "warnings": comparison.warnings})
        )
    else:
        click.echo(comparison)
