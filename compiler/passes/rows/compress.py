"""Rewrites a loop that only adds to the target as one over its distinct rows.

A row's *key* is all that the loop takes from the data for it, except what enters a term as a plain
factor, which is summed into a weight, or linearly inside a square, which is reduced by `tables.centre`.
The result builds its tables in line; staging then moves that work to `prepare`.
"""

from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass

from ...ir import statements as ir
from ...ir.analysis import Name, defined, free, varying_with
from ...ir.builder import allocate, building, convert, emit, loop, maximum, minimum
from ...ir.operations import select
from ...ir.values import Buffer, Const, Counter, Expr, Var
from ..dead_code import prune
from ..simplify import simplify
from . import tables
from .terms import ONE, Splitter, Term, product, tests_finiteness

_FEWEST_ROWS = 17  # A shorter loop is a few vector operations as it stands.


def compress_rows(block: ir.Block, position: Buffer, target: Buffer) -> ir.Block:
    if any(target in statement.all_reads for statement in block):
        return block
    dynamic = varying_with(block, position, target)

    def compress(statement: ir.Statement) -> ir.Block:
        if (
            isinstance(statement, ir.For)
            and statement.counter not in dynamic
            and statement.counter.count.high >= _FEWEST_ROWS
            and statement.all_writes - defined((statement,)) == {target}
        ):
            return _Compression(statement, dynamic, target).result() or (statement,)
        return (statement,)

    return tuple(new for statement in block for new in compress(statement))


@dataclass
class _Body:
    """A loop body over new rows. It takes its keys under their old names, and its other columns under new ones."""

    statements: ir.Block
    keys: list[Expr]


@dataclass
class _Square:
    """A term whose root has these coefficients, with the names of their means and of their deviations."""

    coefficients: list[Expr]
    weight: Expr
    means: list[Var]
    deviations: list[Var]
    rest: _Body


