"""A density that is shaped or chosen by the very element that it is of. Its family is then not its law."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations

from bmod.grammar.errors import CompileError

from ..checking import typed
from ..checking.traversal import operands, parts, walk
from ..dependence import Body, variable_of, written
from .terms import Site, bare, is_elementwise

_Branches = tuple[tuple[typed.Expression, bool], ...]  # The conditions around a statement, and their values.
_Write = typed.Declaration | typed.Assignment
_Brackets = tuple[typed.Expression | typed.Slice, ...]


class Circles:
    """It follows an element through variables that have the same brackets, so `y[t - 1]` is another."""

    def __init__(self, body: Body) -> None:
        self._order: dict[int, int] = {}
        self._branches: dict[int, _Branches] = {}
        self._writes = defaultdict[typed.Symbol, list[_Write]](list)
        self._visit(body, ())

    def refuse(self, sites: list[Site]) -> None:
        """A condition that only leaves rows out is allowed, as is censoring, which has one law."""
        # One of the variables in `after - before` may well be a predictor.
        sites = [site for site in sites if _is_of_one_variable(site)]
        for site in sites:
            for argument in site.arguments:
                if not _is_a_total(argument, site) and self._is_own(argument, site):
                    raise CompileError(
                        f"'{site.name}' cannot be drawn: its distribution depends on its own value",
                        argument.span,
                        "if this is known beforehand, give it as a column of the data",
                    )
        chosen = {site: tests for site in sites if (tests := self.own_tests(site))}
        for one, other in combinations(chosen, 2):
            is_one_law = (one.family, one.arguments) == (other.family, other.arguments)
            only_one, only_other = (
                [test for test in chosen[a] if test not in chosen[b]] for a, b in ((one, other), (other, one))
            )
            if only_one and only_other and not is_one_law:
                raise CompileError(
                    f"'{one.name}' cannot be drawn: its own value chooses its distribution",
                    only_one[0][0].span,
                    "branch on a column of the data, which may have a distribution of its own",
                )

    def tests(self, site: Site) -> _Branches:
        """The parts of the conditions under which it is reached."""
        around = self._branches[id(site.term.statement)]
        return tuple((test, value) for condition, value in around for test in _tests(condition))

    def own_tests(self, site: Site) -> _Branches:
        return tuple(each for each in self.tests(site) if self._is_own(each[0], site))

    def _is_own(self, start: typed.Expression, site: Site) -> bool:
        pending, seen = [(start, _brackets(site.place), self._order[id(site.term.statement)])], set[int]()
        while pending:
            value, brackets, time = pending.pop()
            if not (symbol := variable_of(value := bare(value))):
                pending += [(each, brackets, time) for each in _by_element(value)]
            elif symbol.type.rank and _brackets(value) != brackets:
                continue
            elif symbol is site.subject:
                return True
            else:
                for write, inputs in self._last_writes(symbol, time):
                    place = _brackets(write.place) if isinstance(write, typed.Assignment) else ()
                    if id(write) not in seen and all(isinstance(each, typed.Variable) for each in place):
                        seen.add(id(write))
                        own = place if symbol.type.rank else brackets
                        pending += [(each, own, self._order[id(write)]) for each in inputs]
        return False

    def _last_writes(
        self, symbol: typed.Symbol, time: int
    ) -> Iterator[tuple[_Write, list[typed.Expression]]]:
        """Those that no later one is sure to replace, with their values and what chooses among them."""
        writes = [each for each in self._writes[symbol] if each.value and self._order[id(each)] < time]
        sure = [k for k, each in enumerate(writes) if not self._branches[id(each)]]
        writes = writes[max(sure, default=0) :]
        for write in writes:
            choices = (
                branch[0]
                for branch in self._branches[id(write)]
                if any(branch not in self._branches[id(other)] for other in writes)
            )
            yield write, [*filter(None, [write.value]), *choices]

    def _visit(self, body: Body, around: _Branches) -> None:
        for node in body:
            self._order[id(node)], self._branches[id(node)] = len(self._order), around
            if isinstance(node, typed.Declaration | typed.Assignment) and (symbol := written(node)):
                self._writes[symbol].append(node)
            elif isinstance(node, typed.If):
                self._visit(node.then, (*around, (node.condition, True)))
                self._visit(node.otherwise, (*around, (node.condition, False)))
                if any(isinstance(each, typed.Jump) for each in walk(node.then)):
                    around = (*around, (node.condition, False))
            else:
                self._visit(tuple(each for each in parts(node) if isinstance(each, typed.Statement)), around)


def _brackets(place: typed.Expression) -> _Brackets:
    return (*_brackets(place.operand), *place.indices) if isinstance(place, typed.Indexed) else ()


def _by_element(value: typed.Expression) -> list[typed.Expression]:
    """The operands whose elements go one for one into those of the value."""
    if value.type.rank and not (isinstance(value, typed.LibraryCall) and is_elementwise(value)):
        return []
    return [each for each in operands(value) if each.type.rank == value.type.rank]


def _tests(condition: typed.Expression) -> list[typed.Expression]:
    """The parts between `&&` and `||`."""
    if isinstance(condition, typed.Logical):
        return [test for side in operands(condition) for test in _tests(side)]
    return [condition]


def _is_a_total(argument: typed.Expression, site: Site) -> bool:
    """Such as `hits + misses`, given which the count has its family."""
    is_count = argument.type.is_int and site.outcome.type.is_int and site.family != "discrete_range"
    return is_count and any(argument is each for each in site.call.arguments)


def _is_of_one_variable(site: Site) -> bool:
    def places(value: typed.Expression) -> list[typed.Expression]:
        if symbol := variable_of(value):
            return [value] * bool(symbol.type.rank)
        return [each for part in operands(value) for each in places(part)]

    whole = typed.Variable(site.place.span, site.subject.type, site.subject)  # As in `y[n] - mean(y)`.
    return all(each in (site.place, whole) for each in places(site.outcome))
