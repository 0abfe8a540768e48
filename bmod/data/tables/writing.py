"""Text that a spreadsheet must read as text."""

import polars as pl

_FORMULA = r"^[=+\-@\t\r]"
_NUMBER = r"^[+-][\d.,]+([eE][+-]?\d+)?$"


def spreadsheet_text(column: pl.Series) -> pl.Series:
    """With a quote before a header or a cell that would be taken for a formula."""
    name = without_formulas(pl.Series([column.name]))[0]
    is_text = column.dtype in (pl.String, pl.Categorical, pl.Enum)
    return (without_formulas(column.cast(pl.String)) if is_text else column).alias(name)


def is_plain(table: pl.DataFrame) -> bool:
    """Whether it is all ASCII. If not, Excel garbles it unless the file has a byte-order mark."""
    texts = [pl.Series(table.columns), *table.select(pl.col(pl.String))]
    return all(each.str.len_bytes().sum() == each.str.len_chars().sum() for each in texts)


def without_formulas(texts: pl.Series) -> pl.Series:
    is_formula = (texts.str.contains(_FORMULA) & ~texts.str.contains(_NUMBER)).fill_null(False)
    return texts.zip_with(~is_formula, "'" + texts) if is_formula.any() else texts
