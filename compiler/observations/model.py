"""What a program says of its outcomes, beyond their joint density."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from bmod.grammar.nesting import room_to_recurse

from .. import binding
from ..checking import typed
from ..ir import Buffer, Const, Expr, Scalar
from ..ir import statements as ir
from ..ir.analysis import Name, reachable
from ..library.arrays import in_memory
from ..lowering import Lowered, lower
from ..passes import drop_explanations, hoist, prune, simplify, stage
from ..types import INT
from .blends import Blend
from .drafts import of_outcome, of_prior
from .evaluation import Arrays, Evaluation
from .laws import Law
from .measuring import Draft, Measure
from .new_labels import NewLabels
from .new_rows import NewRows
from .outcomes import Likelihood, Outcome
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

    def inputs(self, rows: int, batch: Arrays) -> dict[Name, Any]:
        own = {
            buffer: batch[each.name].transpose(in_memory(each.type, tuple(range(each.type.rank))))
            for each, buffer in self.needs.items()
        }
        return {self.count: rows, **own}


class Observations:
    def __init__(self, program: typed.Program, seed: int) -> None:
        self._program, self._seed = replace(program, model=(), generated_quantities=()), seed
        with room_to_recurse():
            self.likelihood = Likelihood(program)

    @property
    def outcomes(self) -> Mapping[str, Outcome]:
        self.likelihood.require_outcomes()
        return self.likelihood.outcomes

    def laws(self, outcome: Outcome) -> list[Law]:
        """None, if several terms make up the density of an element."""
        return [] if outcome.factors else [Law(site, self._program.functions) for site in outcome.sites]

    def has_moments(self, outcome: Outcome) -> bool:
        if outcome.factors:
            return Blend(self.likelihood, outcome).has_moments
        return all(law.has_moments for law in self.laws(outcome))

    def parameters_of(self, outcome: Outcome) -> list[typed.Declaration]:
        """Those that its distribution depends on directly, and not only by way of their priors."""
        behind = self.likelihood.behind(site.term for site in outcome.sites + outcome.factors)
        return [node for node in self._program.parameters if node.symbol in behind]

    @room_to_recurse()
    def prior(self, data: Arrays) -> Evaluation:
        lowered = self._lowered(data, ())
        return self._on_own_rows(lowered, of_prior(self.likelihood, lowered), data)

    @room_to_recurse()
    def on_own_rows(
        self, outcome: Outcome, measures: Collection[Measure], data: Arrays, samples: int = 1
    ) -> Evaluation:
        lowered = self._lowered(data, ())
        return self._on_own_rows(
            lowered, of_outcome(self.likelihood, lowered, outcome, measures, samples, (), {}), data
        )

    @room_to_recurse()
    def on_new_rows(
        self, outcome: Outcome, measures: Collection[Measure], data: Arrays, growth: Growth, samples: int = 1
    ) -> OnNewRows:
        """In `data`, the labels have already grown."""
        lowered = self._lowered(data, [*growth.rows, *growth.empty, *growth.labels])
        sources: dict[str, Any] = {each.symbol.name: each.value for each in lowered.inputs}
        sizes = [sources[name] for name in growth.rows]
        fitted = {sources[name]: Const(count) for name, count in growth.labels.items()}
        draft = of_outcome(self.likelihood, lowered, outcome, measures, samples, [*sizes, *fitted], fitted)
        known: dict[Buffer, Callable[[Expr], Scalar]] = {
            **{sources[name]: lambda row: row + 1 for name in growth.positions},
            **{sources[name]: lambda _: 0 for name in growth.zeros},
            **dict.fromkeys(draft.given.values(), lambda _: math.nan),
        }
        labels, rows = (
            NewLabels(fitted, sizes),
            NewRows(sizes, [sources[each] for each in growth.empty], known),
        )
        blocks = _staged(lowered, draft)
        if fitted:
            blocks = labels.extended(blocks[0]), labels.extended(blocks[1])
        early, late = rows.extended(blocks[0], is_checked=True), rows.extended(blocks[1], is_checked=False)
        results = {name: rows.twin(buffer) for name, buffer in draft.results.items()}

        # A twin is no better than what it stands for.
        refusals = labels.refusals | {rows.twins[k]: e for k, e in labels.refusals.items() if k in rows.twins}
        refusals |= rows.refusals
        refuse(early + late, refusals, results.values(), (outcome.sites + outcome.factors)[0].term.value.span)
        needed = reachable(flows(early + late), results.values())
        arrays = {each.symbol: each.value for each in lowered.inputs if isinstance(each.value, Buffer)}
        new = {symbol: rows.twin(each) for symbol, each in arrays.items() if rows.axis(each) is not None}
        draws = [each.result for each in ir.walk(late) if isinstance(each, ir.Draw)]
        early, late = without([early, late], [*refusals, *({*new.values(), *draws} - needed)])
        new |= {
            symbol: each for symbol, each in arrays.items() if symbol not in new and {*each.shape} & {*fitted}
        }
        needs = {symbol: buffer for symbol, buffer in new.items() if buffer in needed}
        inputs = {**dict.fromkeys(needs.values(), 0), **binding.inputs(lowered, data), rows.count: 1}
        evaluation = Evaluation(
            early, Draft(late, draft.given, results), inputs, self._seed, [rows.count, *needs.values()]
        )
        return OnNewRows(evaluation, rows.count, needs)

    def _lowered(self, data: Arrays, open_sizes: Collection[str]) -> Lowered:
        """Every whole number is compiled in, but for the open sizes."""
        names = (node.symbol.name for node in self._program.data if node.symbol.type == INT)
        ranges = {name: (int(data[name]), 2**31 if name in open_sizes else int(data[name])) for name in names}
        return lower(self._program, ranges)

    def _on_own_rows(self, lowered: Lowered, draft: Draft, data: Arrays) -> Evaluation:
        early, late = _staged(lowered, draft)
        return Evaluation(early, replace(draft, block=late), binding.inputs(lowered, data), self._seed)


def _staged(lowered: Lowered, draft: Draft) -> tuple[ir.Block, ir.Block]:
    """The statements that are the same for every draw, and the others. Neither prints."""
    results = [*draft.results.values()]
    block = hoist(prune(simplify(_silent(draft.block)), results))
    early, late = stage(block, lowered.position, lowered.target, *draft.given.values(), *results)
    return _silent(lowered.prepare) + early, prune(late, results)


def _silent(block: ir.Block) -> ir.Block:
    block = drop_explanations(block, values_too=False)
    return ir.rewrite(lambda each: () if isinstance(each, ir.Print) else (each,), block)
