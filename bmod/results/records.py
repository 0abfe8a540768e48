"""The plain parts of a fit."""

import platform
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from typing import Any, NamedTuple

from numpy.typing import NDArray

from bmod import __version__
from bmod.elements import Axes


class Variable(NamedTuple):
    block: str  # "parameters", "transformed parameters" or "generated quantities".
    draws: NDArray[Any]  # (chain, draw, *shape)
    axes: Axes = ()  # The labels along the axes of `shape`.


@cache  # Reading the packages' metadata takes as long as a small fit.
def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("numpy", "scipy", "llvmlite", "numba")}
    return {"bmod": __version__, "python": platform.python_version(), **libraries}


@dataclass(frozen=True)
class Run:
    """How a fit was made. Saved under these names, so a new field needs a default that suits old files."""

    model: str  # The model's file name.
    source: str = field(repr=False)
    backend: str
    engine: str
    options: dict[str, Any]  # The backend's, defaults included.
    choices: dict[str, Any]  # What the backend chose by itself.
    chains: int
    draws: int
    warmup: int
    seed: int
    data_seed: int  # Of the random functions in the transformed data block.
    gradient_evaluations: int
    seconds: float
    markov: bool = True  # Whether the draws are Markov chains, to which R-hat and ESS apply.
    findings: list[str] = field(default_factory=list)  # What the backend's own checks measured.
    notes: list[str] = field(default_factory=list)  # What became of the missing cells of the data.
    weights: list[str] = field(default_factory=list)  # The parameters that make up networks.
    thin: int = 1  # One draw was kept of this many.
    ess: int | None = None  # What the chains went on for. None if the number of draws was given.
    finished: bool = True
    dropped: list[str] = field(default_factory=list)  # The variables that were not kept.
    by: str | None = None  # For the combined fits of many groups, the column that made the groups.
    failed: dict[str, str] = field(default_factory=dict)  # The error of each group that has no fit.
    doubted: dict[str, list[str]] = field(default_factory=dict, repr=False)  # The others' doubts.
    general: bool = False  # Whether the model ran as code for any data, which rounds differently.
    includes: dict[str, str] = field(default_factory=dict, repr=False)  # Each #included text, by path.
    created: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    versions: dict[str, str] = field(default_factory=lambda: dict(_versions()))

    def __str__(self) -> str:
        chains = f"{self.chains} chain{'s' * (self.chains != 1)} of {self.draws} draws"
        draws = chains if self.markov or self.chains > 1 else f"{self.draws} draw{'s' * (self.draws != 1)}"
        draws += f" (one in {self.thin})" * (self.thin > 1) + f" for each {self.by}" * bool(self.by)
        return f"{self.model}: {self.backend}, {draws}, seed {self.seed}, {self.seconds:.2f} s"
