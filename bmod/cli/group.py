"""The `bmod` command, and the arguments that its subcommands share."""

from pathlib import Path

import click

import bmod

from .outcome import Commands

FILE = click.Path(path_type=Path, readable=False)  # The API reports a file that cannot be read.

model_argument = click.argument("model", type=FILE)
data_option = click.option(
    "--data",
    type=FILE,
    metavar="FILE",
    multiple=True,
    help="CSV, TSV, xlsx, Parquet or JSON; repeat to merge.  [default: MODEL's .json or .csv file]",
)
threads_option = click.option("--threads", type=int, help="Threads to use.  [default: one for each core]")
json_option = click.option("--json", "as_json", is_flag=True, help="Print only JSON on standard output.")
all_option = click.option("--all", "all_rows", is_flag=True, help="Print every row of a long summary.")


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(bmod.__version__, message="%(prog)s %(version)s")
def cli() -> None:
    """Bayesian inference for Stan programs, compiled to native code.

    Exit status: 0 done, 1 a fault in the model or data, 2 wrong usage, 3 a fit that is not to be
    trusted, 130 interrupted.
    """
