"""The commands that make outcomes: from a fit, and from the prior."""

from pathlib import Path
from typing import Any

import click

import bmod

from .cluster import cluster_option
from .group import FILE, all_option, cli, data_option, json_option, model_argument, threads_option
from .outcome import refuse_replacing, show_json, tell


@cli.command()
@click.argument("path", metavar="FIT", type=FILE)
@click.option(
    "--data",
    type=FILE,
    metavar="FILE",
    multiple=True,
    required=True,
    help="The new rows: CSV, TSV, xlsx, Parquet or JSON; repeat to merge.",
)
@click.option(
    "--output", type=FILE, metavar="FILE", help="A .csv or .parquet file.  [default: FIT-DATA.csv beside FIT]"
)
@click.option(
    "--review-above",
    type=float,
    help="Flag the rows whose epistemic part is above this.  [default: from the rows of the fit]",
)
@click.option("--draws", type=int, help="Use only this many of the fit's draws.  [default: all]")
@click.option("--seed", type=int, help="For what must be drawn.  [default: the fit's]")
@threads_option
@cluster_option
def predict(path: Path, data: tuple[Path, ...], output: Path | None, **settings: Any) -> None:
    """Predict the outcomes of new rows from a saved FIT, and flag those that need review."""
    from bmod.prediction.table import check_ending
    from bmod.results import check_writable

    output = output or path.with_name(f"{path.stem}-{data[0].stem}.csv")
    refuse_replacing(output, path, *data)
    check_ending(output)
    check_writable(output, "the predictions")
    fit = bmod.open_fit(path)
    predictions = fit.predict(data, **settings)
    click.echo(f"{predictions}\n\nSaved as {click.format_filename(predictions.save(output))}")
    if not fit.trustworthy:
        tell("warning", f"the fit is not to be trusted, so neither are these: {fit.warnings[0]}")


@cli.command()
@model_argument
@data_option
@click.option("--draws", default=1000, show_default=True, help="How many data sets to simulate.")
@click.option("--seed", type=int, help="The same seed gives the same draws.  [default: a random one]")
@click.option("--output", type=FILE, metavar="FILE", help="Save the draws: as .csv, .parquet, or a .nc fit.")
@json_option
@all_option
def simulate(
    model: Path, data: tuple[Path, ...], output: Path | None, as_json: bool, all_rows: bool, **settings: Any
) -> None:
    """Draw the parameters of MODEL from their priors, and the outcomes that those would give."""
    from bmod.data import file_beside
    from bmod.results import check_writable
    from bmod.results.simulated import as_fit

    if output:
        refuse_replacing(output, model, *(data or [file_beside(model)]))
        check_writable(output)
    fit = as_fit(bmod.simulate(model, data or None, **settings))
    saved = output and (fit.save(output) if output.suffix.lower() == ".nc" else fit.export(output)[0])
    if as_json:
        return show_json(fit, saved)
    click.echo(f"{fit.run}\n\n{fit.summary().table() if all_rows else fit.summary()}")
    return click.echo(f"\nSaved as {click.format_filename(saved)}") if saved else None
