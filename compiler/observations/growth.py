"""From the code for the rows of a fit to that for a batch of new rows, which may have new labels."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from bmod.grammar.source import Span

from .. import binding
from ..checking import typed
from ..ir import Buffer, Const, Expr
from ..ir import statements as ir
from ..ir.analysis import Name, reachable
from ..library.arrays import in_memory
from ..lowering import Lowered
from .evaluation import Arrays, Evaluation
from .measuring import Draft
from .new_labels import NewLabels
from .new_rows import Known, NewRows
from .pooling import Pooling
from .refusals import flows, refuse, without


@dataclass(frozen=True)
class Growth:
    """How new rows differ from those of the fit, by the names of the data's variables."""

    rows: Collection[str]  # The sizes that count the rows.
    empty: Collection[str] = ()  # Sizes that count rows of which none is new, such as the missing ones.
    positions: Collection[str] = ()  # Variables that number their rows.
    zeros: Collection[str] = ()  # Variables that are 0 in every new row.
    labels: Mapping[str, int] = field(default_factory=dict)  # The old value of each count that has grown.


@dataclass(frozen=True)
class OnNewRows:
    evaluation: Evaluation
    count: Expr
    needs: Mapping[typed.Symbol, Buffer]  # The data that a batch of rows must have.
    only_for_the_score: set[str]  # Those of them that nothing but the log density depends on.

    def inputs(self, rows: int, batch: Arrays) -> dict[Name, Any]:
        own: dict[Name, Any] = {
            buffer: batch[each.name].transpose(in_memory(each.type, tuple(range(each.type.rank))))
            for each, buffer in self.needs.items()
        }
        return {self.count: rows, **own}


class Extension:
    def __init__(self, lowered: Lowered, growth: Growth) -> None:
        self._lowered, self._growth = lowered, growth
        self._inputs: dict[str, Any] = {each.symbol.name: each.value for each in lowered.inputs}
        self.sizes: list[Expr] = [self._inputs[name] for name in growth.rows]
        self.fitted: dict[Expr, Expr] = {self._inputs[name]: Const(n) for name, n in growth.labels.items()}

    def compile(
        self, early: ir.Block, draft: Draft, data: Arrays, seed: int, span: Span, pooling: Pooling | None
    ) -> OnNewRows:
        """`span` is that of the outcome's statement."""
        labels = NewLabels(self.fitted, self.sizes)
        early, late = labels.extended(early), labels.extended(draft.block)
        refuse(early + late, labels.refusals, draft.results.values(), span)
        early, late = without([early, late], labels.refusals)

        rows = NewRows(self.sizes, [self._inputs[name] for name in self._growth.empty], self._known(draft))
        early, late = rows.extended(early, is_checked=True), rows.extended(late, is_checked=False)
        results = {name: rows.twin(buffer) for name, buffer in draft.results.items()}
        refuse(early + late, rows.refusals, results.values(), span)
        predicted = reachable(
            flows(early + late), [results[name] for name in results if name != "log_density"]
        )
        needed = reachable(flows(early + late), results.values())
        arrays = {each.symbol: each.value for each in self._lowered.inputs if isinstance(each.value, Buffer)}
        new = {symbol: rows.twin(each) for symbol, each in arrays.items() if rows.axis(each) is not None}
        draws = (each.result for each in ir.walk(late) if isinstance(each, ir.Draw))
        unused = set[Name]([*new.values(), *draws]) - needed
        early, late = without([early, late], [*rows.refusals, *unused])

        by_label = {symbol: each for symbol, each in arrays.items() if self.fitted.keys() & each.shape}
        needs = {symbol: each for symbol, each in (by_label | new).items() if each in needed}
        varying: list[Name] = [rows.count, *needs.values()]
        inputs = dict.fromkeys(varying, 1) | binding.inputs(self._lowered, data)
        draft = Draft(late, draft.given, results)
        evaluation = Evaluation(early, pooling.applied(draft) if pooling else draft, inputs, seed, varying)
        return OnNewRows(
            evaluation, rows.count, needs, {each.name for each in needs if needs[each] not in predicted}
        )

    def _known(self, draft: Draft) -> Known:
        inputs, growth = self._inputs, self._growth
        return {
            **{inputs[name]: lambda row: row + 1 for name in growth.positions if name in inputs},
            **{inputs[name]: lambda _: 0 for name in growth.zeros if name in inputs},
            **dict.fromkeys(draft.given.values(), lambda _: math.nan),
        }
