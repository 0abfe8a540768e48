"""A program whose discrete unknowns are parameters. It has no gradient, but can be drawn from."""

from dataclasses import replace

from bmod.grammar import ast

from ..checking import check, typed


def check_unsummed(program: ast.Program) -> typed.Program:
    """The language has no integer parameters, so they pass the checker as data."""
    blocks = {block.name: block.body for block in program.blocks}
    parameters = blocks.get("parameters", ())
    discrete = tuple(
        node for node in parameters if isinstance(node, ast.Declaration) and node.type.base == "int"
    )
    blocks["data"] = (*blocks.get("data", ()), *discrete)
    blocks["parameters"] = tuple(node for node in parameters if node not in discrete)
    in_order = (ast.Block(program.span, name, blocks[name]) for name in ast.BLOCKS if blocks.get(name))
    checked = check(replace(program, blocks=tuple(in_order)))
    count = len(checked.data) - len(discrete)
    for node in checked.data[count:]:
        node.symbol.origin = "parameters"
    return replace(checked, data=checked.data[:count], parameters=checked.parameters + checked.data[count:])
