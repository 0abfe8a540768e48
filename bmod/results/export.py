"""Writing a fit's draws for other programs."""

import os
from os import PathLike
from pathlib import Path

from bmod.grammar.errors import BmodError
from bmod.plugins import OptionError

from . import stan_csv, tidy
from .fit import Fit
from .storage import replacing

_TABLES = {"csv": tidy.write_csv, "parquet": tidy.write_parquet}


def export(fit: Fit, destination: str | PathLike[str], format: str | None) -> list[Path]:
    path = Path(destination)
    format = format or path.suffix.lower().removeprefix(".")
    if format == "stan":
        return _export_chains(fit, path)
    if format not in _TABLES:
        raise OptionError(
            f"there is no format {format!r}" if format else f"the name {path} does not show a format",
            hint="end the name in .csv or .parquet, or give the format: csv, parquet or stan",
        )
    with replacing(path) as unfinished:
        _TABLES[format](fit, unfinished)
    return [path]


def _export_chains(fit: Fit, folder: Path) -> list[Path]:
    *paths, surplus = (folder / f"chain_{chain + 1}.csv" for chain in range(fit.run.chains + 1))
    if os.path.lexists(surplus):
        raise BmodError(
            f"{surplus} is of an earlier export, and would pass for a chain of this fit",
            hint="empty that folder, or name another",
        )
    for chain, path in enumerate(paths):
        with replacing(path) as unfinished:
            stan_csv.write_draws(fit, chain, unfinished)
        with replacing(path.with_name(f"{path.stem}_config.json")) as unfinished:
            stan_csv.write_config(fit, chain, path.name, unfinished)
    return paths
