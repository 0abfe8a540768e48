"""Refuses, before any code is built, a program whose code would be without practical end."""

from collections.abc import Iterable

from bmod.grammar.errors import CompileError
from bmod.grammar.nesting import MAX_DEPTH
from bmod.grammar.source import Span

from ..types import Type
from . import typed
from .traversal import Node, parts

MAX_DIMENSIONS = 24  # A fit file allows 32, of which it needs some for chains and draws.
MAX_NODES = 1_000_000


def within_limit(type: Type, span: Span) -> Type:
    if _dimensions(type) > MAX_DIMENSIONS:
        raise CompileError(
            f"this type has more than the limit of {MAX_DIMENSIONS} dimensions",
            span,
            "each level of arrays and tuples is one, and a matrix has two",
        )
    return type


def _dimensions(type: Type) -> int:
    return type.rank + max((1 + _dimensions(member) for member in type.members), default=0)


def refuse_huge_expansion(program: typed.Program) -> None:
    """Each call of a function stands for a copy of its body."""
    known: dict[typed.Function, tuple[int, int]] = {}

    def measure(nodes: Iterable[Node], depth: int) -> tuple[int, int]:
        """How many nodes there are, and how many levels."""
        count = height = 0
        for node in nodes:
            level = not isinstance(node, typed.Promotion)
            if depth > MAX_DEPTH:
                raise _too_deep(node.span)
            size, below = measure(parts(node), depth + level)
            if isinstance(node, typed.UserCall | typed.FunctionName):
                if node.function not in known:
                    known[node.function] = 0, 0  # A function that calls itself is not copied.
                    known[node.function] = measure(node.function.body, depth + 1)
                size, below = size + known[node.function][0], max(below, known[node.function][1])
            count, height = count + size + 1, max(height, below + level)
            if depth + height > MAX_DEPTH:
                raise _too_deep(node.span)
            if count > MAX_NODES:
                raise CompileError(
                    f"with its functions written out, the program has over {MAX_NODES:,} operations here",
                    node.span,
                    "each call is a copy of its function; call it once in a loop, in place of many times",
                )
        return count, height

    blocks = program.data, program.transformed_data, program.parameters, program.transformed_parameters
    measure((node for block in (*blocks, program.model, program.generated_quantities) for node in block), 0)


def _too_deep(span: Span) -> CompileError:
    return CompileError(
        f"with its functions written out, the program nests more than {MAX_DEPTH} levels deep here", span
    )
