"""The reverse sweep.

A block is differentiated in one of two ways. *Fused*: its reverse code follows its forward code at once,
in the same scope, so nothing is taped. That holds for the whole program, and for any loop or branch in a
fused block whose only result is a term of the target. *Taped*: its reverse code runs later, in a mirror
image of its loop or branch, and takes what it needs from the tape.
"""

from collections.abc import Callable, Set
from dataclasses import replace

from ..ir import statements as ir
from ..ir.analysis import Name, defined
from ..ir.builder import building, cell, emit, loops
from ..ir.matrix_loops import Element
from ..ir.operations import OPERATIONS, select
from ..ir.primitives import PRIMITIVES
from ..ir.ranges import has_finite_slope
from ..ir.values import Buffer, Const, Counter, Expr, Op, Scalar, Var
from . import tape
from .activity import active_names, written_once

Procedures = dict[ir.Procedure, tuple[ir.Procedure, ir.Procedure]]


def differentiate(block: ir.Block, position: Buffer, target: Buffer, gradient: Buffer) -> ir.Block:
    """The block, also adding to `gradient` the derivative of what it adds to `target`."""
    sweep = _Sweep(active_names(block, (position,), (target,)), {})
    sweep.adjoints[position], sweep.written_once = gradient, written_once(block)
    if not any(target in statement.all_reads for statement in block):
        sweep.target = target
        return tape.in_arrays(sweep.fused(block))
    return ir.Allocate(sweep.adjoint(target), Const(1.0)), *sweep.fused(block)


def _share(result: Op, seed: Expr, partial: Scalar) -> Expr:
    """A value that nothing depends on passes nothing back, even if its own slope is not finite."""
    if has_finite_slope(result) or not OPERATIONS[result.name].may_be_singular:
        return seed * partial
    return select(seed.eq(0), 0.0, seed * partial)


def _gain(adjoint: Buffer, rule: Callable[[], Element], is_product: bool) -> None:
    with building() as work:
        share = rule()
    if is_product and work and isinstance(product := work[-1], ir.Primitive):
        return emit(replace(product, output=adjoint))
    emit(*work)
    for j, i in loops(adjoint.shape):
        adjoint.add(share(i, j), j, i)
    return None


