"""The commands that look at a model, a fit or the installation."""

from pathlib import Path

import click

import bmod

from .group import FILE, all_option, cli, data_option, json_option, model_argument
from .outcome import exit_by_verdict, refuse_replacing, show, show_json, tell


@cli.command()
@model_argument
@data_option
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
@model_argument
@data_option
@click.option("--save-data", type=FILE, metavar="FILE", help="Write the program's data there, as Stan JSON.")
def expand(model: Path, data: tuple[Path, ...], save_data: Path | None) -> None:
    """Print MODEL as a program that Stan itself accepts."""
    from bmod.data import file_beside
    from bmod.data.stan_json import write_json

    program, arrays = bmod.expand(model, data or None)
    if save_data:
        refuse_replacing(save_data, model, *(data or [file_beside(model)]), flag="--save-data")
        if arrays is None:
            raise click.BadParameter("there is no data to save; give --data", param_hint="--save-data")
        write_json(save_data, arrays)
    click.echo(program, nl=False)


@cli.command()
@click.argument("path", metavar="FIT", type=FILE)
@json_option
@all_option
def summary(path: Path, as_json: bool, all_rows: bool) -> None:
    """Print the summary and the verdict of a saved FIT."""
    fit = bmod.open_fit(path)
    if as_json:
        show_json(fit, path)
    else:
        show(fit, all_rows)
    exit_by_verdict(fit)


@cli.command()
@click.argument("path", metavar="FIT", type=FILE)
@click.option("--output", type=FILE, metavar="FILE", help="Where to write.  [default: beside FIT]")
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
    refuse_replacing(output, path)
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
