"""The commands that draw from a posterior."""

import secrets
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

import bmod

from .backend_flags import DEFAULT_BACKEND, BackendCommand
from .cluster import cluster_option
from .group import FILE, all_option, cli, data_option, json_option, model_argument, threads_option
from .outcome import exit_by_verdict, refuse_replacing, show, show_json


@cli.command(cls=BackendCommand)
@model_argument
@data_option
@click.option("--by", metavar="COLUMN", help="Fit the model to each group of rows that share a label there.")
@click.option("--backend", default=DEFAULT_BACKEND, show_default=True, help="One of `bmod backends`.")
@click.option("--chains", default=4, show_default=True, help="Independent chains.")
@click.option("--draws", type=int, help="Draws of each chain.  [default: until --ess is reached]")
@click.option("--ess", type=int, help="The effective sample size to go on for.  [default: 400]")
@click.option("--warmup", type=int, help="Tuning iterations of each chain.  [default: the backend's]")
@click.option(
    "--seed",
    type=click.IntRange(min=0),
    metavar="INTEGER",
    default=lambda: secrets.randbits(31),
    help="The same seed gives the same draws.  [default: a random one, printed and saved]",
)
@click.option("--thin", default=1, show_default=True, help="Keep one of every so many draws.")
@click.option("--keep", multiple=True, metavar="NAMES", help="Keep only these variables, as in a,b.")
@threads_option
@cluster_option
@click.option(
    "--engine",
    type=click.Choice(["native", "autograd", "jax"]),
    default="native",
    show_default=True,
    help="Machine code, the slow NumPy reference, or JAX.",
)
@click.option("--init", type=FILE, metavar="FILE", help="Initial values: a JSON file, or an earlier fit.")
@click.option(
    "--output", type=FILE, metavar="FILE", help="Where to save the fit.  [default: fits/MODEL-N.nc]"
)
@json_option
@all_option
def sample(
    model: Path,
    data: tuple[Path, ...],
    by: str | None,
    output: Path | None,
    as_json: bool,
    all_rows: bool,
    **settings: Any,
) -> None:
    """Sample the posterior of MODEL, judge the fit, and save it."""
    from bmod.data import file_beside
    from bmod.results import check_writable

    check_writable(output)
    refuse_replacing(output, model, *(data or [file_beside(model) if model.is_file() else None]))
    settings |= {"keep": settings["keep"] or None, "output": output or True}
    if by is None:
        loaded = bmod.load(model, data or None, seed=settings["seed"])
        _conclude(lambda: loaded.sample(**settings), as_json, all_rows, loaded.warnings)
    else:
        from bmod.runs.groups import sample_by

        _conclude(lambda: sample_by(model, data or None, by, processes=True, **settings), as_json, all_rows)


@cli.command()
@click.argument("path", metavar="FIT", type=FILE)
@click.option("--draws", type=int, help="Go on until each chain has made this many in all.")
@click.option("--ess", type=int, help="Go on until the chains reach this effective sample size.")
@threads_option
@cluster_option
@click.option("--output", type=FILE, metavar="FILE", help="Where to save the fit.  [default: FIT itself]")
@json_option
@all_option
def resume(path: Path, as_json: bool, all_rows: bool, **settings: Any) -> None:
    """Finish the run that left FIT, or take a finished one further."""
    from bmod.runs.resuming import resume

    _conclude(lambda: resume(path, **settings), as_json, all_rows)


def _conclude(
    run: Callable[[], bmod.Fit], as_json: bool, all_rows: bool, remarks: Sequence[str] = ()
) -> None:
    from bmod.runs.fitting import VerdictWarning
    from bmod.runs.place import UnsavedError
    from bmod.runs.signals import unwinding

    try:
        with unwinding(KeyboardInterrupt), warnings.catch_warnings(action="ignore", category=VerdictWarning):
            fit = run()
    except UnsavedError as error:
        if not as_json:
            show(error.fit, all_rows)  # It may be all that is left of the run.
        raise
    if as_json:
        show_json(fit, fit.path, remarks)
    else:
        show(fit, all_rows)
        click.echo(f"\nSaved as {click.format_filename(str(fit.path))}")
    exit_by_verdict(fit)
