"""Rewrites loops that only add to the target as loops over their distinct rows.

A row's *key* is all that the loop takes from the data for it, except what enters a term as a plain
factor, which is summed into a weight, or linearly inside a square, which is reduced by `tables.centre`.
The result builds its tables in line; staging then moves that work to `prepare`.
"""

import math
from collections.abc import Callable, Iterable, Sequence, Set, Sized
from dataclasses import dataclass
from functools import partial
from typing import cast

from ...ir import statements as ir
from ...ir.analysis import Name, defined, free, varying_with
from ...ir.builder import allocate, branch, building, convert, emit, loop, loops, maximum
from ...ir.linear import Linear
from ...ir.operations import select
from ...ir.values import TRUE, Buffer, Const, Counter, Expr, Index, Var
from ...library.arrays import flatten
from ..dead_code import prune
from ..simplify import simplify
from . import tables
from .terms import ONE, Splitter, Term, product, tests_finiteness

_FEWEST_ROWS = 17  # A shorter loop is a few vector operations as it stands.
_MOST_NESTED_ROWS = 2**22  # Nested loops may have far more iterations than there are data.

Columns = tuple[Sequence[Expr], Buffer]  # Names, and the table that has a column for each.


def compress_rows(block: ir.Block, position: Buffer, target: Buffer) -> ir.Block:
    if any(target in statement.all_reads for statement in block):
        return block
    dynamic = varying_with(block, position, target)

    def compress(statement: ir.Statement) -> ir.Block:
        if (
            isinstance(statement, ir.For)
            and statement.counter not in dynamic
            and statement.all_writes - defined((statement,)) == {target}
        ):
            return _Compression(statement, dynamic, target).result() or (statement,)
        return (statement,)

    return tuple(new for statement in block for new in compress(statement))


def _nest(outer: ir.For, dynamic: Set[Name]) -> tuple[list[Counter], ir.Block]:
    """The counters of a rectangular nest of loops, and all that one innermost iteration stands on."""
    counters, body, own = [outer.counter], outer.body, defined((outer,))
    while (
        isinstance(inner := body[-1], ir.For)
        and inner.counter.count.low > 0
        and not (inner.counter.count in own or inner.counter in dynamic)
        and all(isinstance(each, ir.Let | ir.Load | ir.Check) for each in body[:-1])
        and inner.all_writes.isdisjoint(buffer for each in body[:-1] for buffer in each.reads)
    ):
        counters, body = [*counters, inner.counter], body[:-1] + inner.body
    return counters, body


@dataclass
class _Body:
    """A loop body over new rows, which takes its keys under their old names."""

    statements: ir.Block
    keys: list[Name]


@dataclass
class _Square:
    """The coefficients of a term's root, and the names of their means and deviations."""

    coefficients: list[Expr]
    weight: Expr
    means: list[Var]
    deviations: list[Var]
    rest: _Body


