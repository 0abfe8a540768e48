"""The fits of many groups as one. They are independent, so side by side they are one joint posterior."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bmod.data.column import listed
from bmod.elements import Axis, element_name
from bmod.grammar.leaves import COMPLEX_PARTS, variable_of
from bmod.plugins import Doubt

from .fit import Fit
from .records import Run, Variable

_MOST_TOLD = 3  # Groups whose doubts are spelled out, of each gravity.
_MOST_NAMED = 10


@dataclass
class Group:
    """What is kept of one group's fit. Without a `run`, it failed."""

    label: str
    failure: str = ""
    run: Run | None = None
    variables: dict[str, Variable] = field(default_factory=dict)
    doubts: tuple[Doubt, ...] = ()
    remarks: Sequence[str] = ()  # Warnings about its data.

    @staticmethod
    def of(label: str, fit: Fit, remarks: Sequence[str]) -> Group:
        variables = {name: Variable(fit.blocks[name], fit[name], fit.axes.get(name, ())) for name in fit}
        return Group(label, "", fit.run, variables, fit.doubts, remarks)


def combine(by: str, groups: Sequence[Group], total: int, seed: int, seconds: float, threads: int) -> Fit:
    """Of `total` groups, some of which were fitted."""
    fitted, runs = [group for group in groups if group.run], [group.run for group in groups if group.run]
    # A group without parameters has independent draws, in chains even where the backend runs none.
    lead = min(runs, key=lambda run: (not run.markov, run.chains * run.draws))
    parts = defaultdict[str, dict[str, Variable]](dict)
    for group in fitted:
        for name, variable in group.variables.items():
            parts[name][group.label] = variable._replace(draws=_arranged(variable.draws, lead))
    variables = dict(_joined(by, name, own) for name, own in parts.items())
    run = replace(
        lead,
        by=by,
        seed=seed,
        seconds=seconds,
        finished=len(groups) == total,
        gradient_evaluations=sum(each.gradient_evaluations for each in runs),
        choices={},
        findings=[f"Fitted {len(fitted):,} of the {total:,} groups of {by}."],
        notes=list(_remarks(by, fitted)),
        failed={group.label: group.failure for group in groups if not group.run},
        doubted={group.label: [each.message for each in group.doubts] for group in fitted if group.doubts},
    )
    doubts = [*_failures(by, run.failed), *_doubts(by, fitted, True), *_doubts(by, fitted, False)]
    if not run.finished:
        doubts.append(Doubt(f"The run stopped after {len(groups):,} of {total:,} groups.", severe=True))
    return Fit(run, variables, {}, {}, {}, tuple(doubts), threads)


def _arranged(draws: NDArray[Any], like: Run) -> NDArray[Any]:
    if (shape := (like.chains, like.draws)) == draws.shape[:2]:
        return draws
    return draws[np.unravel_index(np.arange(math.prod(shape)).reshape(shape), draws.shape[:2])]


def _joined(by: str, name: str, parts: Mapping[str, Variable]) -> tuple[str, Variable]:
    """Where the groups' shapes or labels differ, there is one axis, of labels such as "north,3"."""
    first, arrays = next(iter(parts.values())), [part.draws for part in parts.values()]
    if all(part.draws.shape == first.draws.shape and part.axes == first.axes for part in parts.values()):
        draws = _side_by_side(arrays).reshape(*first.draws.shape[:2], len(parts), *first.draws.shape[2:])
        return _in_array(name, True), Variable(first.block, draws, (Axis(by, tuple(parts)), *first.axes))
    labels = (_element_labels(label, part) for label, part in parts.items())
    axis = Axis(f"{by}_element", tuple(each for own in labels for each in own))
    return _in_array(name, False), Variable(first.block, _side_by_side(arrays), (axis,))


def _in_array(name: str, keeps_axes: bool) -> str:
    """The name of a tuple's slot shows where its indices go, and the group's come first."""
    variable, path = variable_of(name), name.removeprefix(variable_of(name))
    if not path or path[1:] in COMPLEX_PARTS:
        return name
    if not keeps_axes:
        return f"{variable}[]{re.sub(r'[][,]', '', path)}"
    return f"{variable}[,{path[1:]}" if path.startswith("[") else f"{variable}[]{path}"


def _element_labels(group: str, variable: Variable) -> Iterator[str]:
    shape, axes = (1, *variable.draws.shape[2:]), (Axis("", (group,)), *variable.axes)
    return (element_name("", shape, position, axes)[1:-1] for position in range(math.prod(shape)))


def _side_by_side(arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
    flat = [each.reshape(*each.shape[:2], math.prod(each.shape[2:])) for each in arrays]
    return np.concatenate(flat, axis=2)


def _failures(by: str, failed: Mapping[str, str]) -> Iterator[Doubt]:
    labels = list(failed)
    for label in labels[:_MOST_NAMED]:
        yield Doubt(f"The fit of {by} {label} failed: {failed[label].splitlines()[0]}", severe=True)
    if others := labels[_MOST_NAMED:]:
        yield Doubt(
            f"So did those of {listed(others, most=_MOST_NAMED)}. --json gives every reason.", severe=True
        )


def _doubts(by: str, groups: Sequence[Group], severe: bool) -> Iterator[Doubt]:
    doubted = [
        group for group in groups if group.doubts and any(each.severe for each in group.doubts) == severe
    ]
    for group in doubted[:_MOST_TOLD]:
        yield from (Doubt(f"In {by} {group.label}: {message}", grave) for message, grave in group.doubts)
    if others := [group.label for group in doubted[_MOST_TOLD:]]:
        subject = "Nor can these be trusted" if severe else "There are lesser doubts about these too"
        yield Doubt(f"{subject}: {listed(others, most=_MOST_NAMED)}. --json gives every reason.", severe)


def _remarks(by: str, groups: Sequence[Group]) -> Iterator[str]:
    labels = defaultdict[str, list[str]](list)
    for group in groups:
        for remark in group.remarks:
            labels[remark].append(group.label)
    for remark, own in list(labels.items())[:_MOST_NAMED]:
        yield remark if len(own) == len(groups) else f"In {by} {listed(own, most=_MOST_NAMED)}: {remark}"
    if len(labels) > _MOST_NAMED:
        yield f"There are {len(labels) - _MOST_NAMED:,} more such remarks on the data of the groups."
