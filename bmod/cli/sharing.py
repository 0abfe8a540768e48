"""The commands that take a fit further: report, comparison and calibration."""

import json
from pathlib import Path
from typing import Any

import click

import bmod

from .backend_flags import DEFAULT_BACKEND, BackendCommand
from .cluster import cluster_option
from .group import FILE, cli, data_option, json_option, model_argument
from .outcome import Status, refuse_replacing


@cli.command()
@click.argument("path", metavar="FIT", type=FILE)
@click.option("--output", type=FILE, metavar="FILE", help="Where to write.  [default: beside FIT, as .html]")
@click.option("--title", help="The page's heading.  [default: the model's file name]")
def report(path: Path, output: Path | None, title: str | None) -> None:
    """Write one self-contained HTML page about a saved FIT."""
    fit = bmod.open_fit(path)
    output = output or path.with_suffix(".html")
    refuse_replacing(output, path)
    click.echo(f"Saved as {click.format_filename(fit.report(output, title))}")


@cli.command()
@click.argument("paths", metavar="FIT FIT...", type=FILE, nargs=-1)
@click.option("--outcome", metavar="NAME", help="Score only this outcome.  [default: all of them]")
@click.option(
    "--log-lik", metavar="NAME", help="Score by this saved variable.  [default: by the model's own terms]"
)
@json_option
def compare(paths: tuple[Path, ...], outcome: str | None, log_lik: str | None, as_json: bool) -> None:
    """Rank saved fits of the same data by how well they predict (PSIS-LOO), best first."""
    comparison = bmod.compare(paths, outcome, log_lik)
    if as_json:
        scores = {name: score._asdict() for name, score in comparison.items()}
        click.echo(
            json.dumps({"fits": scores, "verdict": comparison.verdict(), "warnings": comparison.warnings})
        )
    else:
        click.echo(comparison)


@cli.command(cls=BackendCommand)
@model_argument
@data_option
@click.option("--simulations", default=200, show_default=True, help="Data sets to simulate and fit.")
@click.option(
    "--simulate-from", type=FILE, metavar="MODEL", help="The model that makes them.  [default: MODEL itself]"
)
@click.option("--backend", default=DEFAULT_BACKEND, show_default=True, help="One of `bmod backends`.")
@click.option("--chains", default=4, show_default=True, help="Chains of each fit.")
@click.option("--draws", type=int, help="Draws kept from each chain.  [default: as in `bmod sample`]")
@click.option("--warmup", type=int, help="Tuning iterations of each chain.  [default: the backend's]")
@click.option(
    "--seed", type=int, help="The same seed gives the same ranks.  [default: a random one, printed]"
)
@click.option("--threads", type=int, help="Fits to run at once.  [default: one for each core]")
@cluster_option
@click.option(
    "--output", type=FILE, metavar="FILE", help="The plot: PNG, SVG or PDF.  [default: fits/MODEL-ranks.png]"
)
@json_option
def calibrate(
    model: Path,
    data: tuple[Path, ...],
    simulate_from: Path | None,
    output: Path | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Check MODEL and a backend on data simulated from the prior (simulation-based calibration)."""
    from bmod.data import file_beside
    from bmod.sharing.plots.panels import check_figure_path

    check_figure_path(output := output or Path("fits", f"{model.stem}-ranks.png"))
    loaded = bmod.load(model, data or None)
    source = bmod.load(simulate_from, data or file_beside(model)) if simulate_from else None
    result = bmod.calibrate(loaded, simulate_from=source, **settings)
    if as_json:
        fields = {
            name: getattr(result, name) for name in ("calibrated", "faults", "fits", "seed", "warnings")
        }
        click.echo(json.dumps({**fields, "output": str(result.save_plot(output))}))
    else:
        click.echo(result.verdict())
        click.echo(f"\nSaved as {click.format_filename(result.save_plot(output))}")
    click.get_current_context().exit(Status.DONE if result.calibrated else Status.UNTRUSTED)
