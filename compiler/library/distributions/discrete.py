"""Univariate distributions of integers."""

from ...ir import Expr, draw, log, log1p, real, select
from ..domains import BINARY, NUMBER, PROBABILITY
from ..special import log_inv_logit
from .family import Terms, distribution


@distribution(y=BINARY, theta=PROBABILITY)
def bernoulli(y: Expr, theta: Expr) -> Terms:
    return (log(select(y.eq(1), theta, 1.0)) + log1p(select(y.eq(1), 0.0, -theta)),)


@bernoulli.rng
def _bernoulli_draw(theta: Expr) -> Expr:
    return draw("standard_uniform") < theta


@distribution(y=BINARY, alpha=NUMBER)
def bernoulli_logit(y: Expr, alpha: Expr) -> Terms:
    return (log_inv_logit(real(2 * y - 1) * alpha),)
