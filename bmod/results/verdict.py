"""What is wrong with a set of Markov chains, on which parameters, and what to try."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from bmod.plugins import Array, Doubt
from bmod.plugins.diagnostics import diagnose

from .fit import Fit
from .summary import GOOD_ESS, GOOD_R_HAT

WORST_R_HAT, LEAST_ESS, MOST_DIVERGENT = 1.05, 100, 0.01

_LEAST_DRAWS = 4  # R-hat and ESS do not exist for fewer.
_MOST_NAMED = 3
_MOST_GROWTH = 10  # Of a run that goes on by itself, and more in proportion for an ESS above the usual one.
_HOPELESS_R_HAT = 1.2  # Chains that are still this far apart after going on once will not meet in time.


def draws_wanted(fit: Fit, ess: float, first: int) -> int:
    """The length that chains which began with `first` draws need, for a good R-hat and this `ess`."""
    rows, draws = fit.summary().judged(), fit.run.draws
    r_hat = max((row.r_hat for row in rows if row.r_hat > 1), default=1)
    shortfall = max([(r_hat - 1) / (GOOD_R_HAT - 1), *(ess / row.ess for row in rows if row.ess < ess)])
    if shortfall <= 1 or (draws > first and r_hat > _HOPELESS_R_HAT):
        return draws
    total = min(draws * min(max(1.2 * shortfall, 1.5), 4), _MOST_GROWTH * first * max(1, ess / GOOD_ESS))
    return 100 * math.ceil(total / 100)


def judge(fit: Fit, extremes: Array, ess: float = GOOD_ESS) -> list[Doubt]:
    """`extremes` are each chain's least and greatest unconstrained values, none constant by construction."""
    if fit.run.draws < _LEAST_DRAWS:
        return [Doubt(f"R-hat and ESS need at least {_LEAST_DRAWS} draws a chain. Take more draws.", True)]
    return [*_stuck(extremes), *_unbounded(fit), *_disagreeing(fit), *_scarce(fit, ess), *_divergent(fit)]


def judge_dropped(names: Sequence[str], log_density: Array) -> Iterator[Doubt]:
    """For parameters that were not kept, the log density is all that can show whether they mixed."""
    if (r_hat := float(diagnose(log_density).r_hat)) > WORST_R_HAT:
        yield Doubt(
            f"The chains disagree on the log density: its R-hat is {r_hat:.3g}. Take more draws, and keep "
            f"{_listed(names)} to see which parameters are at fault.",
            severe=True,
        )


def _stuck(extremes: Array) -> Iterator[Doubt]:
    still = (extremes.min(axis=1) == extremes.max(axis=1)).any(axis=1)
    if chains := [str(chain + 1) for chain in np.flatnonzero(still)]:
        yield Doubt(
            f"{'Chain' if len(chains) == 1 else 'Chains'} {_listed(chains)} never moved in one or more "
            "parameters. Look for a density that is infinite, or rejected, all around some point, "
            "and for parameters of very different scales.",
            severe=True,
        )


def _unbounded(fit: Fit) -> Iterator[Doubt]:
    parameters = [name for name, block in fit.blocks.items() if block == "parameters"]
    # The sd overflows long before the draws do.
    spreads = {name: sum(row.figures["sd"] for row in fit.summary().rows_of(name)) for name in parameters}
    if names := [name for name in parameters if not math.isfinite(spreads[name])]:
        yield Doubt(
            f"The draws of {_listed(names)} run off to infinity, so the posterior is probably improper. "
            "Give every parameter a proper prior.",
            severe=True,
        )


def _disagreeing(fit: Fit) -> Iterator[Doubt]:
    rows = sorted(
        (row for row in fit.summary().judged() if row.r_hat > GOOD_R_HAT), key=lambda row: -row.r_hat
    )
    if severe := [row for row in rows if row.r_hat > WORST_R_HAT]:
        yield Doubt(
            f"The chains disagree: R-hat is above {WORST_R_HAT} for "
            f"{_listed([f'{row.name} ({row.r_hat:.3g})' for row in severe])}. Take more warm-up and draws. "
            "If that does not help, look for several modes, or for parameters that neither the data "
            "nor a prior pins down.",
            severe=True,
        )
    elif rows:
        yield Doubt(
            f"The chains do not quite agree: R-hat is above {GOOD_R_HAT} for "
            f"{_listed([f'{row.name} ({row.r_hat:.3f})' for row in rows])}. Take more draws."
        )


def _scarce(fit: Fit, wanted: float) -> Iterator[Doubt]:
    wanted = max(wanted, LEAST_ESS)
    rows = sorted((row for row in fit.summary().judged() if row.ess < wanted), key=lambda row: row.ess)
    if rows:
        severe = rows[0].ess < LEAST_ESS
        limit = LEAST_ESS if severe else wanted
        names = _listed([f"{row.name} ({int(row.ess)})" for row in rows if row.ess < limit])
        yield Doubt(
            f"{'The estimates are unreliable' if severe else 'The intervals are rough'}: "
            f"the effective sample size (ESS) is below {limit} for {names}. Take more draws.",
            severe,
        )


def _divergent(fit: Fit) -> Iterator[Doubt]:
    if count := int(np.count_nonzero(fit.stats.get("diverging", 0))):
        total = fit.run.chains * fit.run.draws
        smaller_steps = "raise --target-accept towards 1, " if "target_accept" in fit.run.options else ""
        yield Doubt(
            f"{count} of {total} draws diverged, so part of the posterior may have been missed. "
            f"To mend this, {smaller_steps}declare the bounds of every parameter, or give the effects "
            "of a hierarchy <offset=mean, multiplier=scale>.",
            severe=count > MOST_DIVERGENT * total,
        )


def _listed(items: Sequence[str]) -> str:
    if len(items) > _MOST_NAMED + 1:
        items = [*items[:_MOST_NAMED], f"{len(items) - _MOST_NAMED:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
