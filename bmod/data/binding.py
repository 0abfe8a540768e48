"""Finding a value for every declaration among the data sources."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bmod.compiler.checking.typed import Declaration, Number, Program, Symbol, Variable
from bmod.elements import Axes, Axis
from bmod.grammar.errors import BmodError, DataError
from bmod.grammar.source import Span

from .arrays import to_array
from .column import Column, listed
from .compounds import as_declared, with_leaves
from .dataset import DataSet
from .groups import Groups, by_group, read_groups
from .matrix import MatrixColumn
from .orders import headers_of, refuse_other_orders
from .sources import Data, Sources, find, merged
from .stored import store_headers
from .usage import Grouping, Size, Usage

_INDEX = r"\[(\d+(?:, ?\d+)*)\]"
_ELEMENT = re.compile(rf"'(\w+){_INDEX}'|element {_INDEX} of '([^']+)'")


@dataclass
class Bound:
    """A program's data, and what its sources say beyond the values. All by the name of the variable."""

    arrays: dict[str, NDArray[Any]]
    axes: dict[str, Axes] = field(default_factory=dict)  # Of the data and of the program's own variables.
    labels: dict[str, tuple[str, ...]] = field(default_factory=dict)  # What the codes 1, 2, ... stand for.
    columns: dict[str, Column] = field(default_factory=dict)  # Where each cell came from.
    notes: tuple[str, ...] = ()  # What became of its missing cells.
    # For some statements: by the text of an argument, what to call its element at a position.
    elements: Mapping[Span, Mapping[str, Callable[[int], str]]] = field(default_factory=dict)
    # The names of each layer's weights and biases. They come first among the parameters, in this order.
    networks: Mapping[str, Sequence[tuple[str, str]]] = field(default_factory=dict)

    @property
    def weights(self) -> list[str]:
        return [name for layers in self.networks.values() for layer in layers for name in layer]

    def located[Error: BmodError](self, error: Error) -> Error:
        """The compiler's complaint about `'y[3]'`, in terms of the table's own rows."""
        at = error.span
        known = [
            each
            for span, each in self.elements.items()
            if at and span.source == at.source and span.start <= at.start < span.end
        ]

        def cell(match: re.Match[str]) -> str:
            name, index = match[1] or match[4], [int(each) - 1 for each in (match[2] or match[3]).split(",")]
            if known and match[4]:
                return known[0][name](*index) if name in known[0] and len(index) == 1 else match[0]
            column = self.columns.get(name)
            if not (column and column.in_table and len(index) == len(column.shape)):
                return match[0]
            return column.where(int(np.ravel_multi_index(index, column.shape, mode="clip")))

        return type(error)(_ELEMENT.sub(cell, error.message), error.span, error.hint)


def bind(
    declarations: Sequence[Declaration], data: Data, nickname: str = "the data"
) -> dict[str, NDArray[Any]]:
    """An array for each declaration, by its name alone. Whatever else the sources hold is left unread."""
    symbols = [declaration.symbol for declaration in declarations]
    sources, names = with_leaves(Sources(data, nickname), symbols), [symbol.name for symbol in symbols]
    if missing := [symbol for symbol in symbols if symbol.name not in sources]:
        raise sources.missing(as_declared(missing), missing[0].span, names)
    return {each.name: to_array(sources.column(each.name, each.span, names), each) for each in symbols}


def bind_program(program: Program, data: Data | Bound) -> Bound:
    """The program's data. Sizes that are not given follow from the rest, and labels become indices."""
    return data if isinstance(data, Bound) else _Binding(program, Sources(data)).bound()


def find_column(sources: Sources, symbol: Symbol, taken: Collection[str]) -> dict[DataSet, Column]:
    """A variable's column in each source that has one. `taken` are the model's other names."""
    found = {}
    for source in sources.sets:
        column = find(source, symbol.name, symbol.span, taken)
        if column is None and symbol.type.rank == 2:
            column = _numbered_columns(sources, source, symbol, taken)
        if column:
            found[source] = column
    return found


def _numbered_columns(
    sources: Sources, source: DataSet, symbol: Symbol, taken: Collection[str]
) -> Column | None:
    """X1, X2, ... or X_1, X_2, ... as the matrix X."""
    numbers = {
        int(match[1]): name
        for name in source.names
        if name not in taken and (match := re.fullmatch(rf"(?i){re.escape(symbol.name)}[ ._]?(\d+)", name))
    }
    columns = [source.column(name, symbol.span) for _, name in sorted(numbers.items())]
    if not columns or not all(column.in_table for column in columns):
        return None
    if (gap := next(k for k in count(min(*numbers, 1)) if k not in numbers)) < max(numbers):
        raise sources.missing([f"{symbol.name}{gap}"], symbol.span)
    return MatrixColumn(symbol.name, columns)


