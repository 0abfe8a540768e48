"""Numbers as people write them: decimal commas, marks between thousands, TRUE, NA."""

from typing import NamedTuple

import polars as pl

# A label may be "None", "Na" or "?", so fewer spellings mean a missing label than a missing number.
NO_LABEL = {"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"}
NO_NUMBER = {*map(str.lower, NO_LABEL), "none", "n.a.", ".", "?"}

_OTHER = {".": ",", ",": "."}
_SPACES = " \u00a0\u2009\u202f'\u2019"  # With the Swiss apostrophe.
_WORDS = {"true": "1", "false": "0", **dict.fromkeys(NO_NUMBER, "nan")}
_EITHER_WAY = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"


class Parsed(NamedTuple):
    values: pl.Series  # NaN for a missing cell, and null for one that is not a number.
    ambiguous: int | None = None  # The position of a cell such as 1,234 that nothing explains.


class Notation:
    """What a table as a whole says of its decimal mark."""

    def __init__(self, usual: str = ".", sample: pl.Series | None = None) -> None:
        """`usual` is the decimal mark that goes with the table's format."""
        votes = {} if sample is None else _votes(_trimmed(sample))
        self._is_shown = len(votes) == 1
        self._usual, self._mark = usual, next(iter(votes)) if self._is_shown else usual

    @property
    def has_decimal_comma(self) -> bool:
        return self._mark == ","

    def parse(self, cells: pl.Series) -> Parsed:
        if self._mark == ".":  # The common case, in which few cells need a second look.
            values = cells.cast(pl.Float64, strict=False)
            if not values.has_nulls():
                return Parsed(values)
            odd = values.is_null().arg_true()
            rest = cells.gather(odd).fill_null("")
            if not (distinct := rest.unique()).str.contains(",", literal=True).any():
                numbers = _read(_trimmed(distinct), ".").gather(rest.cast(pl.Enum(distinct)).to_physical())
                return Parsed(values.scatter(odd, numbers))
        cells = _trimmed(cells)
        if votes := _votes(cells):
            mark = max(votes, key=votes.__getitem__)
            # One slip, 12,5 among cells such as 12.345, must not make those a thousand times larger.
            is_sure = mark == self._usual or votes[mark] >= _grouped(cells, mark).sum()
        else:
            mark, is_sure = self._mark, self._is_shown and self._mark == self._usual
        doubtful = pl.Series() if is_sure else _grouped(cells, mark).arg_true()
        return Parsed(_read(cells, mark), doubtful[0] if len(doubtful) else None)


def is_word(cells: pl.Series) -> pl.Series:
    """Whether each cell is text: no number in any notation, and not missing."""
    cells = _trimmed(cells)
    return _read(cells, ".").is_null() & _read(cells, ",").is_null()


def _trimmed(cells: pl.Series) -> pl.Series:
    return cells.fill_null("").str.strip_chars().str.replace("\u2212", "-", literal=True)


def _grouped(cells: pl.Series, mark: str) -> pl.Series:
    """Which cells this decimal mark makes thousands of, though the other could read them too."""
    return cells.str.contains(_EITHER_WAY) & cells.str.contains(_OTHER[mark], literal=True)


def _votes(cells: pl.Series) -> dict[str, int]:
    """How many cells can only be read with each decimal mark."""
    cells = cells.filter(cells.str.contains("[.,]") & ~cells.str.contains(_EITHER_WAY))
    point, comma = (_read(cells, mark).is_not_null() for mark in ".,")
    votes = {".": int((point & ~comma).sum()), ",": int((comma & ~point).sum())}
    return {mark: count for mark, count in votes.items() if count}


def _read(cells: pl.Series, mark: str) -> pl.Series:
    between = f"[{_OTHER[mark]}{_SPACES}]"
    grouped = rf"^[+-]?[1-9][0-9]{{0,2}}({between}[0-9]{{3}})+([{mark}][0-9]*)?$"
    plain = cells.str.replace(",", ".", literal=True) if mark == "," else cells
    values = plain.cast(pl.Float64, strict=False)
    odd = (values.is_null() | cells.str.contains(_OTHER[mark], literal=True)).arg_true()
    rest = pl.lit(cells.gather(odd))
    spelled_out = (
        pl.when(rest.str.contains(grouped))
        .then(rest.str.replace_all(between, "").str.replace(",", ".", literal=True))
        .otherwise(rest.str.to_lowercase().replace_strict(_WORDS, default=None, return_dtype=pl.String))
    )
    return values.scatter(odd, pl.select(spelled_out.cast(pl.Float64)).to_series()) if len(odd) else values
