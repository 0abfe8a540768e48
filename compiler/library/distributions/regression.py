"""The `_glm` forms: a family whose first parameter is a linear predictor."""

import operator

from ...ir import Expr, lift
from ..algebra import dot_product, matrix_product
from ..arrays import Array, Value, mapped
from ..registry import function
from .discrete import bernoulli_logit


def linear_predictor(x: Array, alpha: Value, beta: Array) -> Value:
    return mapped(
        operator.add, alpha, matrix_product(x, beta) if x.type.rank == 2 else lift(dot_product(x, beta))
    )


@function("ints, matrix, reals, vector -> real", "ints, row_vector, reals, vector -> real")
def bernoulli_logit_glm_lpmf(y: Value, x: Array, alpha: Value, beta: Array) -> Expr:
    return bernoulli_logit.density(y, linear_predictor(x, alpha, beta))
