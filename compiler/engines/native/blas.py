"""The matrix primitives in native code: loops where that is fastest, and else SciPy's BLAS and LAPACK."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from bmod.grammar.records import record

from ...ir import matrix_loops
from ...ir import statements as ir
from ...ir.builder import allocate, building, cell, emit, loop, loops, maximum, minimum, when
from ...ir.matrix_loops import SMALL, dims
from ...ir.operations import select
from ...ir.primitives import PRIMITIVES
from ...ir.values import Buffer, Const, Counter, Expr, Scalar, apply, lift

if TYPE_CHECKING:
    from .emitter import Emitter

_THIN = 16  # A product is left to loops if its two smaller sizes multiply to no more.
_BLOCK = 16  # Columns that a blocked algorithm takes at a time.
_SLAB = 2048  # The fewest rows of a tall product that a thread takes at a time.
_MOST_SLABS = 64

Place = tuple[Buffer, Expr, Expr]  # An element, by column and row.


def expand_small(block: ir.Block) -> ir.Block:
    """Write out the primitives on small matrices, and those on vectors, which BLAS does no faster."""

    def expand(statement: ir.Statement) -> ir.Block:
        if not (
            isinstance(statement, ir.Primitive) and statement.name in PRIMITIVES and _suits_loops(statement)
        ):
            return (statement,)
        with building() as written:
            PRIMITIVES[statement.name].loops(statement)
        return tuple(written)

    return ir.rewrite(expand, block)


def _suits_loops(call: ir.Primitive) -> bool:
    if call.name == "matmul":
        least, middle, _ = sorted(
            size.high for size in (*dims(call.inputs[0], call.transposed[0]), call.output.shape[0])
        )
        if least <= 1 or least * middle <= _THIN:
            return True
    if call.name == "solve_lower" and call.output.shape[0] == Const(1):
        return True
    return all(size.high <= SMALL for buffer in call.inputs for size in buffer.shape)


@record
class _Routine(ir.Primitive):
    """A call of Fortran, which takes every argument by reference."""

    arguments: tuple[str | Expr | Buffer | Place, ...] = ()

    @cached_property
    def uses(self) -> tuple[Expr | Buffer, ...]:
        parts = [part for each in self.arguments for part in (each if isinstance(each, tuple) else (each,))]
        sizes = [size for part in parts if isinstance(part, Buffer) for size in part.shape]
        return tuple(part for part in (*parts, *sizes) if not isinstance(part, str))


def emit_call(emitter: Emitter, call: ir.Primitive) -> None:
    code = emitter.code
    if isinstance(call, _Routine):
        pointers = [("ptr", _reference(emitter, argument)) for argument in call.arguments]
        code.call("void", f"scipy_{call.name}", *pointers)
    elif call.name == "copy":
        length = code.let(f"mul i64 {emitter.size(call.output)}, 8")
        places = ("ptr", emitter.get(call.output)), ("ptr", emitter.get(call.inputs[0]))
        code.call("void", "llvm.memcpy.p0.p0.i64", *places, ("i64", length), ("i1", "false"))
    else:
        with building() as steps:
            _LARGE[call.name](call.output, *call.inputs, *("T" if flag else "N" for flag in call.transposed))
        emitter.block(tuple(steps))


def _reference(emitter: Emitter, argument: str | Expr | Buffer | Place) -> str:
    code = emitter.code
    if isinstance(argument, Buffer):
        return emitter.get(argument)
    if isinstance(argument, tuple):
        return emitter.place(argument[0], argument[1:])
    if isinstance(argument, str):
        type, value = "i8", str(ord(argument))
    elif argument.kind is int:
        type, value = "i32", code.let(f"trunc i64 {emitter.get(argument)} to i32")
    else:
        type, value = "double", emitter.get(argument)
    code.do(f"store {type} {value}, ptr {(variable := code.variable(type))}")
    return variable


def _fortran(name: str, options: str, *arguments: Scalar | Buffer | Place) -> None:
    passed = (lift(each) if isinstance(each, int | float) else each for each in arguments)
    emit(_Routine(name, ir.WORLD, (), arguments=(*options, *passed)))


def _at(matrix: Buffer, row: Scalar = 0, column: Scalar = 0) -> tuple[Place, Expr]:
    """The part of a matrix from an element on: its address and its leading dimension."""
    return (matrix, lift(column), lift(row)), maximum(matrix.shape[1], 1)


def _copy(source: Buffer, into: Buffer) -> None:
    _fortran("dlacpy", "A", *dims(source), *_at(source), *_at(into))


def _workspace(size: Expr, kind: type[float] = float) -> tuple[Buffer, Expr]:
    return allocate("work", kind, (size,)), size


def _matmul(c: Buffer, a: Buffer, b: Buffer, flip_a: str, flip_b: str) -> None:
    """A tall one is cut into slabs for our threads. With BLAS's own, their number would change the bits."""
    (rows, columns), flips = dims(c), flip_a + flip_b
    # A matrix of data does not have its sizes as constants.
    terms = min(dims(a, flip_a == "T")[1], dims(b, flip_b == "T")[0], key=lambda size: size.high)
    if flip_a == "N" and (slabs := _slabs(rows)):
        for _, start, height in _on_threads(rows, slabs):
            _fortran(
                "dgemm", flips, height, columns, terms, 1.0, *_at(a, start), *_at(b), 1.0, *_at(c, start)
            )
    elif flips == "TN" and (slabs := _slabs(terms)) and columns.high <= _SLAB:
        shares = allocate("shares", float, (slabs * columns, rows))
        for slab, start, height in _on_threads(terms, slabs):
            factors = *_at(a, start), *_at(b, start)
            _fortran(
                "dgemm", flips, rows, columns, height, 1.0, *factors, 0.0, *_at(shares, 0, slab * columns)
            )
        for k, j, i in loops((slabs, *c.shape)):
            c.add(shares[k * columns + j, i], j, i)
    else:
        _fortran("dgemm", flips, rows, columns, terms, 1.0, *_at(a), *_at(b), 1.0, *_at(c))