class _Binding:
    def __init__(self, program: Program, sources: Sources) -> None:
        self.declarations, self.usage = program.data, Usage(program)
        self.symbols = [declaration.symbol for declaration in program.data]
        self.sources = with_leaves(sources, self.symbols)
        self.names = {symbol.name for symbol in self.symbols}
        self.countable = {size for symbol in self.usage.declarations for size in self.usage.sizes(symbol)}
        self.countable.update(size for grouping in self.usage.groupings for size in grouping.sizes)
        self.find = cache(self._find)
        self.arrays: dict[Symbol, NDArray[Any]] = {}
        self.axes: dict[Size, Axis] = {}
        self.result = Bound({})

    def bound(self) -> Bound:
        refuse_other_orders(self.sources, headers_of(self.symbols))
        keyed = []
        for grouping in self.usage.groupings:
            counted = all(self.find(size) for size in grouping.sizes if size in self.symbols)
            if groups := read_groups(grouping, self.usage, self.find, counted):
                self._take(groups, grouping)
                keyed += [(*each, groups.axis.labels) for each in groups.keys.items() if groups.axis]
        for symbol in self.symbols:
            if symbol not in self.arrays and (found := self.find(symbol)):
                column = self.result.columns[symbol.name] = merged([*found.values()])
                self.arrays[symbol] = to_array(column, symbol)
        for symbol, key, labels in keyed:
            column = next(iter(self.find(symbol).values()))
            self.arrays[symbol] = by_group(self.arrays[symbol], column, key, labels)
            self.result.columns.pop(symbol.name, None)
        self._infer_sizes()
        if missing := [symbol for symbol in self.symbols if symbol not in self.arrays]:
            # A size is not the fault while the variables that it would follow from are missing too.
            if self.sources.sets:
                missing = [symbol for symbol in missing if symbol not in self.countable] or missing
            raise self.sources.missing(as_declared(missing), missing[0].span, self.names)
        marks, headers = store_headers(self.result.columns)
        self.result.arrays = {symbol.name: self.arrays[symbol] for symbol in self.symbols} | marks
        self.result.labels |= headers
        for symbol in self.usage.declarations:
            if symbol.origin != "local" and any(axes := tuple(map(self.axes.get, self.usage.sizes(symbol)))):
                self.result.axes[symbol.name] = axes
        return self.result

    def _find(self, symbol: Symbol) -> dict[DataSet, Column]:
        # The size N is not the column n, even where the model has no use for that.
        return find_column(
            self.sources, symbol, self.sources.names if symbol in self.countable else self.names
        )

    def _take(self, groups: Groups, grouping: Grouping) -> None:
        self.arrays |= groups.indices
        for size, expression in grouping.sizes.items():
            given = expression.value if isinstance(expression, Number) else None
            if isinstance(size, Symbol) and size in self.symbols:
                if found := self.find(size):
                    given = int(to_array(merged([*found.values()]), size))
                else:
                    self.arrays[size] = np.array(groups.count)
            if groups.axis:
                name, labels = groups.axis
                self.axes[size] = groups.axis
                if given not in (None, groups.count):
                    raise DataError(
                        f"this size is {given}, but '{name}' has {len(labels)} labels: {listed(labels)}",
                        expression.span,
                        "look for a misspelt label; a size that is left out of the data follows from them",
                    )
        for index in groups.indices:
            if groups.axis:
                self.result.labels[index.name] = groups.axis.labels
            else:
                self.result.columns[index.name] = next(iter(self.find(index).values()))

    def _infer_sizes(self) -> None:
        witnesses: dict[Symbol, Symbol] = {}
        for declaration in self.declarations:
            symbol = declaration.symbol
            shape = self.arrays[symbol].shape if symbol in self.arrays else ()
            for size, length in zip(declaration.sizes, shape, strict=False):
                if not isinstance(size, Variable):
                    continue
                if size.symbol not in self.arrays:
                    self.arrays[size.symbol], witnesses[size.symbol] = np.array(length), symbol
                elif size.symbol in witnesses and self.arrays[size.symbol] != length:
                    first = witnesses[size.symbol]
                    raise DataError(
                        f"{size.symbol.name} is {self.arrays[size.symbol]} for {self._named(first)}, "
                        f"but {length} for {self._named(symbol)}",
                        size.span,
                        "variables that share a size must have the same length",
                    )

    def _named(self, symbol: Symbol) -> str:
        return f"'{symbol.name}' in {next(iter(self.find(symbol))).origin}"
