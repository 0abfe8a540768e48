"""The limit on how deep a program nests, and the room that recursion over such a program needs."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock

from .ast import Node
from .errors import CompileError

MAX_DEPTH = 2000  # Generous, since each term of a sum and each `else if` is a level.
_FRAMES_PER_LEVEL = 20
_recursion_limit = RLock()


def refuse_deep_nesting(root: Node) -> None:
    level = [root]
    for _ in range(MAX_DEPTH):
        if not (level := [child for node in level for child in node.children()]):
            return
    raise CompileError(
        f"the program nests more than {MAX_DEPTH} levels deep here",
        level[0].span,
        "each bracket, operator and nested statement is a level; keep parts in variables, or use a loop",
    )


@contextmanager
def room_to_recurse() -> Iterator[None]:
    """Lift Python's recursion limit far enough to walk any program that the parser accepts."""
    with _recursion_limit:  # The limit is shared by all threads.
        before = sys.getrecursionlimit()
        sys.setrecursionlimit(before + MAX_DEPTH * _FRAMES_PER_LEVEL)
        try:
            yield
        finally:
            sys.setrecursionlimit(before)
