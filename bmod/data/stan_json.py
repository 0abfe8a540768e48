"""Reading and writing Stan's JSON data format."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from bmod.elements import wholes
from bmod.grammar.errors import DataError

_TEXT_OR_BARE_INF = re.compile(rb'("(?:[^"\\]|\\.)*+"?)|Inf(?=\s*[,\]}])')
_EXAMPLE = 'the file must hold one object, such as {"N": 2, "y": [1.5, 0.3]}'


def read_json(path: Path) -> dict[str, Any]:
    raw = path.read_bytes()
    if b"Inf" in raw:  # Stan takes a bare Inf, which Python's reader knows only by its long name.
        raw = _TEXT_OR_BARE_INF.sub(lambda match: match[1] or b"Infinity", raw)
    try:
        values = json.loads(raw, object_pairs_hook=_without_duplicates)
    except UnicodeDecodeError:
        raise DataError(f"{path} is not UTF-8 text", hint="save the file with the encoding UTF-8") from None
    except json.JSONDecodeError as error:
        found = error.doc[error.pos : error.pos + 20].partition("\n")[0].strip()
        raise DataError(
            f"{path}:{error.lineno}:{error.colno}: invalid JSON at "
            f"{repr(found) if found else 'the end of the line'}: {error.msg.removesuffix(' at').lower()}",
            hint=f"{_EXAMPLE}, with no comments and no comma before a closing bracket",
        ) from None
    except RecursionError:
        raise DataError(f"{path}: the lists are nested too deeply") from None
    except ValueError as error:
        raise DataError(f"{path}: {error}") from None
    if not isinstance(values, dict):
        raise DataError(f"{path}: the values have no names", hint=_EXAMPLE)
    return values


def write_json(path: Path, arrays: Mapping[str, Any]) -> None:
    lines = (f"  {json.dumps(name)}: {json.dumps(_plain(array))}" for name, array in wholes(arrays).items())
    try:
        path.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
    except OSError as error:
        raise DataError(f"cannot write {path}: {error.strerror}") from None


def _plain(array: Any) -> Any:
    """A complex number is a pair, and a tuple is an object with a name for each slot."""
    if not (slots := array.dtype.names):
        return (np.stack([array.real, array.imag], -1) if array.dtype.kind == "c" else array).tolist()
    return list(map(_plain, array)) if array.ndim else {slot: _plain(array[slot]) for slot in slots}


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, value in pairs:
        if name in values:
            raise ValueError(f"{name!r} is given twice")
        values[name] = value
    return values
