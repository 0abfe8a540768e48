"""Operators and calls on values. What Stan defines only for single elements is applied to each."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice, product

from bmod.grammar import ast
from bmod.grammar.errors import CompileError
from bmod.grammar.source import Span

from ..checking import messages, typed
from ..checking.calls import operate
from ..checking.names import normalised
from ..checking.overloading import Candidate, Choice, Functions, choose
from ..library import Overload
from ..types import INT, MATRIX, REAL, ROW_VECTOR, VECTOR, Type
from .inputs import Inputs
from .shapes import result_axes
from .trees import Variable, braced, expression, is_random, statements, walk
from .values import (
    Axes,
    Axis,
    Value,
    as_vector,
    count,
    declared_type,
    elementwise,
    goes_with_first_axis,
    measured,
    pick,
    variable,
)

_ARITHMETIC: dict[str, Callable[[int, int], int]] = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_OF_INTS = (*_ARITHMETIC, "%", "%/%")
_WORD_RANKS = {"vector": 1, "row_vector": 1, "vectors": 1, "V": 1, "matrix": 2}
_MOST_TRIED = 2000


class Operations:
    def __init__(self, inputs: Inputs) -> None:
        self.inputs, self.functions = inputs, Functions()
        self.helpers: list[ast.Function] = []
        # Of the user's functions: the axes of the result, from the arguments.
        self.shapes: dict[typed.Function, Callable[[Sequence[Value]], Axes | None]] = {}

    def whole(self, value: Value) -> Value:
        """The value as one expression, which may need a function that loops over its elements."""
        if value.node:
            return value
        span, namer = value.span, self.inputs.namer
        index, result = variable(span, namer["at"], INT), namer["result"]
        element = self.whole(pick(value, index))
        type = value.type
        body = [
            ast.Declaration(
                span, declared_type(span, type, value.axes), (ast.Declared(span, ast.Name(span, result)),)
            ),
            *statements(
                span,
                "for (i in 1:n) r[i] = e; return r;",
                i=index.code,
                n=value.axes[0].size,
                r=result,
                e=element.code,
            ),
        ]
        free = {node.text: node for node in walk(*body) if isinstance(node, Variable) and node != index.node}
        parameters = tuple(
            ast.Parameter(span, unsized(span, each.type), each, False) for each in free.values()
        )
        scope = braced(span, body)
        if not (
            helper := next(
                (each for each in self.helpers if each.body == scope and each.parameters == parameters), None
            )
        ):
            suffix = "_rng" * is_random(scope)
            name = ast.Name(span, namer[f"each_{len(self.helpers) + 1}{suffix}"])
            self.helpers.append(helper := ast.Function(span, unsized(span, type), name, parameters, scope))
        return replace(value, node=ast.Call(span, helper.name, tuple(free.values())))

    def as_int(self, value: Value, role: str) -> Value:
        if not value.type.is_int:
            self.inputs.require_ints(value.int_if)
            hint = (
                "'/' is real division; for a whole quotient write '%/%'" if "/" in value.span.text else None
            )
            raise CompileError(f"{role} must be a whole number, but this is {value.type}", value.span, hint)
        return value

    def truth(self, value: Value) -> Value:
        if value.type.is_int:
            return value
        return self.binary("!=", value.span, value, Value(value.span, ast.Number(value.span, "0"), INT))

    def unary(self, sign: str, span: Span, operand: Value) -> Value:
        again = partial(self.unary, sign, span)
        if sign == "'":
            operand = self.whole(as_vector(operand) if operand.type.dims else operand)
            return Value(
                span, ast.Unary(span, sign, operand.code), _typed(sign, span, operand), operand.axes[::-1]
            )
        if operand.rank and (not operand.node or sign == "!"):
            return elementwise(span, again, [operand], [True])
        value = Value(span, ast.Unary(span, sign, operand.code), _typed(sign, span, operand), operand.axes)
        if sign == "-":
            value = replace(value, int_if=operand.int_if, constant=operand.constant and -operand.constant)
        return elementwise(span, again, [operand], [True], value) if operand.rank else value

    def binary(self, sign: str, span: Span, left: Value, right: Value) -> Value:
        if sign in ("%", "%/%"):
            left, right = (self.as_int(each, f"an operand of '{sign}'") for each in (left, right))
        if not left.rank and not right.rank:
            return self._of_scalars(sign, span, left, right)
        if any(by_row := self._rows_beside_classes(left, right)) and (sign, left.type) != ("*", MATRIX):
            return elementwise(span, partial(self.binary, sign, span), (left, right), by_row)
        if any(by_row := [self._has_a_vector_for_each_row(*pair) for pair in ((left, right), (right, left))]):
            return self._for_each_vector(sign, span, by_row, left, right)
        is_algebra = left.rank and right.rank and not (left.type.dims or right.type.dims)
        if is_algebra and (
            sign == "\\"
            or (sign == "/" and right.type == MATRIX)
            or (
                sign == "*"
                and (left.type != right.type or left.type == MATRIX)
                and not _is_listed(left, right)
            )
        ):
            return self._product(sign, span, left, right)
        if sign == "*" and left.type == MATRIX and right.rank == 1:
            return self._product(sign, span, left, as_vector(self.whole(right)))

        for row, other in ((left, right), (right, left)):
            if row.type == ROW_VECTOR and other.rank == 2:
                goes_with_first_axis(row, other, 1, 2)  # Refuses a square, whose rows it would pass for.
        operands, whole = (left, right), None
        stays_int = left.type.is_int and right.type.is_int and sign in _OF_INTS
        if left.node and right.node and not stays_int and sign.lstrip(".") in ("+", "-", "*", "/", "^"):
            are_rows = all(each.type == ROW_VECTOR for each in operands if each.rank)
            a, b = operands if are_rows else map(as_vector, operands)
            plain = sign.lstrip(".")
            dotted = {"*": bool(a.rank and b.rank), "/": bool(b.rank), "^": True}.get(plain, False)
            if not (a.type.dims or b.type.dims) and (a.type == b.type or not (a.rank and b.rank)):
                spelling, larger = "." * dotted + plain, a if a.rank else b
                whole = Value(span, ast.Binary(span, spelling, a.code, b.code), larger.type, larger.axes)
                whole = replace(whole, int_if=_int_if(sign, left, right))
        return elementwise(
            span, partial(self.binary, sign, span), operands, [bool(e.rank) for e in operands], whole
        )

    def _rows_beside_classes(self, *operands: Value) -> list[bool]:
        """Beside a value for each class of an outcome, one for each row gives each row all the classes."""
        firsts = [each.axes[0] if each.rank else None for each in operands]
        rows = [axis.rows for axis in firsts if axis and axis.name in self.inputs.outline.classes]
        return [axis is not None and axis in rows for axis in firsts]

    def _has_a_vector_for_each_row(self, value: Value, shared: Value) -> bool:
        """The `z[county]` of `mu + L * z[county]`, beside a vector or a matrix that all rows share."""
        if value.type != VECTOR.array() or shared.type not in (VECTOR, ROW_VECTOR, MATRIX):
            return False
        (rows, inner), first, last = value.axes, shared.axes[0], shared.axes[-1]
        if not (rows.rows or rows == self.inputs.rows) or first == rows:
            return False
        return last == inner or (not last.rows and last.length == inner.length is not None)

    def _for_each_vector(self, sign: str, span: Span, by_row: Sequence[bool], *operands: Value) -> Value:
        """Once decided, it holds for any choice of the rows, however many those are."""
        if operands[by_row.index(True)].rank == 1:
            return self.binary(sign, span, *operands)
        return elementwise(span, partial(self._for_each_vector, sign, span, by_row), operands, by_row)

    def _of_scalars(self, sign: str, span: Span, left: Value, right: Value) -> Value:
        sign, first = sign.lstrip("."), left.code
        if sign in ("&&", "||"):
            return Value(span, ast.Binary(span, sign, self.truth(left).code, self.truth(right).code), INT)
        type = _typed(sign, span, left, right)
        if sign == "/" and type == INT:
            is_literal = isinstance(first, ast.Number)
            first = (
                ast.Number(span, f"{left.constant}.0") if is_literal else expression(span, "1.0 * x", x=first)
            )
            type = REAL
        constant = None
        if sign in _ARITHMETIC and left.constant is not None and right.constant is not None:
            constant = _ARITHMETIC[sign](left.constant, right.constant)
        node = ast.Binary(span, sign, first, right.code)
        return Value(span, node, type, int_if=_int_if(sign, left, right), constant=constant)

    def _product(self, sign: str, span: Span, left: Value, right: Value) -> Value:
        right, again = self.whole(right), partial(self.binary, sign, span)
        if sign == "*" and left.type == MATRIX and not left.node:
            return elementwise(span, again, [left, right], [True, False])
        left = self.whole(left)
        type = _typed(sign, span, left, right)
        outer = (*left.axes[: left.type != ROW_VECTOR], *right.axes[right.rank - (right.type != VECTOR) :])
        columns, rows = left.axes[-1].length, right.axes[0].length
        if sign == "*" and left.type != VECTOR and None not in (columns, rows) and columns != rows:
            message = f"'{left.span.text}' has {columns} columns, but '{right.span.text}' has {right.axes[0]}"
            raise CompileError(message, span)
        value = Value(span, ast.Binary(span, sign, left.code, right.code), type, outer)
        if sign == "*" and left.type == MATRIX:
            return elementwise(span, again, [left, right], [True, False], value)
        return value

    def conditional(self, span: Span, condition: Value, then: Value, otherwise: Value) -> Value:
        operands = self.truth(condition), then, otherwise
        value = None
        types = [each.type for each in (then, otherwise) if each.node]
        is_whole = not condition.rank and not (then.rank and then.axes[0].is_data)  # New rows go one by one.
        if is_whole and len(types) == 2 and types[0].as_real() == types[1].as_real():
            node = ast.Conditional(span, *(each.code for each in operands))
            type = types[0] if types[0] == types[1] else types[0].as_real()
            value = Value(span, node, type, then.axes, int_if=_int_if("+", then, otherwise))
            if not value.rank:
                return value
        aligned = [bool(each.rank) for each in operands]
        return elementwise(span, partial(self.conditional, span), operands, aligned, value)

    def row(self, span: Span, *elements: Value) -> Value:
        """`[a, b]`. Of columns, it is the matrix that has them."""
        axis = Axis(ast.Number(span, str(len(elements))), len(elements))
        is_column = [each.rank == 1 and each.type != ROW_VECTOR for each in elements]
        if not any(is_column):
            node = ast.Collection(span, "row", tuple(self.whole(each).code for each in elements))
            inner = elements[0].axes[:1] if elements else ()
            return Value(span, node, MATRIX if inner else ROW_VECTOR, (axis, *inner))
        value = elementwise(span, partial(self.row, span), elements, is_column)
        spelled = tuple(each.span.text for each in elements)
        if all(map(str.isidentifier, spelled)) and len(set(spelled)) == len(spelled):
            axis = replace(axis, name=self.inputs.namer["_".join(("column", *spelled[:2]))], labels=spelled)
        value = replace(value, axes=(value.axes[0], axis))
        if not all(each.node for each in elements):
            return value
        first, *others = (
            as_vector(each).code
            if each.rank
            else expression(span, "rep_vector(x, n)", x=each.code, n=value.axes[0].size)
            for each in elements
        )
        matrix = first if others else expression(span, "to_matrix(x)", x=first)
        for other in others:
            matrix = expression(span, "append_col(a, b)", a=matrix, b=other)
        return replace(value, node=matrix)

    def call(self, function: ast.Name, span: Span, has_bar: bool, *arguments: Value) -> Value:
        name, again = function.text, partial(self.call, function, span, has_bar)
        if (
            name not in self.functions.defined
            and len(arguments) == 1
            and (size := _size(name, span, arguments[0]))
        ):
            return size
        if name in ("min", "max") and len(arguments) == 2 and not all(each.type.is_int for each in arguments):
            return self.call(replace(function, text=f"f{name}"), span, has_bar, *arguments)
        if not (candidates := self.functions.named(normalised(name))):
            raise messages.unknown_function(function, self.functions.all_names())
        aligned = beyond_own_rank(candidates, arguments)
        if name == "log_sum_exp" and len(arguments) == 1 and self._is_of_columns(arguments[0]):
            return elementwise(span, again, arguments, [True])
        if not (fitted := self.fit(candidates, arguments, span)):
            if not any(aligned):
                raise messages.no_signature(function, [each.type for each in arguments], candidates)
            return elementwise(span, again, arguments, aligned)

        choice, given = fitted
        is_elementwise = isinstance(choice.callee, Overload) and (
            name == "abs" or {*choice.callee.parameters} <= {"numbers", "reals", "ints"}
        )
        is_elementwise = is_elementwise and bool(choice.result.rank) and any(each.rank for each in given)
        if is_elementwise and not all(each.node for each in given):
            return elementwise(span, again, given, [bool(each.rank) for each in given])
        given = [self.whole(each) for each in given]
        node = ast.Call(span, function, tuple(each.code for each in given), has_bar)
        value = Value(span, node, choice.result)
        if name in ("sum", "min", "max", "abs") and len(given) == 1:
            value = replace(value, int_if=given[0].int_if)
        if is_elementwise:
            value = replace(value, axes=next(each.axes for each in given if each.rank))
            return elementwise(span, again, given, [bool(each.rank) for each in given], value)
        if not value.rank:
            return value
        if isinstance(choice.callee, Overload):
            axes = result_axes(name, given, choice.result)
        else:
            axes = self.shapes[choice.callee](given) if choice.callee in self.shapes else None
        return replace(value, axes=axes or measured(node, choice.result))

    def _is_of_columns(self, value: Value) -> bool:
        is_computed = value.type == MATRIX and bool(value.rebuild or value.definition)
        return is_computed and self.inputs.is_rows_or_labels(value.axes[0])

    def is_univariate(self, call: ast.Call) -> bool:
        candidates = self.functions.named(normalised(call.function.text))
        return own_ranks(candidates, len(call.arguments))[:1] == [0]

    def fit(
        self, candidates: Sequence[Candidate], arguments: Sequence[Value], span: Span
    ) -> tuple[Choice, list[Value]] | None:
        """An overload for the arguments as they are, or else as ints, vectors or arrays."""
        for given in islice(product(*map(_forms, arguments)), _MOST_TRIED):
            if choice := choose(candidates, tuple(each.type for each in given), span):
                for before, after in zip(arguments, given, strict=True):
                    if after.type.is_int and not before.type.is_int:
                        self.as_int(before, "this argument")
                return choice, list(given)
        return None


def own_ranks(candidates: Sequence[Candidate], arity: int) -> list[int]:
    """The least rank that each argument can have. Beyond that, an argument has one value for each row."""
    signatures = [
        [_word_rank(each) if isinstance(each, str) else each.type.rank for each in candidate.parameters]
        for candidate in candidates
        if len(candidate.parameters) == arity
    ]
    return [min(ranks) for ranks in zip(*signatures, strict=True)]


def beyond_own_rank(candidates: Sequence[Candidate], arguments: Sequence[Value]) -> list[bool]:
    return [
        each.rank > own for each, own in zip(arguments, own_ranks(candidates, len(arguments)), strict=False)
    ]


def unsized(span: Span, type: Type) -> ast.Type:
    return ast.Type(span, type.base, dims=(None,) * type.dims)


def _word_rank(word: str) -> int:
    brackets, _, base = word.rpartition(" ")
    return _WORD_RANKS.get(base, 0) + (brackets.count(",") + 1 if brackets else 0)


def _forms(value: Value) -> Iterator[Value]:
    yield value
    if value.rank == 1 and value.node:
        if value.type != VECTOR:
            yield as_vector(value)
        if not value.type.dims:
            yield Value(
                value.span, expression(value.span, "to_array_1d(x)", x=value.node), REAL.array(), value.axes
            )
    if value.int_if:  # Last, since an array of ints also passes for one of reals.
        yield replace(value, type=INT.array(value.rank))


def _typed(sign: str, span: Span, *operands: Value) -> Type:
    return operate(sign, [typed.Expression(each.span, each.type) for each in operands], span).type


def _int_if(sign: str, *operands: Value) -> frozenset[str]:
    if sign in _OF_INTS and all(each.type.is_int or each.int_if for each in operands):
        return frozenset().union(*(each.int_if for each in operands))
    return frozenset()


def _is_listed(left: Value, right: Value) -> bool:
    """Whether `[1, 2]` on the right stands for a vector."""
    return left.type != ROW_VECTOR and right.type == ROW_VECTOR and isinstance(right.node, ast.Collection)


def _size(name: str, span: Span, value: Value) -> Value | None:
    if (name in ("size", "num_elements") and value.rank == 1) or (name == "size" and value.type.dims):
        return count(span, value.axes[0])
    if (name, value.type) in (("rows", VECTOR), ("rows", MATRIX), ("rows", INT.array())):
        return count(span, value.axes[0])
    return count(span, value.axes[-1]) if name == "cols" and value.type in (ROW_VECTOR, MATRIX) else None
