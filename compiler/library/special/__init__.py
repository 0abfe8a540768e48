"""Special functions of scalars, composed so that value and derivatives stay exact in the tails."""

from .gamma import lbeta, lchoose, lmgamma, log_rising, log_rising_excess
from .gaussian import log_phi, log_scaled_phi, phi
from .incomplete import log_inc_beta, log_inc_gamma
from .logarithms import (
    LOG_PI,
    LOG_SQRT_TWO_PI,
    LOG_TWO,
    inv_logit,
    inv_logit_tail,
    is_finite,
    log1m,
    log1m_exp,
    log1m_inv_logit,
    log1p_exp,
    log_add_exp,
    log_diff_exp,
    log_inv_cloglog,
    log_inv_logit,
    log_inv_logit_diff,
    log_mix,
    log_or_log1m,
    logit,
    quiet_log,
    same_or_complement,
    xlog1m,
    xlogy,
)

__all__ = [
    "LOG_PI", "LOG_SQRT_TWO_PI", "LOG_TWO", "inv_logit", "inv_logit_tail", "is_finite", "lbeta", "lchoose",
    "lmgamma", "log1m", "log1m_exp", "log1m_inv_logit", "log1p_exp", "log_add_exp", "log_diff_exp",
    "log_inc_beta", "log_inc_gamma", "log_inv_cloglog", "log_inv_logit", "log_inv_logit_diff", "log_mix",
    "log_or_log1m", "log_phi", "log_rising", "log_rising_excess", "log_scaled_phi", "logit", "phi",
    "quiet_log", "same_or_complement", "xlog1m", "xlogy",
]  # fmt: skip
