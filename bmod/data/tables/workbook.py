"""Spreadsheets. Each visible sheet is a source of its own."""

from pathlib import Path

import polars as pl

from bmod.grammar.errors import DataError

from .layout import HEAD, Sheet, header_row, no_header


def read_workbook(path: Path) -> list[Sheet]:
    import fastexcel

    content, grids = path.read_bytes(), {}
    try:
        book = fastexcel.read_excel(content)
        for name in book.sheet_names:
            texts, numbers = (
                book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind)
                for kind in ("string", "float")
            )
            if texts.visible == "visible" and texts.height:
                grids[name] = pl.DataFrame(
                    list(map(_exact, texts.to_polars(), numbers.to_polars(), strict=True))
                )
    except fastexcel.FastExcelError as error:
        reason = str(error).partition("\n")[0]
        raise DataError(
            f"cannot read {path} as a spreadsheet: {reason}", hint="save it again as xlsx"
        ) from None
    sheets = [
        Sheet(f"sheet '{name}' of {path}" if len(grids) > 1 else str(path), grid, header)
        for name, grid in grids.items()
        if (header := header_row(grid.head(HEAD).rows())) is not None
    ]
    if not sheets:
        raise no_header(str(path))
    return sheets


def _exact(texts: pl.Series, numbers: pl.Series) -> pl.Series:
    """As text, the reader rounds a number to nine decimals, and gives a date a time."""
    rounded = (texts.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return numbers.cast(pl.String).zip_with(rounded, texts.str.strip_suffix(" 00:00:00"))
