"""Which of a program's data go with the rows of an outcome, and how each is read from a table."""

from collections.abc import Mapping
from dataclasses import replace

from bmod.compiler.checking import typed
from bmod.compiler.elaboration.recipes import Recipe
from bmod.compiler.observations import Growth, Outcome
from bmod.grammar.errors import CompileError

from .kept_model import KeptModel
from .levels import Levels


class Layout:
    def __init__(self, model: KeptModel, outcome: Outcome) -> None:
        self.model, self.outcome, program = model, outcome, model.analysed.program
        self.levels = Levels.of(model, outcome)
        self.symbols = {node.symbol.name: node.symbol for node in program.data}
        self.sizes = {node.symbol.name: list(map(_name, node.sizes)) for node in program.data}
        if not (count := model.observations.likelihood.row_count(outcome)):
            hint = f"declare '{outcome.subject.name}' with a size from the data, such as N"
            message = f"new rows cannot be predicted: '{outcome.name}' has no rows"
            raise CompileError(
                message, outcome.subject.span, hint if model.analysed.recipes is None else None
            )
        self.rows, self.empty = {count.name}, set[str]()
        if (recipes := model.analysed.recipes) is None:
            self.recipes, self.counts = self._of_block_form()
        else:
            self.recipes = {name: recipes[name] for name in self.symbols if name in recipes}
            keys = (key for recipe in self.recipes.values() for key in (recipe, *recipe.by))
            self.counts = {key.count: [key.count] for key in keys if key.count in self.symbols}
            self._add_other_counts(int(model.arrays[count.name]))
        # A parameter for each row is drawn afresh for a new one, and so is part of its noise.
        parameters = model.observations.parameters_of(outcome)
        self.is_latent = any(_name(size) in self.rows for node in parameters for size in node.sizes)

    @property
    def made_from(self) -> list[str]:
        """The variables of the data that hold the outcome's values."""
        dependence, sites = (
            self.model.observations.likelihood.dependence,
            self.outcome.all_sites,
        )
        behind = dependence.behind(dependence.mentions(site.outcome for site in sites))
        read = (
            name for name, recipe in self.recipes.items() if recipe.column and self.symbols[name] in behind
        )
        return [name for name in read if self.row_axis(name) is not None]

    def row_axis(self, name: str) -> int | None:
        return next((axis for axis, size in enumerate(self.sizes[name]) if size in self.rows), None)

    def growth(self, grown: Mapping[str, int]) -> Growth:
        """`grown` has the old value of some of the `counts`."""
        by_row = {name: each.kind for name, each in self.recipes.items() if self.row_axis(name) is not None}
        positions, zeros = (
            [name for name in by_row if by_row[name] == kind] for kind in ("positions", "gaps")
        )
        labels = {size: old for count, old in grown.items() for size in self.counts[count]}
        return Growth(sorted(self.rows), sorted(self.empty), positions, zeros, labels)

    def _add_other_counts(self, rows: int) -> None:
        """In the short form, axes of one length are one axis, unless one only counts columns."""
        firsts = {sizes[0] for sizes in self.sizes.values() if sizes}
        for size in {size for sizes in self.sizes.values() for size in sizes if size} - self.counts.keys():
            kind = self.recipes[size].kind if size in self.recipes else "numbers"
            if kind == "missing":
                self.empty.add(size)
            elif kind == "observed" or (size in firsts and self.model.arrays[size] == rows):
                self.rows.add(size)

    def _of_block_form(self) -> tuple[dict[str, Recipe], dict[str, list[str]]]:
        """Each count of labels stands for all the sizes that its indices select from."""
        labels = self.model.labels
        recipes = {
            name: Recipe("codes" if name in labels else "numbers", name, labels.get(name, ()))
            for name in self.symbols
        }
        counts = {}
        for grouping in self.model.usage.groupings:
            sizes = [size for size in map(_name, grouping.sizes.values()) if size in self.symbols]
            indices = [each.name for each in grouping.indices if self.row_axis(each.name) is not None]
            if not indices or len(sizes) < len(grouping.sizes) or not self.rows.isdisjoint(sizes):
                continue
            counts[sizes[0]] = sizes
            for name in indices:
                recipes[name] = replace(recipes[name], kind="codes", count=sizes[0])
            for name, own in self.sizes.items():
                if self.row_axis(name) is None and not {*own}.isdisjoint(sizes):
                    recipes[name] = replace(recipes[name], by=(recipes[indices[0]],))
        return recipes, counts


def _name(size: typed.Expression) -> str:
    return size.symbol.name if isinstance(size, typed.Variable) else ""
