"""The fit of one group of rows, on this machine or on a worker."""

import math
import threading
import warnings
import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import NDArray

from bmod import BmodWarning
from bmod.analysis import analyse, elaborated, outline_of, restore
from bmod.compiler.checking.typed import Program
from bmod.data import Bound, Data, Sources, bind_program, joined
from bmod.data.compounds import with_leaves
from bmod.data.orders import headers_of, refuse_other_orders
from bmod.data.splitting import Split
from bmod.grammar.errors import BmodError
from bmod.grammar.parser import is_short_form
from bmod.grammar.source import Source
from bmod.plugins import OptionError
from bmod.results.combining import Group
from bmod.sampling import memory

from .fitting import Fitting
from .place import Place
from .request import Request
from .reuse import SharedCode
from .subject import KeptOutputs, Subject, without_file

if TYPE_CHECKING:
    from bmod.compiler.elaboration import Outline

_HOPELESS = 50  # When so many fail alike before any works, the fault is no one group's.

_catching = threading.Lock()  # Python's warning filters are one for the process.


class GroupFitter:
    """Fits groups by their numbers, here or on a worker."""

    def __init__(self, source: Source, sources: Sources, by: str, request: Request) -> None:
        self._source, self._request, self._code = source, request, SharedCode()
        self._known: Outline | Program | None = None  # What follows from the text alone.
        if is_short_form(source):  # Tables are joined while they still have all their rows.
            self._known = outline = outline_of(source)
            keys = [outline.header(name) for name in outline.data if name in outline.indices]
            sources = joined(sources, [by, *keys], [*map(outline.header, outline.data)])
        else:
            self._known = program = analyse(source, None, None).program  # Its warnings are no one group's.
            sources = with_leaves(sources, symbols := [node.symbol for node in program.data])
            refuse_other_orders(sources, {by, *headers_of(symbols)})
        self.split = Split(sources, by)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {
            "_known": None,
            "_request": replace(self._request, init=without_file(self._request.init)),
        }

    def check(self, place: Place) -> None:
        """Reads the columns that the model needs, and refuses at once a run that cannot work."""
        self._request = replace(self._request, optional=self._imputed())
        failures, sizes, plan = list[str](), self.split.sizes, self._request.plan
        probes: dict[int, memory.Kept] = {}  # The shapes for two numbers of rows, from which the rest follow.
        for group, size in enumerate(sizes.tolist()):
            if len(probes) == 2 or (not probes and len(failures) == _HOPELESS and len(set(failures)) == 1):
                break
            try:
                if size not in probes:
                    subject, _ = self._subject(group)
                    probes[size] = KeptOutputs(subject, self._request.dropped(subject.compiled.outputs)).kept
            except OptionError:
                raise
            except BmodError as error:
                failures.append(str(error))
        if not probes:
            raise all_failed(self.split, failures[0])
        kept = {name: ((_total(probes, name, sizes),), float) for name in next(iter(probes.values()))}
        memory.refuse_too_many(kept, plan, copies=2)  # Combining takes a second copy.
        place.expect(plan.draws * memory.draw_size(kept, plan.chains), checkpoints=True)

    def _imputed(self) -> frozenset[str]:
        """The variables to keep that stand for missing cells, which a group without any lacks."""
        wanted = {name for name in self._request.keep or () if name.endswith("_imputed")}
        found = set[str]()
        for group in range(len(self.split.labels)):
            if found == wanted:
                break
            with suppress(BmodError):
                found |= wanted & {each.name for each in self._subject(group)[0].compiled.outputs}
        return frozenset(found)

    def __call__(self, groups: list[int]) -> list[Group]:
        return [self._fit(group) for group in groups]

    def _fit(self, group: int) -> Group:
        label, request = self.split.labels[group], self._request
        # From its label, so that a group's draws do not depend on which others there are.
        seed = request.plan.seed << 32 | zlib.crc32(label.encode())
        try:
            subject, remarks = self._subject(group)
            fit = Fitting(subject, replace(request, plan=replace(request.plan, seed=seed)), threads=1).alone()
        except OptionError, MemoryError:
            raise
        except BmodError as error:
            return Group(label, failure=str(error))
        except Exception as error:  # A backend's own, which need not cost the other groups either.
            return Group(label, failure=f"{type(error).__name__}: {error}")
        return Group.of(label, fit, remarks)

    def _subject(self, group: int) -> tuple[Subject, list[str]]:
        sources = self.split.sources(group)
        with _catching, warnings.catch_warnings(record=True, action="always", category=BmodWarning) as caught:
            if self._known is None:
                is_short = is_short_form(self._source)
                self._known = (
                    outline_of(self._source) if is_short else restore(self._source, {}, {}, {}).program
                )
            if isinstance(self._known, Program):
                blocks, program, data, notes = None, self._known, cast("Data | Bound", sources), []
            else:
                blocks, program, data, _ = elaborated(self._known, sources)
                notes = list(map(str, program.warnings))
            bound = bind_program(program, data)
        counts = {self.split.sizes[group], *map(len, bound.labels.values())}
        compile = partial(self._code.compile, blocks, counts)
        remarks = notes + [str(each.message) for each in caught if each.category is BmodWarning]
        return Subject(self._source, program, bound, self._request.plan.seed, compile), remarks


def _total(probes: Mapping[int, memory.Kept], name: str, sizes: NDArray[np.int64]) -> int:
    """Roughly the elements of a variable in all groups: it is as large in each, or grows with the rows."""
    counts = {size: math.prod(kept[name][0]) for size, kept in probes.items() if name in kept}
    is_per_row = len(counts) > 1 and len({count / size for size, count in counts.items()}) == 1
    size, count = min(counts.items(), key=lambda pair: pair[1])
    return count * int(sizes.sum()) // size if is_per_row else count * len(sizes)


def all_failed(split: Split, first: str) -> BmodError:
    return BmodError(f"no group could be fitted. For {split.name} {split.labels[0]}: {first}")
