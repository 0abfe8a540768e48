"""How far predictions can be trusted: on held-out rows, and by the two kinds of uncertainty."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from bmod.plugins import Array
from bmod.results import Fit

from .curves import evenly
from .panels import AMBER, BLUE, Panel, name_axes
from .predictive import HEIGHT, MOST_OUTCOMES, calibration
from .subject import Subject

_DRAWS, _MOST_POINTS = 200, 600


def is_neural(fit: Fit) -> bool:
    return bool(fit.run.weights) or "calibration" in fit.extras


def two_kinds(subject: Subject) -> list[Panel]:
    fit, panels = subject.fit, []
    if (curve := fit.extras.get("calibration")) is not None:
        panels.append(calibration("calibration", curve, "stated probability", "on held-out rows"))
    for name, each in list(fit.predict(draws=_DRAWS, seed=0).items())[:MOST_OUTCOMES]:
        place = _only_predictor(fit, name, each.mean.shape)
        kinds = {"aleatoric sd": each.aleatoric_sd, "epistemic sd": each.epistemic_sd}
        if not (
            each.probabilities is None or each.expected_entropy is None or each.mutual_information is None
        ):
            place = place or {"probability of the predicted class": each.probabilities.max(axis=-1)}
            kinds = {"expected entropy": each.expected_entropy, "mutual information": each.mutual_information}
        for kind, part, colour in zip(kinds, ("aleatoric", "epistemic"), (AMBER, BLUE), strict=True):
            draw = partial(_draw, (place or {"predicted mean": each.mean}) | {kind: kinds[kind]}, colour)
            panels.append(Panel(name, draw, f"{part}, median {np.nanmedian(kinds[kind]):.2g}", height=HEIGHT))
    return panels


def _only_predictor(fit: Fit, outcome: str, shape: tuple[int, ...]) -> dict[str, Array]:
    reals = {name: each for name, each in fit.data.items() if each.dtype.kind == "f" and each.ndim}
    reals.pop(outcome, None)
    return reals if [each.shape for each in reals.values()] == [shape] else {}


def _draw(columns: dict[str, Array], colour: str, axes: Axes) -> None:
    x, y = map(np.ravel, columns.values())
    kept = np.argsort(y)[evenly(len(y), _MOST_POINTS)]  # So the most uncertain row is among them.
    axes.plot(x[kept], y[kept], "o", color=colour, alpha=0.5, markersize=3.5, markeredgewidth=0)
    axes.update_datalim([(0, 0)], updatex=False)
    axes.set_ylim(bottom=0)
    name_axes(axes, *columns)
