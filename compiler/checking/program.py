"""A whole program, block by block."""

from dataclasses import replace

from bmod.grammar import ast
from bmod.grammar.nesting import room_to_recurse

from . import messages, typed
from .context import Context
from .functions import check_functions
from .limits import refuse_huge_expansion
from .lint import warnings
from .statements import Body, check_statements


@room_to_recurse()
def check(program: ast.Program) -> typed.Program:
    """The typed program, or a `CompileError` for its first fault."""
    blocks = {block.name: block.body for block in program.blocks}
    functions = check_functions(blocks.get("functions", ()))
    variables: dict[str, typed.Symbol] = {}

    def statements(block: str) -> Body:
        return check_statements(blocks.get(block, ()), Context(block, functions, variables), top_level=True)

    def declarations(block: str) -> tuple[typed.Declaration, ...]:
        for node in blocks.get(block, ()):
            if not isinstance(node, ast.Declaration | ast.Skip):
                raise messages.only_declarations(node, block)
        return tuple(each for each in statements(block) if isinstance(each, typed.Declaration))

    checked = typed.Program(
        declarations("data"),
        statements("transformed data"),
        declarations("parameters"),
        statements("transformed parameters"),
        check_statements(blocks.get("model", ()), Context("model", functions, variables).nested()),
        statements("generated quantities"),
        functions=tuple(each for overloads in functions.defined.values() for each in overloads),
    )
    refuse_huge_expansion(checked)
    return replace(checked, warnings=warnings(checked))
