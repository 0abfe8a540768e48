"""The places that data comes from, each read into named values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from bmod.grammar.errors import DataError, did_you_mean
from bmod.grammar.source import Span

from .column import Column
from .stan_json import read_json
from .values import ValueColumn

DataSource = str | PathLike[str] | Mapping[str, Any]
Data = DataSource | Sequence[DataSource] | None

_FORMATS_NOT_READ = {
    ".csv": "CSV",
    ".tsv": "TSV",
    ".parquet": "Parquet",
    ".xlsx": "Excel",
    ".xls": "Excel",
    ".r": "R dump",
    ".rdump": "R dump",
}


@dataclass(frozen=True, slots=True)
class DataSet:
    origin: str  # What messages call it.
    values: Mapping[str, Any]


class Sources:
    """All the data, read once. It may be given wherever data is taken, also as one of a list."""

    def __init__(self, data: "Data | Sources", nickname: str = "the data") -> None:
        self.sets: list[DataSet] = data.sets if isinstance(data, Sources) else read(data, nickname)

    @property
    def names(self) -> list[str]:
        """Every column and variable, as its source spells it."""
        return [name for each in self.sets for name in each.values]

    def __contains__(self, name: str) -> bool:
        """A table's header matches whatever its letter case and spaces."""
        return name in self.names

    def column(self, name: str, span: Span | None = None) -> Column:
        """Raises, pointing at `span`, if no source has it or two sources disagree about it."""
        for each in self.sets:
            if name in each.values:
                return ValueColumn(name, each.values[name], each.origin, span)
        raise DataError(f"'{name}' is missing from the data", span, did_you_mean(name, self.names))


def read(data: Data, nickname: str) -> list[DataSet]:
    """A data set for each source. One that is not a file is known by `nickname`."""
    if data is None:
        return []
    if isinstance(data, list | tuple):
        return [_read_one(source, f"source {number} of {nickname}") for number, source in enumerate(data, 1)]
    return [_read_one(data, nickname)]


def file_beside(model: Path) -> Path | None:
    """The data file that shares the model's name, if there is one."""
    return next((path for path in map(model.with_suffix, (".json", ".csv")) if path.is_file()), None)


def _read_one(source: object, nickname: str) -> DataSet:
    if isinstance(source, Mapping):
        return DataSet(nickname, source)
    if isinstance(source, str | PathLike) and Path(source).suffix == ".csv":
        import polars

        return DataSet(str(source), polars.read_csv(source, null_values="NA").to_dict(as_series=False))
    if isinstance(source, str | PathLike):
        path = Path(source)
        if kind := _FORMATS_NOT_READ.get(path.suffix.lower()):
            raise DataError(
                f"{path}: {kind} data is not supported yet",
                hint='write it as JSON, such as {"N": 2, "y": [1.5, 0.3]}',
            )
        return DataSet(str(path), read_json(path))
    raise DataError(
        f"data of type {type(source).__name__} is not supported",
        hint="give the path of a JSON file, a mapping from names to numbers and arrays, or a list of these",
    )
