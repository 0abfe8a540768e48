"""The user's data, and the variables of the `data` block that are made from it."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from bmod.grammar import ast
from bmod.grammar.errors import BmodError, CompileError, DataError
from bmod.grammar.source import Span

from ..checking.declarations import value_type
from ..dates import days_of
from ..types import INT, MATRIX, REAL, VECTOR, Type
from .outline import ROW, Outline, levels
from .recipes import Recipe
from .trees import Namer, Variable, cell_uses, mentions, names, root_name, walk
from .values import Axes, Axis, Value, count, declared_type, variable

Array = NDArray[Any]
Naming = Callable[[int], str]  # What a message calls the element at a position, from 0.


class Column(Protocol):
    """One variable of the data. Codes count from 1, with 0 where a number would be NaN: at a missing cell."""

    name: str
    origin: str
    key: str
    has_own_order: bool

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def is_text(self) -> bool: ...
    def numbers(self) -> Array: ...
    def days(self) -> Array: ...
    def labels(self, levels: Sequence[str] | None = None) -> tuple[tuple[str, ...], Array]: ...
    def row(self, position: int) -> int: ...
    def where(self, position: int) -> str: ...
    def fault(self, position: int, problem: str, hint: str | None = None) -> DataError: ...
    def refuse_missing(self, missing: Array, hint: str) -> None: ...


class Sources(Protocol):
    @property
    def names(self) -> list[str]: ...
    def __contains__(self, name: str) -> bool: ...
    def column(self, name: str, span: Span | None = None, taken: Collection[str] = ()) -> Column: ...


class Retype(Exception):
    """Some data turned out to be ints, so what was made of it as reals must be made again."""


@dataclass(frozen=True)
class Input:
    type: ast.Type
    array: Array
    axes: Axes
    labels: tuple[str, ...] = ()  # What its values 1, 2, ... stand for.


class Inputs:
    def __init__(self, outline: Outline, sources: Sources, namer: Namer) -> None:
        self.outline, self.namer, self.span = outline, namer, outline.span
        self.declared: dict[str, Input] = {}
        self.warnings: dict[str, BmodError] = {}  # By message, since a statement is visited many times.
        self.elements: dict[Span, dict[str, Naming]] = {}  # By statement, and by the text of an argument.
        self.recipes: dict[str, Recipe] = {}
        self.labelled: set[str] = set()  # The columns that are read as labels.
        self._subsets: dict[Axis, tuple[str, Array]] = {}
        self.columns = {
            name: sources.column(outline.header(name), entry.name.span, outline.data)
            for name, entry in outline.data.items()
            if name in sources.names or name not in outline.sizes
        }
        self._ints = set(outline.sizes)
        for name, entry in outline.data.items():
            if entry.type and value_type(entry.type).is_int:
                self._ints |= {name, *(each.text for each in mentions(entry.type))}
        self._axes: dict[tuple[int, bool], Axis] = {}
        self._numbers: Callable[[str], Array] = cache(lambda name: self.columns[name].numbers())
        self._labels = cache(lambda name: self.columns[name].labels(levels(outline.data[name])))
        self._days: Callable[[str], Array] = cache(lambda name: self.columns[name].days())
        self._coded = cache(self._code)
        self.missing = cache(self._missing)
        # The rows are those of the first outcome, or else of the first column.
        outcomes = [name.text for tilde in outline.tildes for name in mentions(tilde.outcome)]
        self._first = next(
            (name for name in (*outcomes, *self.columns) if self.is_column(name, any_rank=True)), None
        )
        self.rows = self.axes(self._first)[0] if self._first else None

    def is_column(self, name: str, any_rank: bool = False) -> bool:
        rank = len(self.columns[name].shape) if name in self.columns else 0
        return rank == 1 or (any_rank and rank > 1)

    def is_rows_or_labels(self, axis: Axis) -> bool:
        columns = filter(self.is_column, self.columns)
        return bool(axis.rows) or axis == self.rows or any(self.axes(name) == (axis,) for name in columns)

    def warn(self, message: str, span: Span, hint: str) -> None:
        self.warnings.setdefault(message, BmodError(message, span, hint))

    def warn_of_order(self, value: Value, axis: Axis) -> None:
        """For data that has a value for each label, but does not say which is for which."""
        given = value.axes[0]
        if not (given.is_data and axis.rows and given != axis.rows and given.length == axis.length):
            return
        is_numbered = all(label == str(code) for code, label in enumerate(axis.labels, 1))
        if not is_numbered and not self.outline.data[axis.name].levels:
            self.warn(
                f"'{value.span.text}' is taken to be in the order {listed(axis.labels)}",
                value.span,
                f"give it in a table with the column '{axis.name}', or declare that column's levels",
            )

    def naming(self, value: Value) -> Naming | None:
        """An element is known by its row in the data, even if rows are left out, or else by its label."""
        axis, text = value.axes[0], value.span.text
        if axis.labels:
            return lambda position: f"'{text}' for {axis.labels[position]}"
        owner = next(
            (name for name in self.columns if self.is_column(name) and self.axes(name) == (axis,)), ""
        )
        owner, rows = self._subsets.get(axis, (owner, range(axis.length or 0)))
        if not owner:
            return None
        if self.is_column(text):
            return lambda position: self.columns[text].where(int(rows[position]))
        column = self.columns[owner]
        return lambda position: f"'{text}' in row {column.row(int(rows[position]))} of {column.origin}"

    def require_ints(self, names: Iterable[str]) -> None:
        if new := set(names) - self._ints:
            self._ints |= new
            raise Retype

    def add(
        self, wish: str, array: Array, axes: Axes, span: Span | None = None, recipe: Recipe | None = None
    ) -> Value:
        """A further variable of the data block."""
        if recipe:
            self.recipes[self.namer[wish]] = recipe
        type = INT.array(array.ndim) if array.dtype.kind == "i" else _real_type(array.ndim)
        return self._declare(span or self.span, self.namer[wish], type, array, axes)

    def new_axis(self, wish: str, length: int, recipe: Recipe | None = None, **facts: Any) -> Axis:
        return Axis(self.add(wish, np.array(length), (), recipe=recipe).code, length, **facts)

    def recipe(self, name: str, as_codes: bool) -> Recipe:
        header, declared = self.outline.header(name), tuple(levels(self.outline.data[name]) or ())
        if not as_codes:
            return Recipe("numbers", header, declared if self.columns[name].is_text else ())
        axis = self._coded(name)[0]
        return Recipe("codes", header, axis.labels, "" if declared else getattr(axis.size, "text", ""))

    def axes(self, name: str) -> Axes:
        """Axes of one length are one axis, but for columns that only happen to be as many as the rows."""
        keys = []
        for position, length in enumerate(self.columns[name].shape):
            is_apart = position > 0 and (length, False) == next(iter(self._axes)) and name in self._oblong
            keys.append(key := (length, is_apart))
            if key not in self._axes:
                wish = (
                    f"{'NKLM'[min(position, 3)]}_{name}{position if position > 3 else ''}"
                    if self._axes
                    else "N"
                )
                self._axes[key] = self.new_axis(wish, length, is_data=True)
        return tuple(self._axes[key] for key in keys)

    @cached_property
    def _oblong(self) -> set[str]:
        """The matrices whose columns the model counts on their own."""
        outline = self.outline
        types = [type for _, type in outline.declared.values()]
        calls = (node for node in walk(*outline.steps, *types) if isinstance(node, ast.Call))
        return names(*(each for call in calls if call.function.text == "cols" for each in call.arguments)) | {
            name
            for name, entry in outline.data.items()
            if entry.type and len({*entry.type.dims, *entry.type.sizes}) > 1
        }

    def has_a_row_for_each(self, name: str) -> bool:
        """Equal counts are not enough, since a label that is declared or shared may have no rows."""
        codes = self.coded(name)
        return len(self._coded(name)[0].labels) == len(codes) == len(np.unique(codes))

    def number(self, name: str, span: Span) -> Value:
        if name not in self.columns:
            return self._size(name, span)
        entry, values, axes = self.outline.data[name], self.numbers(name), self.axes(name)
        is_int, written = name in self._ints, entry.type
        type = INT.array(values.ndim) if is_int else _real_type(values.ndim)
        if written and value_type(written).rank:
            type = value_type(written)
            if type.rank != values.ndim:
                given = f"has the sizes {list(values.shape)} in {self.columns[name].origin}"
                raise DataError(f"'{name}' is declared as {type}, but {given}", entry.span)
        elif written:
            written = replace(declared_type(entry.span, type, axes), bounds=written.bounds)
        if written:
            for each in mentions(entry.type):
                if self.outline.is_data(each.text) and each.text != name:
                    self.number(each.text, each.span)
        gaps = self.missing(name)
        if gaps.any() and (
            is_int or (written and written.bounds)
        ):  # Never read, but they must pass for values.
            values = np.where(gaps, values[~gaps][0] if written and not gaps.all() else 0, values)
        if is_int:
            values = self._whole(name, values)
        value = self._declare(entry.name.span, name, type, values, axes, written)
        self.recipes[name] = self.recipe(name, as_codes=False)
        return replace(
            _at(span, value),
            column=name,
            int_if=frozenset(() if is_int or written else [name]),
            constant=int(values) if type == INT else None,
        )

    def numbers(self, name: str) -> Array:
        if self.columns[name].is_text and len(levels(self.outline.data[name]) or ()) == 2:
            return np.array([np.nan, 0, 1])[self._labels(name)[1]]
        if self.columns[name].is_text and self.is_column(name):
            labels, codes = self._labels(name)
            if not any(character.isdigit() for label in labels for character in label[:2]):
                position = int((codes > 0).argmax())
                label = labels[codes[position] - 1]
                hint = f"""text can be an index, as in 'b[{name}]', or be compared: {name} == "{label}\""""
                raise self.columns[name].fault(position, f"is {label!r}, not a number", hint)
        return self._numbers(name)

    def is_of_dates(self, name: str) -> bool:
        """Going by its first label. Digits alone are a number."""
        labels = self._labels(name)[0][:1] if self.columns[name].is_text else ()
        return any(not label.isdigit() and days_of(label) is not None for label in labels)

    def days(self, name: str, span: Span) -> Value:
        self.columns[name].refuse_missing(np.isnan(self._days(name)), "fill in the date or delete the row")
        self.labelled.add(name)  # So that a fit keeps its text.
        recipe = Recipe("days", self.outline.header(name))
        return replace(self.add(f"{name}_days", self._days(name), self.axes(name), span, recipe), column=name)

    def codes(self, name: str, span: Span) -> Value:
        """A column as the positions of its labels."""
        if name not in self.columns:
            return self.row_numbers(span)
        entry, recipe = self.outline.data[name], self.recipe(name, as_codes=True)
        value = self.add(f"{name}_index", self.coded(name), self.axes(name), entry.name.span, recipe)
        spelling = self.namer[f"{name}_index"]
        self.declared[spelling] = replace(self.declared[spelling], labels=self._coded(name)[0].labels)
        return replace(_at(span, value), column=name, is_codes=True)

    def coded(self, name: str) -> Array:
        return self._coded(name)[1]

    def label_axis(self, name: str, span: Span) -> Axis:
        return self._coded(name)[0] if name in self.columns else self.row_numbers(span).axes[0]

    def row_numbers(self, span: Span) -> Value:
        if not self.rows:
            raise CompileError(f"there is no '{ROW}', since no data of the model is a column", span)
        return replace(self.identity("row_number", self.rows, span), column=ROW, is_codes=True)

    def identity(self, wish: str, axis: Axis, span: Span) -> Value:
        value = self.add(wish, np.arange(1, (axis.length or 0) + 1), (axis,), recipe=Recipe("positions"))
        return replace(_at(span, value), is_identity=True)

    def rows_where(self, name: str, kind: Literal["observed", "missing"], span: Span) -> Value:
        """The positions of a column's "observed" or "missing" cells."""
        rows = np.flatnonzero(self.missing(name) == (kind == "missing")) + 1
        labels = {"name": f"{name}_row", "labels": tuple(map(str, rows))} if kind == "missing" else {}
        axis = self.new_axis(f"N_{name}_{kind}", len(rows), Recipe(kind, self.outline.header(name)), **labels)
        self._subsets[axis] = name, rows - 1
        return self.add(f"{name}_{kind}_rows", rows, (axis,), span, Recipe("positions"))

    def observed_cells(self, name: str, span: Span) -> Value:
        rows = self.rows_where(name, "observed", span)
        cells = self.numbers(name)[~self.missing(name)]
        return self.add(f"{name}_observed", cells, rows.axes, span, self.recipe(name, as_codes=False))

    def _missing(self, name: str) -> Array:
        if self.columns[name].is_text:
            return np.asarray(self._labels(name)[1] == 0)
        return np.asarray(np.isnan(self._numbers(name)))

    def kin_of(self, name: str) -> list[str]:
        """The column, and those that index a variable with it and have a label in common with it."""
        labels = set(self._labels(name)[0])
        return [
            other
            for other in self.columns
            if other == name
            or (other in self._kin.get(name, ()) and not labels.isdisjoint(self._labels(other)[0]))
        ]

    def key_of(self, node: ast.Node) -> str | None:
        """The column of labels, if this is made of data alone, all from a table with a row for each."""
        if not self._keys or names(node) & self.outline.varying:
            return None
        used = {each for name in cell_uses(node) for each in self.outline.ingredients(name.text)}
        keys = {self._keys.get(each) for each in used if each == ROW or self.is_column(each, any_rank=True)}
        return keys.pop() if len(keys) == 1 else None

    @cached_property
    def _keys(self) -> dict[str, str]:
        own = {self.outline.header(name): name for name in self.columns}
        return {name: own[column.key] for name, column in self.columns.items() if column.key in own}

    def _code(self, name: str) -> tuple[Axis, Array]:
        """Columns that index one variable, as the two sides of a match do, share the labels of them all."""
        labels, codes = self._labels(name)
        self.labelled |= {name, *self._kin.get(name, ())}
        kin, data = self.kin_of(name), self.outline.data
        # Declared levels give the order, which an outcome and a position rely on.
        first = max(kin, key=lambda each: len(levels(data[each]) or ()))
        if first != name and (axis := self._coded(first)[0]) and set(labels) <= set(axis.labels):
            recoded = _recoded(labels, np.arange(1, len(labels) + 1), axis.labels)
            if data[name].levels and (np.diff(recoded) < 0).any():
                message = (
                    f"'{first}' and '{name}' index one variable, but their levels are in different orders"
                )
                raise CompileError(message, data[name].span, "declare them alike")
            return axis, _recoded(labels, codes, axis.labels)
        if kin != [name] and not data[name].levels:
            owns = [self._labels(each)[0] for each in kin]
            every = {label for own in owns for label in own}
            is_text = any(self.columns[each].is_text for each in kin)
            union = next((own for own in owns if len(own) == len(every)), None) or tuple(
                sorted(sorted(every), key=str.casefold if is_text else _as_number)
            )
            labels, codes = union, _recoded(labels, codes, union)
        return self.new_axis(
            f"N_{name}", len(labels), name=name, labels=labels, rows=self.axes(name)[0]
        ), codes

    @cached_property
    def indexers(self) -> dict[tuple[str, int], set[str]]:
        """The columns in the brackets of each variable, by their place there."""
        indexers: dict[tuple[str, int], set[str]] = {}
        for node in walk(*self.outline.steps):
            if isinstance(node, ast.Indexed) and isinstance(node.operand, ast.Name):
                for position, index in enumerate(node.indices):
                    if (name := root_name(index)) and self.is_column(name.text):
                        indexers.setdefault((node.operand.text, position), set()).add(name.text)
        return indexers

    @cached_property
    def _kin(self) -> dict[str, set[str]]:
        kin: dict[str, set[str]] = {}
        for group in self.indexers.values():
            merged = group.union(*(kin.get(name, ()) for name in group))
            kin |= dict.fromkeys(merged, merged)
        return kin

    def _size(self, name: str, span: Span) -> Value:
        owner, position = self.outline.sizes[name]
        axes = self.axes(owner) if owner in self.columns else ()
        if position >= len(axes):
            raise DataError(f"'{owner}' has too few dimensions to give the size '{name}'", span)
        self._declare(span, name, INT, np.array(axes[position].length), ())
        return count(span, axes[position])

    def _whole(self, name: str, values: Array) -> Array:
        wrong = ~(np.abs(values) < 2**53) | (values != np.trunc(values))
        if wrong.any():
            position = int(wrong.argmax())
            raise self.columns[name].fault(
                position,
                f"is {values.flat[position]:.15g}, which is not a whole number",
                f"the model uses '{name}' as a count, a size or a position",
            )
        return values.astype(np.int64)

    def _declare(
        self, span: Span, name: str, type: Type, array: Array, axes: Axes, written: ast.Type | None = None
    ) -> Value:
        self.declared[name] = Input(written or declared_type(span, type, axes), array, axes)
        return variable(span, name, type, axes)


def listed(labels: Sequence[str]) -> str:
    return ", ".join(labels[:8]) + ", ..." * (len(labels) > 8)


def _real_type(rank: int) -> Type:
    return (REAL, VECTOR)[rank] if rank < 2 else MATRIX.array(rank - 2)


def _at(span: Span, value: Value) -> Value:
    assert isinstance(value.node, Variable)
    return replace(value, span=span, node=replace(value.node, span=span))


def _recoded(labels: Sequence[str], codes: Array, among: Sequence[str]) -> Array:
    places = {label: code for code, label in enumerate(among, 1)}
    return np.asarray(np.array([0, *map(places.get, labels)], np.int64)[codes])


def _as_number(label: str) -> float:
    try:
        return float(label)
    except ValueError:  # TRUE, or a decimal comma.
        return float(label.replace(",", ".")) if label[-1].isdigit() else float(label.lower() == "true")
