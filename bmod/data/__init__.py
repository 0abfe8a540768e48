"""From data as users give it to the arrays that a program declares."""

from .binding import NoDataError, bind
from .column import Coded, Column
from .sources import Data, Sources, file_beside

__all__ = ["Coded", "Column", "Data", "NoDataError", "Sources", "bind", "file_beside"]
