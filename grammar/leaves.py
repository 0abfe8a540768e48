"""The names of the plain variables, or *leaves*, that a tuple or a complex variable is kept as.

A name is the path to the leaf: `z.real`, `pair.2`, or in an array of tuples `rows[].2`. A leaf has the axes
of all the arrays on its path, and then its own.
"""

import re
from collections.abc import Sequence

COMPLEX_PARTS = ("real", "imag")

_BRACKETS = re.compile(r"\[,*\]")
_BEFORE_COMPLEX_PART = re.compile(r"(?=\.real$|\.imag$)|$")


def member_name(whole: str, dims: int, slot: int) -> str:
    """Of a slot of a tuple, or of an array of `dims` dimensions of them."""
    return f"{whole}[{',' * (dims - 1)}].{slot}" if dims else f"{whole}.{slot}"


def is_leaf(name: str) -> bool:
    """A plain variable is its own leaf. An expression is none."""
    return bool(re.fullmatch(r"\w+((\[,*\])?\.\w+)*", name))


def variable_of(leaf: str) -> str:
    return leaf.partition(".")[0].partition("[")[0]


def steps(leaf: str) -> list[tuple[int, str]]:
    """For each slot or part on the path: how many indices come before it, and its label."""
    return [(max(len(brackets) - 1, 0), label) for brackets, label in re.findall(r"(\[,*\])?\.(\w+)", leaf)]


def subscripted(name: str, indices: Sequence[str]) -> str:
    """An element as the model would write it: `m[1,2]`, `rows[3].2[1]`, or else `z[4].real`."""
    if "." not in name:
        return f"{name}[{','.join(indices)}]" if indices else name
    end = next(_BEFORE_COMPLEX_PART.finditer(name)).start()
    remaining = iter(indices)

    def filled(brackets: re.Match[str]) -> str:
        return f"[{','.join(next(remaining, '') for _ in brackets[0][1:])}]"

    path, own = _BRACKETS.sub(filled, name[:end]), ",".join(remaining)
    return path + f"[{own}]" * bool(own) + name[end:]
