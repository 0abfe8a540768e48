"""A `_glm` density, as the plain one of its linear predictor."""

from dataclasses import replace

from ..checking import typed
from ..checking.traversal import called_name
from ..library import OVERLOADS, resolve
from ..types import MATRIX
from .terms import Call


def without_glm(call: Call) -> Call:
    stem, glm, suffix = called_name(call).partition("_glm")
    if not glm or isinstance(call, typed.UserCall):
        return call

    def applied(name: str, *arguments: typed.Expression) -> typed.LibraryCall:
        found = resolve(OVERLOADS[name], tuple(each.type for each in arguments))
        assert found
        return typed.LibraryCall(call.span, found[2], found[0], arguments)

    first = 2 if stem == "binomial_logit" else 1
    before, (x, *rest) = call.arguments[:first], call.arguments[first:]
    if stem == "ordered_logistic":
        predictor, after = applied("multiply", x, rest[0]), rest[1:]
    elif stem == "categorical_logit":
        effects, alpha, after = applied("multiply", x, rest[1]), applied("transpose", rest[0]), []
        if x.type == MATRIX:  # A row for each outcome.
            predictor = applied("add", applied("rep_matrix", alpha, applied("rows", x)), effects)
        else:
            predictor = applied("transpose", applied("add", alpha, effects))
    else:
        predictor, after = applied("add", rest[0], applied("multiply", x, rest[1])), rest[2:]
    # Each of these families has one function for all its signatures.
    plain = OVERLOADS[stem.removesuffix("_id") + suffix][0]
    return replace(call, overload=plain, arguments=(*before, predictor, *after))
