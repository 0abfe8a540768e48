"""One source of data, once it is read."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from numpy.typing import NDArray

from bmod.grammar.source import Span

from .column import Column, header_key
from .values import ValueColumn


class DataSet(ABC):
    origin: str  # What messages call it.
    names: Sequence[str]  # As it spells them.
    is_table = False
    is_of_a_group = False  # Cut from a whole whose order of rows was checked.

    def matching(self, name: str, taken: Collection[str] = ()) -> list[str]:
        """Those of its names that may stand for the model's `name`. `taken` are the model's other names."""
        return [name] if name in self.names else []

    @abstractmethod
    def column(self, name: str, span: Span | None) -> Column:
        """`name` is one of `names`."""

    def gathered(self, positions: NDArray[Any], without: str, key: str = "") -> DataSet:
        """Those rows of all columns but one, with that `Column.key`. What is not a table stays as it is."""
        return self

    def row_index(self, name: str) -> Any:
        """The pandas index of a variable's rows, if it has one."""
        return None


class Values(DataSet):
    """A mapping, or the object of a JSON file."""

    def __init__(self, origin: str, values: Mapping[str, Any]) -> None:
        self.origin, self.values, self.names = origin, values, [key for key in values if isinstance(key, str)]

    def matching(self, name: str, taken: Collection[str] = ()) -> list[str]:
        """A key that no variable could have, such as "body mass", matches as a table's header does."""
        headers = (each for each in self.names if not each.isidentifier() and each not in taken)
        return super().matching(name) or [each for each in headers if header_key(each) == header_key(name)]

    def column(self, name: str, span: Span | None) -> Column:
        value = self.values[name]
        if library_of(value, "Series"):
            from .tables import series_column

            return series_column(name, value, self.origin, span)
        column = ValueColumn(name, value, self.origin, span)
        if library_of(value, "DataFrame") and all(isinstance(each, str) for each in value.columns):
            column.headers = tuple(value.columns)
        return column

    def row_index(self, name: str) -> Any:
        value = self.values[name]
        is_pandas = "pandas" in (library_of(value, "Series"), library_of(value, "DataFrame"))
        return value.index if is_pandas else None


def library_of(value: object, kind: str) -> str | None:
    """Whether `value` is a pandas or a polars `kind`, such as "Series", without importing either."""
    homes = (each.__module__.partition(".")[0] for each in type(value).__mro__ if each.__name__ == kind)
    return next((home for home in homes if home in ("pandas", "polars")), None)
