"""Names for the axes of many variables at once, as a file with shared dimensions needs them."""

from collections.abc import Collection, Mapping
from itertools import count, zip_longest

from bmod.elements import Axes, Axis


def name_dimensions(
    ranks: Mapping[str, int], axes: Mapping[str, Axes], reserved: Collection[str]
) -> dict[str, Axes]:
    """Every axis of each variable. One name means one set of labels, and occurs once in a variable."""
    taken: dict[str, tuple[str, ...] | None] = dict.fromkeys(reserved)
    named: dict[str, Axes] = {}
    for variable, rank in ranks.items():
        own: list[Axis | None] = []
        for _, axis in zip_longest(range(rank), axes.get(variable, ())):
            if axis:
                names = (axis.name if number == 1 else f"{axis.name}_{number}" for number in count(1))
                options = (Axis(name, axis.labels) for name in names)
                axis = next(
                    each
                    for each in options
                    if each not in own and taken.setdefault(each.name, each.labels) == each.labels
                )
            own.append(axis)
        named[variable] = tuple(own)
    return named
