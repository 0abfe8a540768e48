"""Copies the result of a matrix primitive that was already computed from the same, unchanged inputs."""

from ..ir import statements as ir
from ..ir.builder import building, emit, loops


def share_primitives(block: ir.Block) -> ir.Block:
    known: dict[object, ir.Primitive] = {}
    with building() as result:
        for statement in block:
            written = statement.all_writes
            known = {
                key: call for key, call in known.items() if written.isdisjoint((call.output, *call.inputs))
            }
            if not isinstance(statement, ir.Primitive):
                emit(ir.map_blocks(share_primitives, statement))
                continue
            first = known.setdefault((statement.name, statement.inputs, statement.transposed), statement)
            if first is statement:
                emit(statement)
                continue
            for index in loops(statement.output.shape):
                statement.output[index] = first.output[index]
    return tuple(result)
