"""What a program says of its outcomes, beyond their joint density."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from bmod.grammar.nesting import room_to_recurse

from .. import binding
from ..checking import typed
from ..ir import statements as ir
from ..ir.values import TRUE
from ..lowering import Lowered, lower
from ..passes import drop_explanations, hoist, prune, simplify, stage
from ..types import INT
from .blends import Blend
from .drafts import of_outcome
from .evaluation import Arrays, Evaluation
from .growth import Extension, Growth, OnNewRows
from .laws import Law
from .measuring import HAS_SPREAD, Draft, Measure
from .narrowing import Narrowing
from .outcomes import Likelihood, Outcome
from .pooling import Pooling
from .simulating import of_prior


class Observations:
    def __init__(self, program: typed.Program, seed: int) -> None:
        self._program, self._seed = replace(program, model=(), generated_quantities=()), seed
        with room_to_recurse():
            self.likelihood = Likelihood(program)
        self._narrowing = Narrowing(self.likelihood)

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
        behind = self.likelihood.behind(site.term for site in outcome.all_sites)
        return [node for node in self._program.parameters if node.symbol in behind]

    @room_to_recurse()
    def prior(self, data: Arrays, with_outcomes: bool = True) -> Evaluation:
        lowered = _lowered(self._program, data, ())
        return self._on_own_rows(lowered, of_prior(self.likelihood, lowered, with_outcomes), data)

    @room_to_recurse()
    def on_own_rows(
        self, outcome: Outcome, measures: Collection[Measure], data: Arrays, samples: int = 1
    ) -> Evaluation:
        lowered = _lowered(self._part_for(outcome), data, ())
        return self._on_own_rows(
            lowered, of_outcome(self.likelihood, lowered, outcome, measures, samples, (), {}), data
        )

    @room_to_recurse()
    def on_new_rows(
        self,
        outcome: Outcome,
        measures: Collection[Measure],
        data: Arrays,
        growth: Growth,
        samples: int,
        pooling: Pooling | None,
        others: Collection[Outcome] = (),
    ) -> OnNewRows:
        """In `data`, the labels have already grown."""
        lowered = _lowered(
            self._part_for(outcome, *others), data, [*growth.rows, *growth.empty, *growth.labels]
        )
        extension = Extension(lowered, growth)
        growing = [*extension.sizes, *extension.fitted]
        draft = of_outcome(
            self.likelihood, lowered, outcome, measures, samples, growing, extension.fitted, others
        )
        early, late = _staged(lowered, draft)
        span = outcome.all_sites[0].term.value.span
        return extension.compile(early, replace(draft, block=late), data, self._seed, span, pooling)

    def _part_for(self, *outcomes: Outcome) -> typed.Program:
        return self._narrowing.program([site.term for each in outcomes for site in each.all_sites])

    def _on_own_rows(self, lowered: Lowered, draft: Draft, data: Arrays) -> Evaluation:
        early, late = _staged(lowered, draft)
        return Evaluation(
            early,
            replace(draft, block=simplify(late, {HAS_SPREAD: TRUE})),
            binding.inputs(lowered, data),
            self._seed,
        )


def _lowered(program: typed.Program, data: Arrays, open_sizes: Collection[str]) -> Lowered:
    """Every whole number is compiled in, but for the open sizes."""
    names = (node.symbol.name for node in program.data if node.symbol.type == INT)
    ranges = {name: (int(data[name]), 2**31 if name in open_sizes else int(data[name])) for name in names}
    return lower(program, ranges)


def _staged(lowered: Lowered, draft: Draft) -> tuple[ir.Block, ir.Block]:
    """The statements that are the same for every draw, and the others. Neither prints."""
    results = [*draft.results.values()]
    block = hoist(prune(simplify(_silent(draft.block)), results))
    early, late = stage(block, lowered.position, lowered.target, HAS_SPREAD, *draft.given.values(), *results)
    return _silent(lowered.prepare) + early, prune(late, results)


def _silent(block: ir.Block) -> ir.Block:
    block = drop_explanations(block, values_too=False)
    return ir.rewrite(lambda each: () if isinstance(each, ir.Print) else (each,), block)
