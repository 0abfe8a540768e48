"""From data as users give it to the arrays that a program declares."""

from .binding import Bound, bind, bind_program
from .column import Coded, Column
from .joining import joined
from .sources import Data, MissingDataError, NoDataError, Sources, file_beside

__all__ = [
    "Bound",
    "Coded",
    "Column",
    "Data",
    "MissingDataError",
    "NoDataError",
    "Sources",
    "bind",
    "bind_program",
    "file_beside",
    "joined",
]
