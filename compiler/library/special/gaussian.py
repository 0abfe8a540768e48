"""The standard normal distribution function, its inverse and Owen's T."""

import math

from ...ir import Expr, apply, choose, detach, erfc, exp, log, log1p, maximum, minimum, select, sqrt
from .logarithms import LOG_SQRT_TWO_PI, LOG_TWO, log1m_exp, log_or_log1m
from .methods import integral, iterate, polynomial

_FAR = -25.0  # From here down, the asymptotic series is exact to rounding.
_ASYMPTOTIC = (0.0, -1.0, 3.0, -15.0, 105.0, -945.0, 10395.0, -135135.0, 2027025.0)


def phi(x: Expr) -> Expr:
    return 0.5 * erfc(-math.sqrt(0.5) * x)


def _far_scaled(x: Expr) -> Expr:
    return log1p(polynomial((1 / x) ** 2, _ASYMPTOTIC)) - log(-x) - LOG_SQRT_TWO_PI


def _near(x: Expr) -> Expr:
    return log_or_log1m(x < 0, phi(select(x < 0, x, -x)))


def log_phi(x: Expr) -> Expr:
    return choose(x < _FAR, lambda: _far_scaled(x) - 0.5 * (x * x), lambda: _near(x))


def log_scaled_phi(x: Expr) -> Expr:
    """log(Phi(x)) + x^2 / 2, which changes slowly in the lower tail."""
    return choose(x < _FAR, lambda: _far_scaled(x), lambda: _near(x) + 0.5 * (x * x))


def _quantile(lower: Expr, log_tail: Expr) -> Expr:
    """The point with a mass of at most one half below it, or above it."""

    def newton(x: Expr) -> Expr:
        scaled = log_scaled_phi(x)
        return x + (log_tail + 0.5 * x * x - scaled) * exp(scaled + LOG_SQRT_TWO_PI)

    start = -sqrt(maximum(-LOG_TWO - log_tail, 0.0)) * math.sqrt(2)
    x = choose(log_tail.eq(-math.inf), lambda: -math.inf, lambda: iterate(newton, start))
    return select(lower, x, -x)


def inv_phi(p: Expr) -> Expr:
    return _quantile(p < 0.5, log_or_log1m(p < 0.5, p))


def inv_phi_of_log(log_p: Expr) -> Expr:
    lower = log_p < -LOG_TWO
    return _quantile(lower, choose(lower, lambda: log_p, lambda: log1m_exp(log_p)))


def owens_t(h: Expr, a: Expr) -> Expr:
    """Its integral is taken over asinh(x), and ends where the rest is below rounding."""
    h = minimum(abs(h), 40.0)
    reach = detach(minimum(9 / h, 1e17))
    end = apply("asinh", maximum(minimum(a, reach), -reach))
    area = integral(lambda u: exp(-0.5 * (h * apply("sinh", u)) ** 2) / apply("cosh", u), end)
    return exp(-0.5 * (h * h)) * area / (2 * math.pi)
