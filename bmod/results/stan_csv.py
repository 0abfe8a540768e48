"""One chain as CmdStan would have written it, for the tools that read Stan's output."""

import json
import re
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from bmod.elements import wholes
from bmod.grammar.leaves import is_leaf

from .fit import Fit

_STAN_VERSION = {"major": "2", "minor": "39", "patch": "0"}  # Of the language that bmod reads.
_STAN_STATS = {
    "lp": "lp__",
    "acceptance_rate": "accept_stat__",
    "step_size": "stepsize__",
    "tree_depth": "treedepth__",
    "n_steps": "n_leapfrog__",
    "diverging": "divergent__",
    "energy": "energy__",
}


def write_draws(fit: Fit, chain: int, path: Path) -> None:
    settings = {f"stan_version_{part}": number for part, number in _STAN_VERSION.items()}
    settings |= {"model": _model(fit), "method": "sample", **_method(fit), "id": str(chain + 1)}
    table = _table(fit, chain)
    opening = [f"# {key} = {json.dumps(value).strip('"')}" for key, value in settings.items()]
    opening += [f"# seed = {fit.run.seed}", ",".join(table.columns)]
    if settings["algorithm"] == "hmc":
        step_size = fit.stats["step_size"][chain].mean()
        opening += ["# Adaptation terminated", f"# Step size = {step_size}", "# The metric is not exported"]
    with path.open("wb") as file:
        file.write("\n".join([*opening, ""]).encode())
        file.flush()
        table.write_csv(file, include_header=False)
        file.write(f"# \n#  Elapsed Time: {fit.run.seconds:.3f} seconds (Total)\n# \n".encode())


def write_config(fit: Fit, chain: int, draws_file: str, path: Path) -> None:
    """The file beside the draws from which cmdstanpy 2 takes the settings."""
    config = {
        **{f"stan_{part}_version": number for part, number in _STAN_VERSION.items()},
        "model_name": _model(fit),
        "method": {"value": "sample", "sample": _method(fit)},
        "id": chain + 1,
        "random": {"seed": fit.run.seed},
        "output": {"file": draws_file},
    }
    path.write_text(json.dumps(config, indent=2), encoding="utf-8")


def _model(fit: Fit) -> str:
    return re.sub(r"\W", "_", Path(fit.run.model).stem, flags=re.ASCII) + "_model"


def _method(fit: Fit) -> dict[str, Any]:
    """Readers know two kinds of draws: those of NUTS, and those of "fixed_param", with no statistics."""
    warmup = max(1, fit.run.warmup)  # cmdstanpy 1 refuses a run with none.
    method = {
        "num_samples": fit.run.draws * fit.run.thin,
        "num_warmup": warmup,
        "save_warmup": False,
        "thin": fit.run.thin,
    }
    if fit.stats.keys() >= _STAN_STATS.keys():
        depth = fit.run.options.get("max_depth", 10)
        return method | {"algorithm": "hmc", "engine": "nuts", "max_depth": depth, "metric": "unit_e"}
    return method | {"algorithm": "fixed_param"}


def _table(fit: Fit, chain: int) -> pl.DataFrame:
    columns = {"lp__": np.zeros(fit.run.draws)}  # Readers need it, and CmdStan too writes 0 if it has none.
    for ours, theirs in _STAN_STATS.items():
        if ours in fit.stats:
            columns[theirs] = fit.stats[ours][chain] * 1  # Booleans as 0 and 1.
    for name, draws in wholes({title: fit[name][chain] for title, name in _titles(fit)}, leading=1).items():
        columns.update(_columns(name, draws))
    return pl.DataFrame(columns)


def _titles(fit: Fit) -> Iterator[tuple[str, str]]:
    """With each name. A simulated outcome may be called `-pow(y, 0.5)`, which no reader could split."""
    taken = set(fit)
    for name in fit:
        title = name
        if not is_leaf(name):
            stem = "_".join(re.findall(r"\w+", name))
            title = next(
                each for each in (f"{stem}_{k}" if k > 1 else stem for k in count(1)) if each not in taken
            )
            taken.add(title)
        yield title, name


def _columns(name: str, draws: NDArray[Any]) -> Iterator[tuple[str, NDArray[Any]]]:
    for backwards in np.ndindex(draws.shape[:0:-1]):  # The first index runs fastest.
        index = backwards[::-1]
        title, element = ".".join([name, *(str(each + 1) for each in index)]), draws[:, *index]
        if element.dtype.names:
            for slot in element.dtype.names:
                yield from _columns(f"{title}:{slot}", element[slot])
        elif element.dtype.kind == "c":
            yield from ((f"{title}.real", element.real), (f"{title}.imag", element.imag))
        else:
            yield title, element
