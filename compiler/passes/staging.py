"""Moves what depends on the data alone to `prepare`: values, checks, and terms of the target.

A statement is *static* if neither its inputs nor whether it runs depend on the parameters. The early
block is all the static statements. The late one keeps a copy of those that it cannot look up.
"""

from ..ir import statements as ir
from ..ir.analysis import Name, defined, varying_with
from ..ir.builder import building, cell
from ..ir.operations import OPERATIONS
from ..ir.values import Buffer, Counter, Expr

_WORTH_A_TABLE = 6  # The cost, in additions, from which a value inside a loop is looked up.


def stage(block: ir.Block, position: Buffer, target: Buffer, *arguments: Name) -> tuple[ir.Block, ir.Block]:
    """The early and the late block. Both need pruning. Any further `arguments` also vary between calls."""
    staging = _Staging(block, position, target, *arguments)
    with building() as early:
        staging.constant = cell(0.0, "constant")
        with building() as late:
            for statement in block:
                first, second = staging.split(statement, ())
                early += (*staging.new_tables, *first)
                staging.new_tables.clear()
                late += second
        constant = staging.constant[()]
    return tuple(early), (ir.Accumulate(target, (), constant), *late)


class _Staging:
    def __init__(self, block: ir.Block, position: Buffer, target: Buffer, *arguments: Name) -> None:
        self.dynamic = varying_with(block, position, target, *arguments)
        self.target = None if any(target in statement.all_reads for statement in block) else target
        self.constant = target
        self.nested = {name for statement in block for inner in statement.blocks for name in defined(inner)}
        self.nested |= {statement.counter for statement in block if isinstance(statement, ir.For)}
        self.changing = defined(block) - self.settled(block)
        self.wanted = {name for each in ir.walk(block) if not self.is_static(each) for name in each.operands}
        self.costs: dict[Expr, int] = {}
        self.axes: dict[Expr, frozenset[Expr | None]] = {}  # The counters that a value depends on.
        self.new_tables: list[ir.Statement] = []

    def is_static(self, statement: ir.Statement) -> bool:
        if isinstance(statement, ir.Accumulate) and statement.buffer is self.target:
            return statement.value not in self.dynamic
        return self.dynamic.isdisjoint(statement.uses)

    def settled(self, block: ir.Block) -> set[Name]:
        """The static outer buffers that the late block needs only after their last write."""
        settled: set[Name] = {each.buffer for each in block if isinstance(each, ir.Allocate)}
        settled -= self.dynamic
        seen: set[Buffer] = set()
        for statement in block:
            if not isinstance(statement, ir.Load):
                is_pure = all(map(self.is_static, statement.within))
                outer_writes = statement.all_writes - self.nested
                seen |= statement.all_reads - (
                    outer_writes if is_pure and len(outer_writes) == 1 else frozenset()
                )
            settled -= seen & statement.all_writes
        return settled

    def split(self, statement: ir.Statement, loops: tuple[Counter | None, ...]) -> tuple[ir.Block, ir.Block]:
        """`loops` has the counter of each enclosing loop, and None for a `while`."""
        if not self.is_static(statement):
            return (), (statement,)
        if statement.blocks:
            if isinstance(statement, ir.For | ir.While):
                loops = (*loops, statement.counter if isinstance(statement, ir.For) else None)
            halves = {inner: [self.split(each, loops) for each in inner] for inner in statement.blocks}
            early = ir.map_blocks(
                lambda inner: tuple(s for part, _ in halves[inner] for s in part), statement
            )
            late = ir.map_blocks(lambda inner: tuple(s for _, part in halves[inner] for s in part), statement)
            return (early,), (late,)
        match statement:
            case ir.Accumulate(buffer, _, value) if buffer is self.target:
                return (ir.Accumulate(self.constant, (), value),), ()
            case ir.Let(result) | ir.Load(result) if result in self.nested:
                return self.look_up(statement, result, loops)
        is_repeated = not self.changing.isdisjoint(statement.writes)
        return (statement,), (statement,) * is_repeated

    def is_running_count(self, load: ir.Statement) -> bool:
        """Such as the position in ragged data. Looked up, it no longer ties an iteration to the last."""
        is_cell = isinstance(load, ir.Load) and load.buffer.kind is int and not load.index
        return is_cell and self.changing.issuperset(load.reads) and self.nested.isdisjoint(load.reads)

    def look_up(
        self, statement: ir.Statement, value: Expr, loops: tuple[Counter | None, ...]
    ) -> tuple[ir.Block, ir.Block]:
        """Keep a costly value of a loop in a table, with an axis for each counter that it depends on."""
        cost = OPERATIONS[statement.result.name].cost if isinstance(statement, ir.Let) else 1
        axes = frozenset[Expr | None]().union(
            *(self.axes.get(each, {each} & set(loops)) for each in statement.operands)
        )
        if not self.changing.isdisjoint(statement.reads):
            cost, axes = _WORTH_A_TABLE, frozenset(loops)
        self.axes[value] = axes
        self.costs[value] = cost + sum(self.costs.get(each, 0) for each in statement.operands)
        index = tuple(counter for counter in loops if counter is not None and counter in axes)
        is_rectangular = None not in axes and self.nested.isdisjoint(counter.count for counter in index)
        is_costly = value in self.wanted and value.kind is float and self.costs[value] >= _WORTH_A_TABLE
        if not (is_rectangular and (is_costly or (len(loops) == 1 and self.is_running_count(statement)))):
            return (statement,), (statement,)
        table = Buffer("table", value.kind, tuple(counter.count for counter in index))
        self.new_tables.append(ir.Allocate(table, None))
        return (statement, ir.Store(table, index, value)), (ir.Load(value, table, index),)
