"""Entries for compounds that follow from the real ones, because those are linear in their arguments."""

import operator
import re
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from ...types import REAL, Type
from ..arrays import Array, Value, mapped
from ..compounds import Compound, is_zero, leafwise
from ..registry import OVERLOADS, Overload, Types, define
from ..shapes import ALGEBRAIC
from .elementary import divided

Build = Callable[..., Any]

_COMPOUND_WORDS = {"T": "U", **{base: Type(base).as_complex().base for base in ("real", *ALGEBRAIC)}}

# Each part of the result is the function of that part of the arguments.
_LINEAR = """
    add subtract sum cumulative_sum trace transpose diagonal diag_matrix add_diag symmetrize_from_lower_tri
    head tail segment reverse block row col sub_row sub_col append_row append_col append_array
    rep_array rep_vector rep_row_vector rep_matrix to_vector to_row_vector to_matrix to_array_2d
"""
_BILINEAR = "multiply elt_multiply columns_dot_product rows_dot_product diag_pre_multiply diag_post_multiply"


def _lift(names: str, lifted: Callable[[Overload], Build]) -> None:
    """For each real signature, the same with complex numbers, and with any compound for `T`."""
    for name in names.split():
        for overload in list(OVERLOADS[name]):
            assert isinstance(overload.result, str)
            for signature in _compound_signatures(f"{', '.join(overload.parameters)} -> {overload.result}"):
                define(name, signature, lifted(overload))


@cache
def _compound_signatures(plain: str) -> list[str]:
    forms = dict.fromkeys(plain.replace("V", each) for each in ("vector", "row_vector"))
    lifted = (re.sub(r"\w+", lambda word: _COMPOUND_WORDS.get(word[0], word[0]), form) for form in forms)
    return [signature for signature in lifted if signature != plain]


def _partwise(build: Build, *arguments: Value) -> Value:
    """The result has as many leaves as a compound argument. Lowering gives them their right types."""
    whole = next(each for each in arguments if isinstance(each, Compound))
    return leafwise(lambda _, *parts: build(*parts), whole.type, arguments)


def _bilinear(build: Build, a: Compound, b: Compound) -> tuple[Value, Value]:
    """Four real products, or two if one side is real."""
    (a_re, a_im), (b_re, b_im) = a.stored().members, b.stored().members
    if is_zero(a_im) or is_zero(b_im):
        return build(a_re, b_re), build(a_re, b_im) if is_zero(a_im) else build(a_im, b_re)
    return (
        mapped(operator.sub, build(a_re, b_re), build(a_im, b_im)),
        mapped(operator.add, build(a_re, b_im), build(a_im, b_re)),
    )


def _inner_product(build: Build, a: Compound, b: Compound) -> tuple[Value, Value]:
    """Stan conjugates the first of two vectors, but not of two arrays."""
    re, im = a.members
    return _bilinear(build, a if a.type.dims else Compound(a.type, (re, mapped(operator.neg, im))), b)


def _squared_moduli(build: Build, z: Compound) -> Value:
    return mapped(operator.add, *map(build, z.members))


def _measured(build: Build, whole: Compound) -> Any:
    """A plain value of the same shape stands in."""
    is_tuples = not whole.type.is_complex
    return build(
        Array(REAL.array(whole.type.dims), whole.shape, whole.element) if is_tuples else whole.members[0]
    )


for _names, _how in (
    (_LINEAR, _partwise),
    (_BILINEAR, _bilinear),
    ("dot_product", _inner_product),
    ("dot_self columns_dot_self rows_dot_self", _squared_moduli),
    ("rows cols", _measured),
):
    _lift(_names, lambda overload, how=_how: partial(how, overload.build))  # type: ignore[misc]
_lift("divide elt_divide", lambda _: divided)

for _name in ("size", "num_elements", "dims"):
    (_plain,) = OVERLOADS[_name]
    for _word in ("complexes", "array[] U"):
        define(_name, f"{_word} -> {_plain.result}", partial(_measured, _plain.build))


def _flat_type(types: Types) -> Type | None:
    found = OVERLOADS["to_array_1d"][0].match((types[0].real_part(),))
    return found and found[1].as_complex()


define("to_array_1d", "complexes", partial(_partwise, OVERLOADS["to_array_1d"][0].build), _flat_type)