class _Compression:
    def __init__(self, old: ir.For, dynamic: Set[Name], target: Buffer) -> None:
        self.old, self.dynamic, self.target = old, dynamic, target
        self.per_row = defined((old,)) - set(dynamic)
        self.weights: dict[Expr, Var] = {}  # The name of the sum of each weight over a group.
        self.squares: list[_Square] = []

    def result(self) -> ir.Block | None:
        additions = [
            each for each in self.old.body if isinstance(each, ir.Accumulate) and each.buffer is self.target
        ]
        with building() as extra:
            terms = [Splitter(self.dynamic, self.per_row).term(each.value) for each in additions]
            for term in terms:
                if term.root and term.weight != ONE:  # Means need weights of one sign.
                    term.factors.append(sign := select(term.weight < 0, -1.0, 1.0))
                    term.weight *= sign
        self.per_row |= defined(tuple(extra))
        inside_roots = {value for term in terms for value in term.inside_root}
        kept = tuple(
            each
            for each in self.old.body
            if each not in additions
            and not (isinstance(each, ir.Check) and tests_finiteness(each.condition, inside_roots))
        )
        late = ir.rewrite(self.dynamic_part, kept)
        main = self.body(late, lambda: [self.add_merged(term, late) for term in terms])
        if not self.are_columns(main.keys + [key for square in self.squares for key in square.rest.keys]):
            return None
        with building() as result:
            self.build(main, (*self.static_part(self.old.body), *extra))
        return tuple(result)

    def are_columns(self, keys: Sequence[Name]) -> bool:
        """Whether each has one value for each row, and it is not simply the row's number."""
        repeated = {
            name
            for each in self.old.within[1:]
            if isinstance(each, ir.For | ir.While)
            for name in defined((each,))
        }
        return not any(
            isinstance(key, Buffer | Counter)
            or key in repeated
            or (getattr(key, "name", "") == "linear" and self.old.counter in key.arguments)  # type: ignore[union-attr]
            for key in keys
        )

    def is_static(self, statement: ir.Statement) -> bool:
        return self.dynamic.isdisjoint((*statement.uses, *statement.defines))

    def static_part(self, block: ir.Block) -> ir.Block:
        return tuple(
            ir.map_blocks(self.static_part, each)
            for each in block
            if self.is_static(each) and not isinstance(each, ir.Check)
        )

    def dynamic_part(self, statement: ir.Statement) -> ir.Block:
        if isinstance(statement, ir.Accumulate) and statement.buffer is self.target:
            with building() as weighted:
                self.target.add(self.total(ONE) * statement.value)
            return tuple(weighted)
        return (statement,) * (
            bool(statement.blocks) or isinstance(statement, ir.Check) or not self.is_static(statement)
        )

    def total(self, weight: Expr) -> Var:
        return self.weights.setdefault(weight, Var(float, "weight"))

    def body(self, statements: ir.Block, add: Callable[[], object]) -> _Body:
        with building() as added:
            add()
        block = prune((*statements, *added), [self.target])
        return _Body(block, [name for name in free(block) if name in self.per_row])  # type: ignore[misc]

    def add_merged(self, term: Term, late: ir.Block) -> None:
        value = product(term.factors) * self.total(term.weight)
        if not term.root:
            return self.target.add(value)
        # The part that is only data comes last, since that is the mean whose rounding is kept.
        keys = sorted(
            (key for key, k in term.root.items() if not isinstance(k, Const)), key=lambda key: key == ONE
        )
        means, deviations = ([Var(float) for _ in keys] for _ in range(2))
        rounding = Var(float)
        fixed = [key * k for key, k in term.root.items() if isinstance(k, Const)]
        root = _sum(
            [*fixed, *(key * mean for key, mean in zip(keys, means, strict=True)), keys[-1] * rounding]
        )
        self.target.add(value * (root * root))

        def add_rest() -> None:
            root = _sum([key * deviation for key, deviation in zip(keys, deviations, strict=True)])
            self.target.add(product(term.factors) * (root * root))

        silent = ir.rewrite(
            lambda each: (each,) * (not isinstance(each, ir.Check) and self.target not in each.writes), late
        )
        rest = self.body(silent, add_rest)
        return self.squares.append(
            _Square([term.root[key] for key in keys], term.weight, [*means, rounding], deviations, rest)
        )

    def build(self, main: _Body, static: ir.Block) -> None:
        rows = maximum(self.old.counter.count, 0)
        places: dict[Expr, list[tuple[Buffer, tuple[Expr, ...]]]] = {}

        def table(columns: Sequence[object], length: Expr = rows) -> Buffer:
            return allocate("rows", float, (len(columns), length), fill=0)

        def filled(columns: Sequence[Expr]) -> Buffer:
            buffer = table(columns)
            for k, column in enumerate(columns):
                places.setdefault(column, []).append((buffer, (Const(k), self.old.counter)))
            return buffer

        keys, weights = filled(main.keys), filled(list(self.weights))
        inputs = [
            (filled(each.coefficients), filled([each.weight]), filled(each.rest.keys))
            for each in self.squares
        ]
        self.fill(static, places)

        groups, count = allocate("groups", int, (rows,)), allocate("count", int)
        merged, totals = table(main.keys), table(list(self.weights))
        emit(ir.Host(tables.merge, (keys, weights), (groups, count, merged, totals)))
        columns = [(list(self.weights.values()), totals)]
        for square, (coefficients, weight, rest_keys) in zip(self.squares, inputs, strict=True):
            width = Const(len(square.coefficients))
            outputs = (
                table(square.means),
                allocate("count", int),
                table(square.rest.keys),
                table(square.deviations, rows + width),
            )
            emit(ir.Host(tables.centre, (coefficients, weight, groups, rest_keys), outputs))
            columns.append((square.means, outputs[0]))
            _loop_over(
                square.rest,
                outputs[1][()] if square.rest.keys else width,
                outputs[2],
                [(square.deviations, outputs[3])],
            )
        _loop_over(main, count[()] if main.keys else minimum(rows, 1), merged, columns)

    def fill(self, static: ir.Block, places: dict[Expr, list[tuple[Buffer, tuple[Expr, ...]]]]) -> None:
        """The old loop, which now only writes down each value where it is defined."""

        def written(values: Sequence[Name]) -> ir.Block:
            with building() as stores:
                for value in (each for each in values if isinstance(each, Expr)):
                    for buffer, index in places.get(value, ()):
                        buffer[index] = value
            return tuple(stores)

        body = (
            *written([value for value in places if value not in self.per_row]),
            *ir.rewrite(lambda each: (each, *written(each.defines)), static),
        )
        emit(*simplify((ir.For(self.old.counter, body),)))


def _sum(values: Sequence[Expr]) -> Expr:
    return sum(values[1:], values[0])


def _loop_over(
    body: _Body, count: Expr, keys: Buffer, columns: Sequence[tuple[Sequence[Expr], Buffer]]
) -> None:
    places = {
        name: (buffer, k) for names, buffer in ((body.keys, keys), *columns) for k, name in enumerate(names)
    }
    for name in (key for key in body.keys if key.kind is int):
        whole = allocate("rows", int, (1, count))
        for i in loop(count):
            whole[0, i] = keys[places[name][1], i]
        places[name] = whole, 0
    for i in loop(count):
        values = {name: convert(buffer[k, i], name.kind) for name, (buffer, k) in places.items()}
        emit(*simplify(body.statements, values))
