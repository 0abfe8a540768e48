"""The order of the passes, from lowered IR to what the native engine compiles."""

import math
from collections.abc import Mapping, Sequence

from .autodiff import differentiate
from .batches import Batched, Known, batched
from .engines.native import blas, maths
from .ir import Buffer, Const, Expr, check
from .ir import statements as ir
from .ir.analysis import Name
from .ir.builder import building, emit
from .ir.intervals import Values
from .lowering import Lowered
from .passes import (
    compress_rows,
    drop_explanations,
    fuse,
    hoist,
    multiply_logarithms,
    prune,
    redirect_sums,
    share_primitives,
    simplify,
    split_among_threads,
    split_buffers,
    stage,
    tile_products,
    vectorise,
)


def split_log_joint(program: Lowered) -> tuple[ir.Block, ir.Block]:
    """The part that depends on the data alone, and the rest."""
    target = program.target
    early, late = stage(_in_terms(program), program.position, target)
    late = prune(drop_explanations(late, values_too=True), [target])
    late = prune(simplify(split_buffers(fuse(late))), [target])
    tables, late = stage(compress_rows(late, program.position, target), program.position, target)
    return early + tables, prune(late, [target])


def split_batched(program: Lowered, known: Known) -> tuple[Batched, ir.Block, ir.Block]:
    """The log joint over a minibatch, and its two parts as above."""
    target = program.target
    batch = batched(prune(simplify(_in_terms(program)), [target]), program.position, target, known)
    # Hoisted first, because staging moves nothing out of a loop whose length varies between calls.
    early, late = stage(hoist(batch.block), program.position, target, batch.size)
    late = prune(drop_explanations(late, values_too=True), [target])
    return batch, early, prune(simplify(fuse(late)), [target])


def density(
    program: Lowered,
    late: ir.Block,
    known: Mapping[Expr, Expr],
    width: int,
    gradient: bool,
    values: Values = lambda _: None,
) -> tuple[tuple[Buffer, ...], ir.Block]:
    """The arguments and body of the function that samplers call.

    `known` has constants for any results of `prepare`; without them, the code serves any data set.
    `values` may know the range of the integers in a buffer.
    """
    position, target = program.position, program.target
    shape = tuple(known.get(size, size) for size in position.shape)
    copy, adjoint = Buffer("x", float, shape), Buffer("d_x", float, shape)
    block = prune(_in_cells(simplify(late, known, {position: copy})), [target])
    block = prune(simplify(hoist(tile_products(block, target))), [target])
    if gradient:
        block = differentiate(vectorise(block, width), copy, target, adjoint)
    block = split_among_threads(
        finished(block, [target, adjoint], target, width, known), known, values, width
    )

    # The caller's arrays have no padding, so the work is on copies.
    point, value, slope = (
        Buffer("point", float, shape),
        Buffer("value", float),
        Buffer("gradient", float, shape),
    )
    with building() as body:
        value[()] = -math.inf
        emit(ir.Allocate(copy, None), ir.Primitive("copy", copy, (point,)))
        emit(*(ir.Allocate(adjoint, Const(0.0)),) * gradient, *_summed(block, target))
        value[()] = target[()]
        emit(*(ir.Primitive("copy", slope, (adjoint,)),) * gradient)
    return (point, value, slope), tuple(body)


def explanation(program: Lowered) -> ir.Block:
    """The log joint with every check in its place and its words, but without the model's own printing."""
    quiet = ir.rewrite(
        lambda s: () if isinstance(s, ir.Print) and not s.for_fault else (s,), program.log_joint
    )
    return plain(_summed(quiet, program.target))


def generation(program: Lowered, known: Mapping[Expr, Expr], width: int) -> ir.Block:
    block = fuse(prune(_in_cells(simplify(program.generate, known)), [program.row]))
    return _expanded(vectorise(_tidied(block, [program.row]), width), [program.row])


def silent(block: ir.Block, known: Mapping[Expr, Expr], results: Sequence[Name]) -> ir.Block:
    """A part of the model that runs beside it, and leaves printing and the wording of faults to it."""
    block = ir.rewrite(lambda s: () if isinstance(s, ir.Print) else (s,), drop_explanations(block, True))
    return hoist(prune(_in_cells(simplify(block, known)), results))


def finished(
    block: ir.Block,
    results: Sequence[Name],
    target: Buffer,
    width: int,
    known: Mapping[Expr, Expr] | None = None,
) -> ir.Block:
    """The last passes, for code that runs at every step of a sampler."""
    block = vectorise(_tidied(block, results, known), width)
    return _expanded(multiply_logarithms(block, target), results)


def measurement(block: ir.Block, results: Sequence[Name], width: int) -> ir.Block:
    """For code that runs for every draw and row."""
    block = _tidied(fuse(silent(block, {}, results)), results)
    return _expanded(vectorise(block, width, freely=True), results)


def plain(block: ir.Block) -> ir.Block:
    """The least that the emitter needs, for code that runs once."""
    return maths.expand(blas.expand_small(block))


def _tidied(block: ir.Block, results: Sequence[Name], known: Mapping[Expr, Expr] | None = None) -> ir.Block:
    return hoist(prune(simplify(blas.expand_small(block), known), results))


def _expanded(block: ir.Block, results: Sequence[Name]) -> ir.Block:
    return prune(simplify(maths.expand(prune(block, results))), results)


def _in_terms(program: Lowered) -> ir.Block:
    block = prune(_forwarded(drop_explanations(program.log_joint, values_too=False)), [program.target])
    return redirect_sums(block, program.target)


def _forwarded(block: ir.Block) -> ir.Block:
    return share_primitives(_in_cells(simplify(block)))


def _in_cells(block: ir.Block) -> ir.Block:
    split = split_buffers(block)
    return block if split is block else simplify(split)


def _summed(block: ir.Block, target: Buffer) -> ir.Block:
    with building() as body:
        emit(ir.Allocate(target, Const(0.0)), *block)
        check(abs(target[()]) < math.inf, "the log density is {}", target[()])
    return tuple(body)
