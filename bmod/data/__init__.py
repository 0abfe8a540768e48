"""From data as users give it to the arrays that a program declares."""

from .binding import NoDataError, bind
from .sources import Data, file_beside

__all__ = ["Data", "NoDataError", "bind", "file_beside"]
