"""Tables, from files and data frames. Only this package imports polars."""

from .delimited import read_delimited
from .frames import read_frame, read_parquet, series_column
from .workbook import read_workbook

__all__ = ["read_delimited", "read_frame", "read_parquet", "read_workbook", "series_column"]