def _slabs(length: Expr) -> int:
    """How many to cut it into, or 0."""
    return min(int(length.low) // _SLAB, _MOST_SLABS) if length.low >= 4 * _SLAB else 0


def _on_threads(length: Expr, slabs: int) -> Iterator[tuple[Expr, Expr, Expr]]:
    """Loop over the number, start and height of each slab."""
    slab = Counter(Const(slabs))
    with building() as body:
        start, end = (apply("quotient", length * k, slabs) for k in (slab, slab + 1))
        yield slab, start, end - start
    emit(ir.For(slab, tuple(body), threaded=True))


def _cholesky(factor: Buffer, a: Buffer) -> None:
    n, status = a.shape[0], cell(0)
    _fortran("dlacpy", "L", n, n, *_at(a), *_at(factor))
    _fortran("dpotrf", "L", n, *_at(factor), status)
    with when(status[()].ne(0)):
        factor[0, 0] = math.nan


def _mirror(matrix: Buffer, start: Expr, size: Expr, end: Expr) -> None:
    """Copy some columns' part below the diagonal, as far as row `end`, to their rows."""
    for i in loop(end - start):
        for j in loop(minimum(i, size)):
            matrix[start + i, start + j] = matrix[start + j, start + i]


def _cholesky_adjoint(result: Buffer, factor: Buffer, seed: Buffer) -> None:
    """As `matrix_loops.cholesky_adjoint`, a block of columns at a time."""
    n = factor.shape[0]
    _fortran("dlacpy", "L", n, n, *_at(seed), *_at(result))
    for block in loop(apply("quotient", n + _BLOCK - 1, _BLOCK), backward=True):
        start = _BLOCK * block
        end = minimum(start + _BLOCK, n)
        width, rest = end - start, n - end
        corner, below = _at(factor, start, start), _at(factor, end, start)
        of_corner, of_below = _at(result, start, start), _at(result, end, start)
        with when(rest > 0):
            _fortran("dgemm", "NN", rest, width, rest, -2.0, *_at(result, end, end), *below, 1.0, *of_below)
            _fortran("dtrsm", "RLNN", rest, width, 0.5, *corner, *of_below)
            _fortran("dgemm", "TN", width, width, rest, -2.0, *of_below, *below, 1.0, *of_corner)
        # With P the lower triangle of L' seed, mirrored and halved, the corner is inv(L') P inv(L).
        _fortran("dtrmm", "LLTN", width, width, 0.5, *corner, *of_corner)
        _mirror(result, start, width, n)
        _fortran("dtrsm", "LLTN", width, width, 1.0, *corner, *of_corner)
        _fortran("dtrsm", "RLNN", width, width, 1.0, *corner, *of_corner)


def _solve_lower(x: Buffer, lower: Buffer, b: Buffer, flip: str) -> None:
    _copy(b, x)
    _fortran("dtrsm", f"LL{flip}N", *dims(x), 1.0, *_at(lower), *_at(x))


def _lu(a: Buffer) -> tuple[Buffer, Buffer]:
    factors, swaps = allocate("lu", float, a.shape), allocate("swaps", int, a.shape[:1])
    _copy(a, factors)
    _fortran("dgetrf", "", *dims(a), *_at(factors), swaps, cell(0))
    return factors, swaps


def _solve(x: Buffer, a: Buffer, b: Buffer, flip: str) -> None:
    factors, swaps = _lu(a)
    _copy(b, x)
    _fortran("dgetrs", flip, *dims(x), *_at(factors), swaps, *_at(x), cell(0))


def _log_determinant(result: Buffer, a: Buffer) -> None:
    (factors, swaps), sign = _lu(a), cell(1.0)
    for j in loop(a.shape[0]):
        # The rows are 32-bit integers, two in each of ours.
        pair = apply("quotient", j, 2)
        row = apply("bit_and", apply("shift_right", swaps[pair], 32 * (j - 2 * pair)), 2**32 - 1)
        sign[()] = select(row.eq(j + 1), sign[()], -sign[()])
    matrix_loops.multiply_pivots(factors, sign[()], result)


def _eigen(both: Buffer, a: Buffer) -> None:
    n = a.shape[0]
    _copy(a, both)
    work = *_workspace(1 + 6 * n + 2 * n * n), *_workspace(3 + 5 * n, int)
    _fortran("dsyevd", "VL", n, *_at(both), (both, n, lift(0)), *work, cell(0))


def _orthonormal(q: Buffer, a: Buffer) -> None:
    m, n = dims(a)
    scales, work = allocate("scales", float, (n,)), _workspace(1 + 64 * n)
    _copy(a, q)
    _fortran("dgeqrf", "", m, n, *_at(q), scales, *work, cell(0))
    _fortran("dorgqr", "", m, n, n, *_at(q), scales, *work, cell(0))


# Each takes the output, the inputs, and "T" or "N" for each input that may be transposed.
_LARGE: dict[str, Callable[..., None]] = {
    "matmul": _matmul,
    "cholesky": _cholesky,
    "cholesky_adjoint": _cholesky_adjoint,
    "solve_lower": _solve_lower,
    "solve": _solve,
    "log_determinant": _log_determinant,
    "eigen": _eigen,
    "orthonormal": _orthonormal,
}
