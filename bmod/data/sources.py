"""The places that data comes from, merged into one set of named columns."""

from collections.abc import Collection, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Protocol

from bmod.grammar.errors import DataError, did_you_mean
from bmod.grammar.source import Span

from .column import Column, listed
from .dataset import DataSet, Values, library_of
from .stan_json import read_json


class Frame(Protocol):
    """A pandas or polars data frame."""

    @property
    def columns(self) -> Any: ...


type DataSource = str | PathLike[str] | Mapping[str, Any] | Frame | DataSet | Sources
type Data = DataSource | Sequence[DataSource] | None

_TABLE_READERS = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".txt"], "read_delimited"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], "read_workbook"),
    **dict.fromkeys([".parquet", ".pq"], "read_parquet"),
}
_NOT_READ = {".r", ".rdump", ".rds", ".rdata", ".sav", ".dta", ".npy", ".npz", ".pkl", ".gz", ".zip", ".nc"}
_FORMATS = "CSV, TSV, xlsx, Parquet or JSON"


class MissingDataError(DataError):
    """No source has something that the model needs."""


class NoDataError(MissingDataError):
    """The model needs data, and was given none at all."""


class Sources:
    """All the data, read once. It may be given wherever data is taken, also as one of a list."""

    def __init__(self, data: Data, nickname: str = "the data") -> None:
        self.sets = read(data, nickname)

    @property
    def names(self) -> list[str]:
        """Every column and variable, as its source spells it."""
        return [name for each in self.sets for name in each.names]

    def __contains__(self, name: str) -> bool:
        """A table's header matches whatever its letter case, accents and spaces."""
        return any(each.matching(name) for each in self.sets)

    def column(self, name: str, span: Span | None = None, taken: Collection[str] = ()) -> Column:
        """Raises, pointing at `span`, if no source has it or two sources disagree about it.

        `taken` are the model's other names: with both `N` and `n`, the column n is not also `N`.
        """
        found = [column for each in self.sets if (column := find(each, name, span, taken))]
        if not found:
            raise self.missing([name], span, taken)
        return merged(found)

    def missing(self, names: Sequence[str], span: Span | None, taken: Collection[str] = ()) -> DataError:
        """The error for names that no source has."""
        quoted = ", ".join(map(repr, names))
        if not self.sets:
            hint = "give a file with --data (data= in Python), or put one named like the model beside it"
            return NoDataError(f"the model needs data for {quoted}, but none was given", span, hint)
        used = {found for each in self.sets for name in taken for found in each.matching(name)}
        spare = [name for name in self.names if name not in used]
        unused = f"the data {'also ' * bool(used)}has {listed(map(repr, spare), most=12)}" if spare else None
        origins = " and ".join(each.origin for each in self.sets)
        return MissingDataError(
            f"{quoted} {'is' if len(names) == 1 else 'are'} missing from {origins}",
            span,
            did_you_mean(names[0], spare) or unused or f"add {names[0]!r}, here or in a second data file",
        )


def find(source: DataSet, name: str, span: Span | None, taken: Collection[str] = ()) -> Column | None:
    matches = source.matching(name, taken)
    if len(matches) > 1:
        raise DataError(
            f"{source.origin} has {len(matches)} columns for '{name}': {listed(map(repr, matches))}",
            span,
            hint="rename or remove all but one",
        )
    return source.column(matches[0], span) if matches else None


def merged(columns: Sequence[Column]) -> Column:
    """The one variable that several sources give."""
    first, *others = columns
    for other in others:
        if first.shape != other.shape:
            ours = f"{first.name} has the sizes {list(first.shape)} in {first.origin}"
            theirs = f"{list(other.shape)} in {other.origin}"
        else:
            as_text = first.is_text or other.is_text
            a, b = (each.texts() if as_text else each.numbers() for each in (first, other))
            if not (differ := (a != b) & ((a == a) | (b == b))).any():
                continue
            position = int(differ.argmax())
            ours = f"{first.where(position)} is {a.item(position)!r}"
            theirs = f"{other.where(position)} is {b.item(position)!r}"
        raise DataError(f"{ours}, but {theirs}", first.span, hint="give each variable in one source only")
    return first


def read(data: Data, nickname: str) -> list[DataSet]:
    """The data sets of all the sources. One that is not a file is known by `nickname`."""
    if data is None:
        return []
    if not isinstance(data, list | tuple):
        return _read_one(data, nickname)
    return [
        each
        for count, source in enumerate(data, 1)
        for each in _read_one(source, f"source {count} of {nickname}")
    ]


def file_beside(model: Path) -> Path | None:
    """The data file that shares the model's name, if there is one."""
    return next((path for path in map(model.with_suffix, (".json", ".csv")) if path.is_file()), None)


def _read_one(source: object, nickname: str) -> list[DataSet]:
    if isinstance(source, Sources):
        return source.sets
    if isinstance(source, DataSet):
        return [source]
    if isinstance(source, Mapping):
        return [Values(nickname, source)]
    if isinstance(source, str | PathLike):
        try:
            return _read_file(Path(source))
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or error
            raise DataError(f"cannot read the data file {source}: {reason}") from None
    if library_of(source, "DataFrame") or library_of(source, "LazyFrame"):
        from .tables import read_frame

        return [read_frame(source, nickname)]
    raise DataError(
        f"data of type {type(source).__name__} is not supported",
        hint="give a path, a pandas or polars frame, a mapping from names to values, or a list of these",
    )


def _read_file(path: Path) -> list[DataSet]:
    suffix = path.suffix.lower()
    if suffix in _NOT_READ:
        raise DataError(f"{path}: bmod does not read {suffix} files as data", hint=f"save it as {_FORMATS}")
    if suffix not in _TABLE_READERS:
        return [Values(str(path), read_json(path))]
    from . import tables  # Deferred with polars, which would double the time of a short run.

    return list(getattr(tables, _TABLE_READERS[suffix])(path))
