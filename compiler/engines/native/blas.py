"""The matrix primitives in native code: loops where that is fastest, and otherwise SciPy's BLAS and LAPACK."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from ...ir import statements as ir
from ...ir.builder import building
from ...ir.primitives import PRIMITIVES
from ...ir.values import Buffer, Const
from .assembly import literal

if TYPE_CHECKING:
    from .emitter import Emitter

_SMALL = 16


def expand_small(block: ir.Block) -> ir.Block:
    """Write out the primitives on small matrices, and those on vectors, which BLAS does no faster."""

    def expand(statement: ir.Statement) -> ir.Block:
        if not isinstance(statement, ir.Primitive) or statement.name not in PRIMITIVES:
            return (statement,)
        sizes = [size for buffer in (statement.output, *statement.inputs) for size in buffer.shape]
        if Const(1) not in sizes and any(size.high > _SMALL for size in sizes):
            return (statement,)
        with building() as loops:
            PRIMITIVES[statement.name].loops(statement)
        return tuple(loops)

    return ir.rewrite(expand, block)


def emit_call(emitter: Emitter, call: ir.Primitive) -> None:
    code, output = emitter.code, call.output

    def by_reference(type: str, value: str) -> str:
        code.do(f"store {type} {value}, ptr {(variable := code.variable(type))}")
        return variable

    def letter(option: str) -> str:
        return by_reference("i8", str(ord(option)))

    def number(size: str, least: int = 0) -> str:
        size = code.call("i64", "llvm.smax.i64", ("i64", size), ("i64", str(least)))
        return by_reference("i32", code.let(f"trunc i64 {size} to i32"))

    def matrix(buffer: Buffer, start: str = "0") -> tuple[str, str]:
        return code.offset(emitter.get(buffer), start), number(emitter.get(buffer.shape[1]), least=1)

    def fortran(name: str, *pointers: str) -> None:
        code.call("void", f"scipy_{name}", *(("ptr", each) for each in pointers))

    if call.name != "matmul":  # The others, and the plain "copy", work in place.
        length = code.let(f"mul i64 {emitter.size(output)}, 8")
        places = ("ptr", emitter.get(output)), ("ptr", emitter.get(call.inputs[-1]))
        code.call("void", "llvm.memcpy.p0.p0.i64", *places, ("i64", length), ("i1", "false"))
    if call.name == "copy":
        return
    columns, rows = map(emitter.get, output.shape)
    flips = [letter("T" if flag else "N") for flag in call.transposed]
    zero, one = by_reference("double", "0.0"), by_reference("double", "1.0")
    if call.name == "matmul":
        (a, b), inner = call.inputs, emitter.get(call.inputs[0].shape[call.transposed[0]])
        sizes = map(number, (rows, columns, inner))
        fortran("dgemm", *flips, *sizes, one, *matrix(a), *matrix(b), zero, *matrix(output))
    elif call.name == "solve_lower":
        options = letter("L"), letter("L"), *flips, letter("N")
        fortran(
            "dtrsm", *options, number(rows), number(columns), one, *matrix(call.inputs[0]), *matrix(output)
        )
    else:
        status, above = code.variable("i32"), number(code.let(f"sub i64 {rows}, 1"))
        fortran("dpotrf", letter("L"), number(rows), *matrix(output), status)
        fortran("dlaset", letter("U"), above, above, zero, zero, *matrix(output, rows))
        failed = code.let(f"icmp ne i32 {code.let(f'load i32, ptr {status}')}, 0")
        code.branch(failed, lambda: code.do(f"store double {literal(math.nan)}, ptr {emitter.get(output)}"))
