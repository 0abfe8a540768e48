"""The commands that draw from a posterior."""

import secrets
import warnings
from pathlib import Path
from typing import Any

import click

import bmod

from .backend_flags import DEFAULT_BACKEND, BackendCommand
from .group import FILE, all_option, cli, data_option, json_option, model_argument
from .outcome import exit_by_verdict, show, show_json


@cli.command(cls=BackendCommand)
@model_argument
@data_option
@click.option("--backend", default=DEFAULT_BACKEND, show_default=True, help="One of `bmod backends`.")
@click.option("--chains", default=4, show_default=True, help="Independent chains.")
@click.option("--draws", type=int, help="Draws kept from each chain.  [default: until --ess is reached]")
@click.option("--ess", type=int, help="The effective sample size to go on for.  [default: 400]")
@click.option("--warmup", type=int, help="Tuning iterations of each chain.  [default: the backend's]")
@click.option(
    "--seed",
    type=click.IntRange(min=0),
    metavar="INTEGER",
    default=lambda: secrets.randbits(31),
    help="The same seed gives the same draws.  [default: a random one, printed and saved]",
)
@click.option("--threads", type=int, help="Threads to use.  [default: one for each core]")
@click.option(
    "--engine",
    type=click.Choice(["native", "autograd"]),
    default="native",
    show_default=True,
    help="Machine code, or the slow NumPy reference.",
)
@click.option("--init", type=FILE, metavar="FILE", help="Initial values: a JSON file, or an earlier fit.")
@click.option(
    "--output", type=FILE, metavar="FILE", help="Where to save the fit.  [default: fits/MODEL-N.nc]"
)
@json_option
@all_option
def sample(
    model: Path, data: tuple[Path, ...], output: Path | None, as_json: bool, all_rows: bool, **settings: Any
) -> None:
    """Sample the posterior of MODEL, judge the fit, and save it."""
    from bmod.data import file_beside
    from bmod.results import FitFileError, check_writable

    check_writable(output)
    loaded = bmod.load(model, data or None, seed=settings["seed"])
    inputs = [model, *(data or [file_beside(model)])]
    if output and output.resolve() in [path.resolve() for path in inputs if path]:
        raise click.BadParameter(f"the fit would replace {output}, which is an input", param_hint="--output")
    with warnings.catch_warnings(action="ignore", category=bmod.BmodWarning):  # The verdict has them all.
        fit = loaded.sample(**settings)
    try:
        saved = fit.save(output)
    except FitFileError:
        if not as_json:
            show(fit, all_rows)  # All that is left of the run.
        raise
    if as_json:
        show_json(fit, saved, loaded.warnings)
    else:
        show(fit, all_rows)
        click.echo(f"\nSaved as {click.format_filename(saved)}")
    exit_by_verdict(fit)
