"""Hidden Markov models. Column n of `log_omega` has the log density of observation n in each state."""

import math
from collections.abc import Callable

from ...ir import (
    Expr,
    cell,
    check,
    choose,
    detach,
    exp,
    log,
    loop,
    loops,
    maximum,
    minimum,
    select,
    total,
)
from ...ir.builder import site
from ...types import INT, MATRIX, VECTOR
from ..arrays import Array, require_equal, vector
from ..domains import check_argument
from ..reductions import log_sum_exp, min_
from ..registry import function
from ..shapes import square_size
from ..special import is_finite
from ..structures import check_simplex
from .arguments import checked_vectors
from .categorical import draw_category, exponentiated

_DENSE = 1e-100  # If no probability is below this, no state that underflows can matter later.

Terms = Callable[[Expr], Expr]


def _checked(log_omega: Array, gamma: Array, rho: Array) -> tuple[Array, Array, Array]:
    require_equal(log_omega.shape[0], square_size(gamma), "log_omega must have a row for each row of Gamma")
    require_equal(rho.size, gamma.shape[0], "rho must have an element for each row of Gamma")
    log_omega, gamma = log_omega.stored(), gamma.stored()
    for index in log_omega.indices():
        check_argument(
            0, log_omega[index] < math.inf, "log_omega must be below infinity", log_omega[index], index
        )
    checked_vectors(1, check_simplex, Array(VECTOR.array(), gamma.shape, gamma.element, cheap=True))
    return log_omega, gamma, checked_vectors(2, check_simplex, rho)


def _shift(size: Expr, logs: Terms) -> Expr:
    """The largest of some logarithms, or 0 if none is finite: a constant that keeps exponentials in range."""
    top = cell(-math.inf)
    for i in loop(size):
        top[()] = maximum(top[()], detach(logs(i)))
    return select(is_finite(top[()]), top[()], 0.0)


def _log(x: Expr) -> Expr:
    """With a finite derivative at 0."""
    return select(x > 0, log(select(x > 0, x, 1.0)), -math.inf)


def _log_mixture(size: Expr, weights: Terms, logs: Terms) -> Expr:
    top = _shift(size, lambda i: select(weights(i) > 0, logs(i), -math.inf))
    # A term with no weight may be far above the others; capped, it cannot overflow.
    return top + _log(total(size, lambda i: weights(i) * exp(minimum(logs(i) - top, 300.0))))


def _forward(log_omega: Array, gamma: Array, rho: Array) -> Array:
    """The log density of each state together with the observations up to its time."""
    states, times = log_omega.shape
    joint = Array.new(MATRIX, states, times)
    for j in loop(select(times > 0, states, 0)):
        joint[j, 0] = log_omega[j, 0] + _log(rho[j])
    for n, j in loops((times - 1, states)):
        arriving = _log_mixture(states, lambda i: gamma[i, j], lambda i: joint[i, n])  # noqa: B023
        joint[j, n + 1] = log_omega[j, n + 1] + arriving
    return joint


def _column(x: Array, n: Expr) -> Array:
    return vector(x.shape[0], lambda i: x[i, n], x.cheap)


def _scaled_marginal(log_omega: Array, gamma: Array, rho: Array) -> Expr:
    """The recurrence on probabilities, with all exponentials and logarithms kept out of it."""
    states, times = log_omega.shape
    tops = vector(times, lambda n: _shift(states, lambda j: log_omega[j, n])).copy()
    omega = Array.new(MATRIX, times, states)
    for j, n in loops((states, times)):
        omega[n, j] = exp(log_omega[j, n] - tops[n])
    predicted, masses = rho.copy("predicted"), Array.new(VECTOR, times)
    for n in loop(times):
        joint = vector(states, lambda j: predicted[j] * omega[n, j]).copy()  # noqa: B023
        masses[n] = mass = joint.total()
        scale = 1 / select(mass > 0, mass, 1.0)
        for j in loop(states):
            predicted[j] = total(states, lambda i: joint[i] * gamma[i, j]) * scale  # noqa: B023
    return tops.total() + masses.total(log)


@function("matrix, matrix, vector -> real")
def hmm_marginal(*arguments: Array) -> Expr:
    log_omega, gamma, rho = arguments = _checked(*arguments)
    times = log_omega.shape[1]
    return choose(
        (minimum(min_(gamma), min_(rho)) > _DENSE) | times.eq(0),
        lambda: _scaled_marginal(*arguments),
        lambda: log_sum_exp(_column(_forward(*arguments), times - 1)),
    )


def _posterior_weights(logs: Array) -> Array:
    weights = exponentiated(logs)
    check(weights.total() > 0, f"{site().function}: no sequence of states can give these observations")
    return weights


@function("data matrix, data matrix, data vector -> matrix")
def hmm_hidden_state_prob(*arguments: Array) -> Array:
    log_omega, gamma, _ = arguments = _checked(*arguments)
    (states, times), joint = log_omega.shape, _forward(*arguments)
    result, later = Array.new(MATRIX, states, times), Array.new(VECTOR, states, fill=0)
    for n in loop(times, backward=True):
        weights = _posterior_weights(vector(states, lambda i: joint[i, n] + later[i]))  # noqa: B023
        onward, mass = vector(states, lambda j: log_omega[j, n] + later[j]).copy(), weights.total()  # noqa: B023
        for i in loop(states):
            result[i, n] = weights[i] / mass
            later[i] = _log_mixture(states, gamma.part(i).__getitem__, onward.__getitem__)
    return result


@function("matrix, matrix, vector -> array[] int")
def hmm_latent_rng(*arguments: Array) -> Array:
    log_omega, gamma, _ = arguments = _checked(*arguments)
    (states, times), joint = log_omega.shape, _forward(*arguments)
    path, to_next = Array.new(INT.array(), times), Array.new(VECTOR, states, fill=0)
    for n in loop(times, backward=True):
        state = draw_category(_posterior_weights(vector(states, lambda i: joint[i, n] + to_next[i])))  # noqa: B023
        path[n] = state + 1
        for i in loop(states):
            to_next[i] = log(gamma[i, state])
    return path
