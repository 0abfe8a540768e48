"""The plots of a fit. Each kind is a list of panels, which the report and `fit.plot` lay out."""

from collections.abc import Callable, Iterable

from matplotlib.figure import Figure

from bmod.grammar.errors import BmodError
from bmod.plugins.options import unknown
from bmod.results import Fit

from . import fitting, posterior, predictive
from .panels import Panel, figure_of
from .subject import Subject
from .uncertainty import is_neural, two_kinds

KINDS: dict[str, Callable[[Subject], list[Panel]]] = {
    "intervals": posterior.intervals,
    "densities": posterior.densities,
    "predictive": predictive.checks,
    "uncertainty": two_kinds,
    "elbo": fitting.elbo,
    "chains": fitting.chains,
    "pairs": fitting.pairs,
}


def plot(fit: Fit, kind: str | None, variables: str | Iterable[str] | None) -> Figure:
    kind = kind or ("uncertainty" if is_neural(fit) and variables is None else "densities")
    if kind not in KINDS:
        raise unknown(f"there is no plot {kind!r}", str(kind), "plots", list(KINDS))
    if not (panels := KINDS[kind](Subject(fit, variables))):
        raise BmodError(f"this fit has nothing to show in the plot {kind!r}")
    return figure_of(panels)
