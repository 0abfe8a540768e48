"""Tables, from files and data frames."""

from .delimited import read_delimited
from .frames import read_frame, read_parquet, series_column
from .table import Table
from .workbook import read_workbook

__all__ = ["Table", "read_delimited", "read_frame", "read_parquet", "read_workbook", "series_column"]
