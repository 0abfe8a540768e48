"""A conformance check for backends, against targets whose answers are known exactly."""

import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from scipy import stats

from . import BmodWarning
from .loading import compile
from .model import Model
from .plugins import Array, Backend
from .plugins.diagnostics import diagnose
from .results import Fit
from .runs.resuming import resume

__all__ = ["ConformanceError", "check_backend"]

_MOST_ERRORS = 4.5  # Standard errors: a sound sampler exceeds this in one figure of 150,000.
_LEAST_ESS = 200
_TOLERANCE = 0.15  # For approximations: in a mean, as a share of the sd; and in an sd, of itself.


class ConformanceError(AssertionError):
    """The backend failed the check. The message has a line for each fault."""


@dataclass(frozen=True)
class _Problem:
    name: str
    source: str
    marginals: dict[str, Any]  # The exact distribution of each of some variables, from SciPy.


# Normal on the unconstrained scale, so that an approximation too must get it right.
_NORMAL = _Problem(
    "correlated normal",
    """
    parameters { real a; real b; real<lower=0> s; }
    model { a ~ normal(3, 2); b ~ normal(a / 2 - 2, 0.75); s ~ lognormal(1, 0.5); }
    generated quantities { real residual = b - a / 2; real log_s = log(s); }
    """,
    {
        "a": stats.norm(3, 2),
        "b": stats.norm(-0.5, 1.25),
        "residual": stats.norm(-2, 0.75),
        "log_s": stats.norm(1, 0.5),
    },
)
_SKEWED = _Problem(
    "skewed and bounded",
    """
    parameters { real<lower=0> g; real<lower=0, upper=1> p; }
    model { g ~ gamma(2, 3); p ~ beta(2, 6); }
    """,
    {"g": stats.gamma(2, scale=1 / 3), "p": stats.beta(2, 6)},
)
_CARVED = _Problem(
    "normal with a rejected region",
    """
    parameters { real x; }
    model { if (x < -0.5) reject("too low"); x ~ std_normal(); }
    """,
    {"x": stats.truncnorm(-0.5, math.inf)},
)

Sample = Callable[..., Fit]


def check_backend(backend: str | Backend, *, seed: int = 1, **settings: Any) -> None:
    """Raises a `ConformanceError` unless the backend keeps the contract and gives the right answers.

    `settings` are those of `Model.sample`, such as `draws` and the backend's own options. A sampler must be
    exact within Monte Carlo error. An approximation must be close to a normal target; on any other it
    must be close or else raise a doubt.
    """

    def sample(problem: _Problem, **changes: Any) -> Fit:
        with warnings.catch_warnings(action="ignore", category=BmodWarning):
            given: dict[str, Any] = {"seed": seed, "progress": False} | settings | changes
            return _model(problem.source).sample(backend, **given)

    def resumed(fit: Fit) -> Fit:
        with warnings.catch_warnings(action="ignore", category=BmodWarning):
            return resume(
                fit, draws=20, backend=None if isinstance(backend, str) else backend, progress=False
            )

    short = partial(sample, _NORMAL, draws=20, warmup=60, chains=2, thin=1)
    faults = list(_broken_promises(short, resumed, seed))
    for problem in (_NORMAL, _SKEWED, _CARVED):
        fit = sample(problem)
        if fit.run.markov or problem is _NORMAL or not fit.doubts:
            errors = _inexact if fit.run.markov else _far
            for name, exact in problem.marginals.items():
                faults += (f"{problem.name}: {name} {error}" for error in errors(fit[name], exact))
        if problem is _NORMAL and not fit.trustworthy:
            faults.append(f"{problem.name}: the fit is not trusted: {fit.warnings[0]}")
    if faults:
        raise ConformanceError("\n".join(faults))


@cache
def _model(source: str) -> Model:
    return compile(source)


def _broken_promises(sample: Sample, resume: Sample, seed: int) -> Iterator[str]:
    fit = sample(threads=1)
    first = fit["a"]
    repeats = np.array_equal(first, sample(threads=2)["a"])
    if not repeats or (fit.run.markov and not np.array_equal(first[:, :7], sample(draws=7)["a"])):
        yield (
            "one seed gave different draws: they must depend only on `rng` and on the chain's own state, "
            "not on threads or on how a run is cut into calls of `advance`"
        )
    if fit.run.markov and not np.array_equal(first, resume(sample(draws=7))["a"]):
        yield "a resumed run gave different draws: all that warm-up learns must be in the chains' states"
    if np.array_equal(first, sample(seed=seed + 1)["a"]):
        yield "two seeds gave the same draws"
    if not np.isfinite(sample(engine="autograd", chains=1, warmup=10, draws=5)["a"]).all():
        yield "the draws on the autograd engine are not finite"


def _inexact(draws: Array, exact: Any) -> Iterator[str]:
    z, probability = (draws - exact.mean()) / exact.std(), exact.cdf(draws)
    if not (ess := float(diagnose(draws).ess_bulk)) >= _LEAST_ESS:
        yield f"has an ESS of {ess:.0f}, and the check needs {_LEAST_ESS}: take more draws"
        return
    # Each has an expectation of zero.
    measures = {
        "mean": z,
        "variance": z * z - 1,
        "median": (probability < 0.5) - 0.5,
        "mass in the lower tail": (probability < 0.1) - 0.1,
        "mass in the upper tail": (probability > 0.9) - 0.1,
    }
    for name, values in measures.items():
        figures = diagnose(values)
        if not (errors := abs(figures.mean) / figures.mcse_mean) < _MOST_ERRORS:
            yield f"has the wrong {name}, by {errors:.1f} standard errors"


def _far(draws: Array, exact: Any) -> Iterator[str]:
    if not abs(draws.mean() - exact.mean()) < _TOLERANCE * exact.std():
        yield f"has the mean {draws.mean():.3g}, not {exact.mean():.3g}"
    if not abs(draws.std() / exact.std() - 1) < _TOLERANCE:
        yield f"has the sd {draws.std():.3g}, not {exact.std():.3g}"