class _Sweep:
    def __init__(self, active: set[Name], procedures: Procedures) -> None:
        self.active, self.procedures = active, procedures
        self.target: Buffer | None = None  # Set if it is never read, so that its adjoint is always 1.
        self.written_once: Set[Buffer] = set()  # No earlier value of their elements will take an adjoint.
        # For each buffer, and for each value that a nested block uses, where its adjoint adds up.
        self.adjoints: dict[Name, Buffer] = {}

    def adjoint(self, name: Name) -> Buffer:
        if name not in self.adjoints:
            label, shape = (f"d_{name.name}", name.shape) if isinstance(name, Buffer) else ("d", ())
            self.adjoints[name] = Buffer(label, float, shape)
        return self.adjoints[name]

    def new_adjoints(self, statement: ir.Statement) -> ir.Block:
        owned = (self.adjoints[name] for name in statement.defines if name in self.adjoints)
        return tuple(ir.Allocate(adjoint, Const(0.0)) for adjoint in owned)

    def fused(self, block: ir.Block) -> ir.Block:
        groups: list[ir.Block] = []
        written: set[Buffer] = set()  # By the statements after this one.
        with building() as reverse:
            shares = _Shares(self)
            for statement in reversed(block):
                if statement.blocks and self.is_sink(statement, written):
                    forward: ir.Block = (ir.map_blocks(self.fused, statement),)
                else:
                    forward = self.step(
                        statement, shares, written | statement.all_writes if statement.blocks else written
                    )
                groups.append((*forward, *self.new_adjoints(statement)))
                written |= statement.all_writes
            shares.hand_over()
        return (*(statement for group in reversed(groups) for statement in group), *reverse)

    def is_sink(self, statement: ir.Statement, written_later: Set[Buffer]) -> bool:
        """Whether its share of every adjoint is known at once, and may be added early."""
        results = statement.all_writes - defined((statement,)) - {self.target}
        return self.active.isdisjoint(results) and self.active.isdisjoint(statement.all_reads & written_later)

    def taped(self, block: ir.Block, overwritten: Set[Buffer]) -> tuple[ir.Block, ir.Block]:
        with building() as reverse:
            shares = _Shares(self)
            groups = [self.step(statement, shares, overwritten) for statement in reversed(block)]
            shares.hand_over()
        forward = tuple(statement for group in reversed(groups) for statement in group)
        adjoints = (new for statement in block for new in self.new_adjoints(statement))
        return tape.connect(forward, (*adjoints, *reverse), overwritten)

    def step(self, statement: ir.Statement, shares: _Shares, overwritten: Set[Buffer]) -> ir.Block:
        """Emit the statement's reverse code, and return its forward code."""
        match statement:
            case ir.Let(result) if (seed := shares.take(result)) is not None:
                self.operation(result, seed, shares)
            case ir.Load(result, buffer, index) if (seed := shares.take(result)) is not None:
                self.adjoint(buffer).add(seed, *index)
            case ir.Accumulate(buffer, _, value) if buffer is self.target:
                shares.give(value, Const(1.0))
            case ir.Write(buffer, index, value) if buffer in self.active:
                shares.give(value, self.adjoint(buffer)[index])
                if isinstance(statement, ir.Store) and buffer not in self.written_once:
                    self.adjoint(buffer)[index] = 0.0
            case ir.Push(stack, (value,)) if value.kind is float:
                emit(ir.Pop(stack, (share := Var(float),)))
                shares.give(value, share)
            case ir.Pop(stack, (result,)) if result.kind is float:
                seed = shares.take(result)
                emit(ir.Push(stack, (Const(0.0) if seed is None else seed,)))
            case ir.Call(stack, procedure):
                forward, reverse = self.procedure(procedure)
                emit(ir.Call(stack, reverse))
                return (ir.Call(stack, forward),)
            case ir.Primitive(output=output) if output in self.active:
                return self.primitive(statement, overwritten)
            case ir.For() | ir.While() | ir.If() if not self.active.isdisjoint(statement.all_writes):
                return self.control(statement, overwritten)
        return (statement,)

    def operation(self, result: Op, seed: Expr, shares: _Shares) -> None:
        if result.name == "select":
            condition, then, otherwise = result.arguments
            shares.give(then, select(condition, seed, 0.0))
            shares.give(otherwise, select(condition, 0.0, seed))
        elif partials := OPERATIONS[result.name].partials:
            for argument, partial in zip(result.arguments, partials(result, *result.arguments), strict=True):
                if argument in self.active:
                    shares.give(argument, _share(result, seed, partial))

    def control(self, statement: ir.For | ir.While | ir.If, overwritten: Set[Buffer]) -> ir.Block:
        forwards, reverses = zip(*(self.taped(inner, overwritten) for inner in statement.blocks), strict=True)
        if isinstance(statement, ir.If):
            emit(ir.If(statement.condition, *reverses))
            return (ir.If(statement.condition, *forwards),)
        if isinstance(statement, ir.For):
            emit(replace(statement, body=reverses[0], backward=not statement.backward))
            return (replace(statement, body=forwards[0]),)
        with building() as forward:
            iterations = cell(0, "iterations")
            emit(ir.While(statement.going, (*forwards[0], ir.Accumulate(iterations, (), Const(1)))))
            count = iterations[()]
        emit(ir.For(Counter(count), reverses[0]))
        return tuple(forward)

    def primitive(self, call: ir.Primitive, overwritten: Set[Buffer]) -> ir.Block:
        lost = [buffer for buffer in dict.fromkeys((call.output, *call.inputs)) if buffer in overwritten]
        copies = {buffer: tape.restore(buffer) for buffer in reversed(lost)}
        output, *inputs = (copies.get(buffer, buffer) for buffer in (call.output, *call.inputs))
        rules = PRIMITIVES[call.name].adjoints(
            replace(call, output=output, inputs=tuple(inputs)), self.adjoint(call.output)
        )
        for buffer, rule in zip(call.inputs, rules, strict=True):
            if buffer in self.active:
                _gain(self.adjoint(buffer), rule, is_product=call.name == "matmul")
        return (call, *(statement for buffer in lost for statement in tape.save(buffer)))

    def procedure(self, original: ir.Procedure) -> tuple[ir.Procedure, ir.Procedure]:
        if original not in self.procedures:
            forward, reverse = self.procedures[original] = replace(original), replace(original)
            sweep = _Sweep(active_names(original.body, (), ()), self.procedures)
            own = {name for name in defined(original.body) if isinstance(name, Buffer)}
            forward.body, reverse.body = sweep.taped(original.body, own)
        return self.procedures[original]


class _Shares:
    """The adjoints of values, summed as expressions while the sweep stays in one block."""

    def __init__(self, sweep: _Sweep) -> None:
        self.sweep = sweep
        self.sums: dict[Expr, Expr] = {}

    def give(self, value: Expr, share: Expr) -> None:
        if value in self.sweep.active:
            self.sums[value] = self.sums[value] + share if value in self.sums else share

    def take(self, value: Expr) -> Expr | None:
        """The whole adjoint of a value whose definition the sweep has reached, unless it has none."""
        if value in self.sweep.adjoints:
            self.give(value, self.sweep.adjoints[value][()])
        return self.sums.pop(value, None)

    def hand_over(self) -> None:
        """What is left belongs to values of outer blocks."""
        for value, share in self.sums.items():
            self.sweep.adjoint(value).add(share)
