"""Arithmetic and the elementary functions."""

import math
import operator

import numpy as np
from library_table import data, matrix, row, value, vector
from scipy import special

INF, NAN = math.inf, math.nan
REALS, POSITIVES, SHARES = vector([-2.3, -0.4, 0.7, 3.1]), vector([0.02, 0.7, 3.1]), vector([-0.8, 0.1, 0.6])
OTHERS = vector([1.2, -0.9, 2.5, 0.3])

ARITHMETIC = [
    value("add", operator.add, REALS, OTHERS),
    value("add", operator.add, 3, -5),
    value("subtract", operator.sub, 0.3, matrix([[1.0, 2.5], [0.2, -4.0]])),
    value("multiply", operator.mul, row([1.0, 2.5]), 0.3),
    value("divide", operator.truediv, REALS, 0.3),
    value("divide", lambda *_: -3, -7, 2),
    value("int_divide", lambda *_: -3, 7, -2),
    value("modulus", math.fmod, -7, 3),
    value("elt_multiply", operator.mul, REALS, OTHERS),
    value("elt_divide", operator.truediv, REALS, OTHERS),
    value("minus", operator.neg, [[1, -2], [0, 4]]),
    value("plus", operator.pos, REALS),
    value("abs", abs, [1, -2]),
    value("logical_negation", operator.not_, 0),
    value("logical_and", np.logical_and, 2, 1),
    value("logical_or", np.logical_or, 0, 0),
    *(
        value(f"logical_{name}", test, a, b)
        for name, test, a, b in [
            ("eq", operator.eq, 2, 2),
            ("neq", operator.ne, data(NAN), data(NAN)),
            ("lt", operator.lt, 2, 2),
            ("lte", operator.le, 2, data(2.0)),
            ("gt", operator.gt, 2.5, 2),
            ("gte", operator.ge, 1, 2),
        ]
    ),
]

CONSTANTS = {
    "pi": np.pi,
    "e": np.e,
    "sqrt2": np.sqrt(2),
    "log2": np.log(2),
    "log10": np.log(10),
    "not_a_number": NAN,
    "positive_infinity": INF,
    "negative_infinity": -INF,
    "machine_precision": np.finfo(float).eps,
}

UNARY = [
    *(
        value(name, getattr(np, name), REALS)
        for name in ["abs", "exp", "exp2", "expm1", "cbrt", "square", "floor", "ceil", "trunc"]
    ),
    *(value(name, getattr(np, name), REALS) for name in ["sin", "cos", "tan", "sinh", "cosh", "tanh"]),
    *(value(name, getattr(np, name), POSITIVES) for name in ["sqrt", "log", "log1p", "log2", "log10"]),
    *(value(f"a{name}", getattr(np, f"arc{name}"), SHARES) for name in ["sin", "cos", "tan", "sinh", "tanh"]),
    value("acosh", np.arccosh, [1.2, 30.0]),
    value("round", lambda _: [-3, 0, 1, 3], data([-2.5, 0.49999999999999994, 0.5, 2.5])),
    value("inv", np.reciprocal, REALS),
    value("inv_sqrt", lambda x: x**-0.5, POSITIVES),
    value("inv_square", lambda x: x**-2, REALS),
    value("relu", lambda x: np.maximum(x, 0), REALS),
    value("erf", special.erf, REALS),
    value("erfc", special.erfc, REALS),
    value("lgamma", special.gammaln, REALS),
    value("tgamma", special.gamma, REALS),
    value("digamma", special.digamma, REALS),
    value("trigamma", lambda x: special.polygamma(1, x), POSITIVES),
    value("step", lambda _: 1, data(0.0)),
    value("int_step", lambda _: 0, 0),
    value("is_inf", np.isinf, data(-INF)),
    value("is_nan", np.isnan, data(NAN)),
    value("to_int", np.trunc, data([3.9, -3.9])),
]

# Programs round these down to count digits and bits.
EXACT = [
    value("log10", lambda _: [3, 15], data([1e3, 1e15]), tolerance=0),
    value("log2", lambda _: [3, 29], [8, 2**29], tolerance=0),
    value("cbrt", lambda _: [-4, 0, 10], [-64, 0, 1000], tolerance=0),
]

OF_SEVERAL = [
    value("pow", np.power, POSITIVES, -1.3),
    value("pow", np.power, vector([-2.0, 0.0, 1.5]), 3),
    value("pow", lambda a, b: a ** float(b), 2, -3),
    value("fmin", np.fmin, REALS, data(vector([NAN, -0.9, 2.5, 0.3]))),
    value("fmax", np.fmax, data(vector([NAN, -0.9, 2.5, 0.3])), REALS),
    value("fdim", lambda a, b: np.maximum(a - b, 0), REALS, OTHERS),
    value("fmod", np.fmod, REALS, OTHERS),
    value("hypot", np.hypot, vector([0.0, -3.0, 0.0]), vector([0.0, 1.2, 2.0])),
    value("atan2", np.arctan2, REALS, OTHERS),
    value("fma", lambda a, b, c: a * b + c, REALS, 0.3, OTHERS),
    value("ldexp", np.ldexp, REALS, [0, -3, 5, 1]),
    value("ldexp", np.ldexp, data(1e-300), 1500),
]

ENTRIES = [
    *ARITHMETIC,
    *(value(name, lambda x=x: x) for name, x in CONSTANTS.items()),
    *UNARY,
    *EXACT,
    *OF_SEVERAL,
]
