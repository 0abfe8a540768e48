"""A file's ending must not promise another kind of file than it is."""

from os import PathLike
from pathlib import Path

from bmod.plugins import OptionError

_TABLES = (".csv", ".tsv", ".txt", ".xlsx", ".parquet", ".json")
_KNOWN = (*_TABLES, ".nc", ".html", ".pdf", ".png", ".svg", ".md", ".docx", ".bmod", ".stan")


def require_ending(path: str | PathLike[str] | None, ending: str, what: str) -> None:
    """An ending that means nothing to us, or none, will do too."""
    if path and (given := Path(path).suffix.lower()) != ending and given in _KNOWN:
        export = "; `bmod export` then writes its draws as a table" * (ending == ".nc" and given in _TABLES)
        raise OptionError(f"{what} cannot be a {given} file", hint=f"end the name in {ending}{export}")
