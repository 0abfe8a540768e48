"""Trees of JSON values and arrays as bytes. Nothing that is read is run.

A record is a header, JSON text, and the bytes of its arrays. Records may follow one another.
"""

import json
import math
import struct
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr
from numpy.typing import NDArray

Part = bytes | memoryview

_HEADER = struct.Struct("<QQI")  # The sizes of the text and of the arrays, and the checksum of both.


def pack(tree: object) -> list[Part]:
    """One record, in parts that share the arrays' memory."""
    arrays: list[Part] = []

    def described(array: NDArray[Any]) -> object:
        by_columns = bool(np.isfortran(array))  # BLAS rounds the other order differently.
        arrays.append(array.ravel("F" if by_columns else "C").view(np.uint8).data)
        return {"array": [dtype_to_descr(array.dtype), array.shape, by_columns]}

    text = json.dumps(tree, default=described).encode()
    checksum = zlib.crc32(text)
    for part in arrays:
        checksum = zlib.crc32(part, checksum)
    return [_HEADER.pack(len(text), sum(map(len, arrays)), checksum), text, *arrays]


def unpack(content: bytes) -> Iterator[Any]:
    """The trees, up to the first record that is cut short or damaged. Their arrays are read-only."""
    rest = memoryview(content)
    while len(rest) >= _HEADER.size:
        text_size, array_size, checksum = _HEADER.unpack_from(rest)
        end = _HEADER.size + text_size + array_size
        body, rest = rest[_HEADER.size : end], rest[end:]
        if not text_size or len(body) < text_size + array_size or zlib.crc32(body) != checksum:
            return
        yield _tree(bytes(body[:text_size]), body[text_size:])


def _tree(text: bytes, arrays: memoryview) -> Any:
    offset = 0

    def with_arrays(node: dict[str, Any]) -> object:
        nonlocal offset
        if list(node) != ["array"]:
            return node
        descr, shape, by_columns = node["array"]
        array = np.frombuffer(arrays, descr_to_dtype(descr), math.prod(shape), offset)  # It refuses objects.
        offset += array.nbytes
        return array.reshape(shape, order="F" if by_columns else "C")

    return json.loads(text, object_hook=with_arrays)
