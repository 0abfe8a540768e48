"""Priors that all but rule out their parameter's estimate, as when they were meant for other units."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from bmod.compiler.checking import names, typed
from bmod.compiler.checking.lint import literal_value
from bmod.plugins import Doubt
from bmod.results import Fit

_RAREST = 1e-5  # The prior probability that any element of a parameter is so far out.
_DRAWS = 25  # Of each chain, behind the estimate.


def _beyond(z: float) -> float:
    return math.erfc(abs(z) / math.sqrt(2))


# The light tails, which pull hardest: the probability of a value at least as far out as `x`.
_TAILS: dict[str, Callable[..., float]] = {
    "normal": lambda x, mu, sigma: _beyond((x - mu) / sigma),
    "std_normal": _beyond,
    "half_normal": lambda x, sigma: _beyond(x / sigma),
    "lognormal": lambda x, mu, sigma: _beyond((math.log(x) - mu) / sigma) if x > 0 else 1,
    "exponential": lambda x, rate: math.exp(-abs(x) * rate),
}


def prior_conflicts(program: typed.Program, fit: Fit) -> Iterator[Doubt]:
    found = []
    for name, family, arguments in _plain_priors(program):
        if name in fit.blocks and name not in fit.run.weights and fit[name].size:
            means = fit[name][:, :: max(1, fit.run.draws // _DRAWS)].mean(axis=(0, 1))
            tail, estimate = min((_TAILS[family](x, *arguments), x) for x in (np.min(means), np.max(means)))
            if tail * means.size < _RAREST:
                prior = f"{family}({', '.join(f'{each:g}' for each in arguments)})"
                found.append(f"{name} ~ {prior} {'reaches' if means.ndim else 'is near'} {estimate:.3g}")
    if found:
        yield Doubt(
            f"The data conflict with a prior, which then distorts the estimates: {'; '.join(found)}. "
            "Widen the priors to suit the units of the data, or rescale the data."
        )


def _plain_priors(program: typed.Program) -> Iterator[tuple[str, str, list[float]]]:
    """Those of whole parameters, with numbers for arguments. A bound may put one far out on purpose."""
    free = {
        each.symbol
        for each in program.parameters
        if all(literal_value(each.bounds[side]) == 0 for side in ("lower", "upper") if side in each.bounds)
    }
    for statement in program.model:
        match statement:
            case typed.Tilde(density=typed.LibraryCall() as call, truncation=None):
                outcome, *given = call.arguments
                family, arguments = names.family(call.overload.name), list(map(literal_value, given))
                is_plain = family in _TAILS and not any(map(math.isnan, arguments))
                if is_plain and isinstance(outcome, typed.Variable) and outcome.symbol in free:
                    yield outcome.symbol.name, family, arguments