class _Compression:
    def __init__(self, old: ir.For, dynamic: Set[Name], target: Buffer) -> None:
        self.old, self.dynamic, self.target = old, dynamic, target
        self.counters, self.statements = _nest(old, dynamic)
        self.per_row = defined((old,)) - set(dynamic)
        self.weights: dict[Expr, Var] = {}  # The name of each weight's sum over a group.
        self.squares: list[_Square] = []

    def result(self) -> ir.Block | None:
        if math.prod(counter.count.high for counter in self.counters) < _FEWEST_ROWS:
            return None
        additions = [s for s in self.statements if isinstance(s, ir.Accumulate) and s.buffer is self.target]
        with building() as extra:
            terms = [Splitter(self.per_row).term(each.value) for each in additions]
            for term in terms:
                if term.root and term.weight != ONE:  # Means need weights of one sign.
                    term.factors.append(sign := select(term.weight < 0, -1.0, 1.0))
                    term.weight *= sign
        self.per_row |= defined(tuple(extra))

        in_roots = {value for term in terms for value in term.inside_root}
        implied = [
            s for s in self.statements if isinstance(s, ir.Check) and tests_finiteness(s.condition, in_roots)
        ]
        late = ir.rewrite(
            self.dynamic_part, tuple(s for s in self.statements if s not in (*additions, *implied))
        )
        main = self.body(late, lambda: list(map(partial(self.add_merged, late), terms)))
        if not self.may_repeat(main.keys + [key for square in self.squares for key in square.rest.keys]):
            return None
        with building() as result:
            self.build(main, (*self.static_part(self.statements), *extra))
        return tuple(result)

    def may_repeat(self, keys: Sequence[Name]) -> bool:
        """Whether the keys have one value for each row, and do not simply spell out the row's number."""
        inner = defined(
            tuple(each for each in ir.walk(self.statements) if isinstance(each, ir.For | ir.While))
        )
        if any(isinstance(key, Buffer) or key in inner for key in keys):
            return False
        spelt = {term for key in keys if isinstance(key, Expr) for term in Linear.of(key).terms}
        return not spelt.issuperset(self.counters)

    def is_static(self, statement: ir.Statement) -> bool:
        return not isinstance(statement, ir.Check) and self.dynamic.isdisjoint(
            (*statement.uses, *statement.defines)
        )

    def static_part(self, block: ir.Block) -> ir.Block:
        return tuple(ir.map_blocks(self.static_part, each) for each in block if self.is_static(each))

    def dynamic_part(self, statement: ir.Statement) -> ir.Block:
        if isinstance(statement, ir.Accumulate) and statement.buffer is self.target:
            with building() as weighted:
                self.target.add(self.total(ONE) * statement.value)
            return tuple(weighted)
        return (statement,) if statement.blocks or not self.is_static(statement) else ()

    def total(self, weight: Expr) -> Var:
        return self.weights.setdefault(weight, Var(float, "weight"))

    def body(self, statements: ir.Block, add: Callable[[], object]) -> _Body:
        with building() as added:
            add()
        block = prune((*statements, *added), [self.target])
        return _Body(block, [name for name in free(block) if name in self.per_row])

    def add_merged(self, late: ir.Block, term: Term) -> None:
        value = product(term.factors) * self.total(term.weight)
        if not term.root:
            return self.target.add(value)
        # The part that is only data comes last, since that is the mean whose rounding is kept.
        keys = sorted((key for key, k in term.root.items() if not isinstance(k, Const)), key=ONE.__eq__)
        means, deviations = [Var(float) for _ in range(len(keys) + 1)], [Var(float) for _ in keys]
        fixed = [key * k for key, k in term.root.items() if isinstance(k, Const)]
        self.target.add(value * (product(term.scales) * _dot([*keys, keys[-1]], means, fixed)) ** 2)

        # The merged loop has made the checks and added the other terms.
        quiet = ir.rewrite(lambda s: () if isinstance(s, ir.Check) or self.target in s.writes else (s,), late)

        def add_rest() -> None:
            self.target.add(product(term.factors) * (product(term.scales) * _dot(keys, deviations)) ** 2)

        rest = self.body(quiet, add_rest)
        return self.squares.append(
            _Square([term.root[key] for key in keys], term.weight, means, deviations, rest)
        )

    def build(self, main: _Body, static: ir.Block) -> None:
        shape = [maximum(counter.count, 0) for counter in self.counters]
        rows = math.prod(shape[1:], start=shape[0])
        fits = TRUE if len(shape) == 1 else rows <= _MOST_NESTED_ROWS
        shape[0], rows = select(fits, shape[0], 0), select(fits, rows, 0)
        places: dict[Name, list[tuple[Buffer, int]]] = {}

        def table(columns: Sized, fill: float | None = None) -> Buffer:
            return allocate("rows", float, (len(columns), rows), fill)

        def filled(columns: Sequence[Name]) -> Buffer:
            buffer = table(columns, fill=0)  # A value in an untaken branch is not written.
            for k, column in enumerate(columns):
                places.setdefault(column, []).append((buffer, k))
            return buffer

        keys, weights = filled(main.keys), filled(list(self.weights))
        inputs = [(filled(s.coefficients), filled([s.weight]), filled(s.rest.keys)) for s in self.squares]
        self.fill(static, tuple(shape), places)

        groups, found = allocate("groups", int, (rows,)), allocate("count", int)
        merged, totals = table(main.keys), table(self.weights)
        emit(ir.Host(tables.merge, (keys, weights), (groups, found, merged, totals)))
        columns: list[Columns] = [(list(self.weights.values()), totals)]
        new_loops, length = [_loop_over(main, found[()], merged, columns)], found[()]
        for square, (coefficients, weight, rest_keys) in zip(self.squares, inputs, strict=True):
            means, count, new_keys = table(square.means), allocate("count", int), table(square.rest.keys)
            deviations = table(square.deviations)
            emit(
                ir.Host(
                    tables.centre,
                    (coefficients, weight, groups, found, rest_keys),
                    (means, count, new_keys, deviations),
                )
            )
            columns.append((square.means, means))
            new_loops.append(_loop_over(square.rest, count[()], new_keys, [(square.deviations, deviations)]))
            length += count[()]
        branch(
            (found[()] > 0) & tables.is_worthwhile(length, rows),
            lambda: [each() for each in new_loops],
            lambda: emit(self.old),
        )

    def fill(self, static: ir.Block, shape: Index, places: dict[Name, list[tuple[Buffer, int]]]) -> None:
        """The old loops, which now only write down each value where it is defined."""
        row = Var(int)

        def written(names: Iterable[Name]) -> ir.Block:
            with building() as stores:
                for name in names:
                    for buffer, k in places.get(name, ()):
                        buffer[k, row] = cast(Expr, name)
            return tuple(stores)

        own = defined(static)
        body = (
            *written(name for name in places if name not in own),
            *ir.rewrite(lambda s: (s, *written(s.defines)), static),
        )
        for index in loops(shape):
            emit(
                *simplify(body, {row: flatten(index, shape), **dict(zip(self.counters, index, strict=True))})
            )


def _dot(a: Sequence[Expr], b: Sequence[Expr], start: Sequence[Expr] = ()) -> Expr:
    first, *others = (*start, *(x * y for x, y in zip(a, b, strict=True)))
    return sum(others, first)


def _loop_over(body: _Body, count: Expr, keys: Buffer, columns: Sequence[Columns]) -> Callable[[], None]:
    """Emits what the loop needs first, and returns a function that emits the loop."""
    places = {cast(Expr, key): (keys, k) for k, key in enumerate(body.keys)}
    for key in [key for key in places if key.kind is int]:
        whole = allocate("rows", int, (1, count))
        for i in loop(count):
            whole[0, i] = keys[places[key][1], i]
        places[key] = whole, 0

    def build() -> None:
        places.update({name: (table, k) for names, table in columns for k, name in enumerate(names)})
        for i in loop(count):
            values = {name: convert(table[k, i], name.kind) for name, (table, k) in places.items()}
            emit(*simplify(body.statements, values))

    return build
