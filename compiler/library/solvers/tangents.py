"""Forward-mode derivatives, with which a solver steers: Jacobians, and the errors of sensitivities."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from ...ir import Buffer, Const, Expr, detach, floor, loop, select
from ...ir import statements as ir
from ...ir.analysis import Name, inverted, reachable, sources
from ...ir.builder import building, emit, record
from ...ir.operations import OPERATIONS
from ...ir.primitives import PRIMITIVES
from ...ir.values import Op, Var
from ...types import MATRIX
from ..arrays import Array, Value, at, shape_of, type_of, vector

_ZERO = Const(0.0)


def detached(x: Array) -> Array:
    return Array(x.type, x.shape, lambda *index: detach(x[index]), x.cheap)


def frozen(values: Sequence[Value]) -> list[Value]:
    """The same values with no derivatives."""
    return [v if type_of(v).is_int else detached(v) if isinstance(v, Array) else detach(v) for v in values]


def nudge(x: Array, salt: int, if_zero: Expr | float = 1.0) -> Array:
    """A change of each element by about its own size, in ratios so unrelated that none cancels another."""

    def element(*index: Expr) -> Expr:
        turns = 0.6180339887 * sum((7**axis * i for axis, i in enumerate(index)), Const(1 + 23 * salt))
        return (0.5 + turns - floor(turns)) * select(x[index].eq(0), if_zero, abs(x[index]))

    return Array(x.type, x.shape, element)


class Direction:
    """A change of some inputs, along which code can be differentiated."""

    def __init__(self) -> None:
        self._tangents: dict[Name, Expr | Buffer] = {}

    def moving(self, x: Array, rate: Array) -> Array:
        """A detached copy of `x`, which changes at the given rate."""
        x, rate = detached(x).copy(), detached(rate).copy()
        assert x.buffer and rate.buffer
        self._tangents[x.buffer] = rate.buffer
        return x

    def nudged(self, value: Value, salt: int) -> Value:
        """A detached copy of an argument, all of whose reals change."""
        if type_of(value).is_int or isinstance(value, Const):
            return value
        whole = Array(type_of(value), shape_of(value), lambda *index: at(value, index))
        copy = self.moving(whole, nudge(whole, salt))
        if copy.shape:
            return copy
        self._tangents[scalar := copy[()]] = nudge(copy, salt)[()]
        return scalar

    def follow(self, build: Callable[[], Sequence[Array]]) -> list[tuple[Array, Array]]:
        """Each array that `build` makes, with its derivative."""
        results: list[Array] = []
        block = record(lambda: results.extend(each.copy() for each in build()))
        sweep = _Sweep(self._tangents, {})
        sweep.run(block)
        return [(each, sweep.of_array(each)) for each in results]


def jacobian(function: Callable[[Array], Array], x: Array) -> tuple[Array, Array]:
    """The value and derivative at `x` of a function that keeps the size of a vector."""
    value, slopes = Array.new(x.type, x.size), Array.new(MATRIX, x.size, x.size)
    for j in loop(x.size):
        direction = Direction()
        point = direction.moving(x, vector(x.size, lambda i: select(i.eq(j), 1.0, 0.0)))  # noqa: B023
        [(found, column)] = direction.follow(lambda: [function(point)])  # noqa: B023
        for i in loop(x.size):
            value[i], slopes[i, j] = found[i], column[i]
    return value, slopes


class _Sweep:
    """Emits statements, each followed by the same for its tangent."""

    def __init__(
        self, tangents: Mapping[Name, Expr | Buffer], procedures: dict[ir.Procedure, ir.Procedure]
    ) -> None:
        self.tangents, self.procedures = dict(tangents), procedures
        self.moved: set[Name] = set()

    def run(self, block: ir.Block) -> None:
        block = ir.rewrite(_written_out, block)
        self.moved = reachable(inverted(sources(block)), (*self.tangents, ir.PASSED))
        self.block(block)

    def of(self, value: Expr) -> Expr:
        tangent = self.tangents.get(value, _ZERO)
        assert isinstance(tangent, Expr)
        return tangent

    def of_array(self, x: Array) -> Array:
        tangent = self.tangents.get(x.buffer) if x.buffer else None
        return Array.over(x.type, tangent) if isinstance(tangent, Buffer) else Array(x.type, x.shape, _zero)

    def block(self, block: ir.Block) -> None:
        for statement in block:
            self.statement(statement)

    def statement(self, statement: ir.Statement) -> None:
        match statement:
            case ir.Pop(stack, (result,)) if result.kind is float:
                self.tangents[result] = tangent = Var(float)
                return emit(ir.Pop(stack, (tangent,)), statement)
            case ir.Call(stack, procedure):
                return emit(ir.Call(stack, self.procedure(procedure)))
        emit(ir.map_blocks(lambda inner: record(lambda: self.block(inner)), statement))
        match statement:
            case ir.Let(result) if result.kind is float:
                self.tangents[result] = self.operation(result)
            case ir.Allocate(buffer) if buffer.kind is float and buffer in self.moved:
                self.tangents[buffer] = twin = Buffer(f"t_{buffer.name}", float, buffer.shape)
                emit(ir.Allocate(twin, _ZERO))
            case ir.Load(result, buffer, index) if isinstance(held := self.tangents.get(buffer), Buffer):
                self.tangents[result] = held[index]
            case ir.Write(buffer, _, value) if isinstance(held := self.tangents.get(buffer), Buffer):
                emit(replace(statement, buffer=held, value=self.of(value)))
            case ir.Push(stack, (value,)) if value.kind is float:
                emit(ir.Push(stack, (self.of(value),)))
        return None

    def operation(self, result: Op) -> Expr:
        operation, rates = OPERATIONS[result.name], [self.of(each) for each in result.arguments]
        if result.name == "select":
            return select(result.arguments[0], *rates[1:])
        total: Expr = _ZERO
        if operation.partials and any(rate != _ZERO for rate in rates):
            for partial, rate in zip(operation.partials(result, *result.arguments), rates, strict=True):
                if rate != _ZERO:
                    # An input that stands still adds nothing, even where the slope is infinite.
                    total += select(rate.eq(0), 0.0, partial * rate) if operation.cost > 1 else partial * rate
        return total

    def procedure(self, original: ir.Procedure) -> ir.Procedure:
        if original not in self.procedures:
            self.procedures[original] = replace(original)
            with building() as body:
                _Sweep({}, self.procedures).run(original.body)
            self.procedures[original].body = tuple(body)
        return self.procedures[original]


def _zero(*index: Expr) -> Expr:
    return _ZERO


def _written_out(statement: ir.Statement) -> ir.Block:
    if not isinstance(statement, ir.Primitive):
        return (statement,)
    with building() as loops:
        PRIMITIVES[statement.name].loops(statement)
    return tuple(loops)
