"""The commands. Each imports what it needs when it runs, so that `bmod --help` is instant."""

import secrets
import warnings
from pathlib import Path
from typing import Any

import click

import bmod

from .backend_flags import DEFAULT_BACKEND, BackendCommand
from .outcome import Commands, exit_by_verdict, show, show_json, tell

_FILE = click.Path(path_type=Path, readable=False)  # The API reports a file that cannot be read.

_model = click.argument("model", type=_FILE)
_data = click.option(
    "--data",
    type=_FILE,
    metavar="FILE",
    multiple=True,
    help="CSV, TSV, xlsx, Parquet or JSON; repeat to merge.  [default: MODEL's .json or .csv file]",
)
_json = click.option("--json", "as_json", is_flag=True, help="Print only JSON on standard output.")
_all = click.option("--all", "all_rows", is_flag=True, help="Print every row of a long summary.")


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(bmod.__version__, message="%(prog)s %(version)s")
def cli() -> None:
    """Bayesian inference for Stan programs, compiled to native code.

    Exit status: 0 done, 1 a fault in the model or data, 2 wrong usage, 3 a fit that is not to be
    trusted, 130 interrupted.
    """


@cli.command(cls=BackendCommand)
@_model
@_data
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
@click.option("--init", type=_FILE, metavar="FILE", help="Initial values: a JSON file, or an earlier fit.")
@click.option(
    "--output", type=_FILE, metavar="FILE", help="Where to save the fit.  [default: fits/MODEL-N.nc]"
)
@_json
@_all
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


@cli.command()
@_model
@_data
def check(model: Path, data: tuple[Path, ...]) -> None:
    """Check MODEL, and its data if there is any, without sampling."""
    from bmod.data import NoDataError

    try:
        dim = bmod.load(model, data or None).dim
    except NoDataError:
        result = "valid as far as its text shows; give --data to check the rest"
    else:
        result = f"valid, with {dim} unconstrained parameter{'s' * (dim != 1)}"
    click.echo(f"{click.format_filename(model)}: {result}")


@cli.command()
@_model
@_data
@click.option("--save-data", type=_FILE, metavar="FILE", help="Write the program's data there, as Stan JSON.")
def expand(model: Path, data: tuple[Path, ...], save_data: Path | None) -> None:
    """Print MODEL as a program that Stan itself accepts."""
    from bmod.data import file_beside
    from bmod.data.stan_json import write_json

    program, arrays = bmod.expand(model, data or None)
    if save_data:
        inputs = [model, *(data or [file_beside(model)])]
        if save_data.resolve() in [path.resolve() for path in inputs if path]:
            raise click.BadParameter(f"it would replace {save_data}, an input", param_hint="--save-data")
        if arrays is None:
            raise click.BadParameter("there is no data to save; give --data", param_hint="--save-data")
        write_json(save_data, arrays)
    click.echo(program, nl=False)


@cli.command()
@click.argument("path", metavar="FIT", type=_FILE)
@_json
@_all
def summary(path: Path, as_json: bool, all_rows: bool) -> None:
    """Print the summary and the verdict of a saved FIT."""
    fit = bmod.open_fit(path)
    if as_json:
        show_json(fit, path)
    else:
        show(fit, all_rows)
    exit_by_verdict(fit)


@cli.command()
@click.argument("path", metavar="FIT", type=_FILE)
@click.option("--output", type=_FILE, metavar="FILE", help="Where to write.  [default: beside FIT]")
@click.option(
    "--format",
    "kind",
    type=click.Choice(["csv", "parquet", "stan"]),
    help="One tidy table, or a folder of Stan CSV files.  [default: the ending of --output, or csv]",
)
def export(path: Path, output: Path | None, kind: str | None) -> None:
    """Write the draws of a saved FIT for other programs."""
    fit = bmod.open_fit(path)
    # Never plain MODEL.csv, which is where a model's data is.
    output = output or path.with_name(path.stem + ("-stan" if kind == "stan" else f"-draws.{kind or 'csv'}"))
    if output.resolve() == path.resolve():
        raise click.BadParameter(f"the export would replace the fit {path}", param_hint="--output")
    for written in fit.export(output, kind):
        click.echo(f"Saved as {click.format_filename(written)}")


@cli.command()
def backends() -> None:
    """List the installed inference backends, and the functions that plugins add."""
    from bmod.extensions import extend_language
    from bmod.plugins import discover

    registry = discover()
    width = max(map(len, registry.backends), default=0)
    for name, backend in registry.backends.items():
        click.echo(f"{name:{width}}  {backend.summary} ({registry.providers[name]})")
    extensions = extend_language()
    for name, provider in extensions.providers.items():
        click.echo(f"function {name} ({provider})")
    for problem in [*registry.problems, *extensions.problems]:
        tell("warning", problem)
