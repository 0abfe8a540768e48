"""What Hamiltonian chains say of their run."""

from typing import Any

import numpy as np

from bmod.plugins import Array, Doubt, Report, Target

from .chain import Chain
from .metric import metric_name

_TOLERATED_CUT_SHORT = 0.05  # The share of draws that may reach the limit without a warning.


def report(target: Target, chains: list[Chain], limit: str, remedy: str) -> Report:
    """`limit` names what cuts a trajectory short, and `remedy` the way round it."""
    tallies = np.concatenate([chain.tally for chain in chains])
    draws = tallies["draws"].sum()
    doubts = []
    if rejected := tallies["rejected_draws"].sum():
        failure = chains[tallies["rejected_draws"].argmax()].failure
        doubts.append(_rejection_doubt(target, f"{rejected} of {draws}", failure))
    if (cut_short := tallies["cut_short_draws"].sum()) > _TOLERATED_CUT_SHORT * draws:
        doubts.append(
            Doubt(
                f"{cut_short} of {draws} trajectories were cut short at {limit}. "
                f"The draws stay valid, but move slowly. Look for strong correlations, or {remedy}."
            )
        )
    metric = chains[0].metric
    choices: dict[str, Any] = {
        "metric": metric_name(metric),
        "directions": len(metric.stretch),
        "integrator": "split" if len(metric.centre) else "leapfrog",
        "step_size": [float(chain.step["size"][0]) for chain in chains],
        "step_shrinks": int(tallies["shrinks"][0]),
        "halved_draws": int(tallies["halved_draws"].sum()),
        "warmup": int(tallies["warmup"][0]),
        "rescued_chains": (np.flatnonzero(tallies["rescues"]) + 1).tolist(),
    }
    return Report(tuple(doubts), choices, int(tallies["evaluations"].sum()), (_in_words(choices),))


def _in_words(choices: dict[str, Any]) -> str:
    rank = f" ({choices['directions']})" * (choices["metric"] == "low-rank")
    shortened = ", shortened to avoid divergences" * bool(choices["step_shrinks"])
    halved = f", halved where needed ({choices['halved_draws']:,} of the draws)" * bool(
        choices["halved_draws"]
    )
    return (
        f"Warm-up took {choices['warmup']} iterations: {choices['metric']} metric{rank}, "
        f"{choices['integrator']} steps{shortened}{halved}."
    )


def _rejection_doubt(target: Target, count: str, example: Array) -> Doubt:
    cause = target.explain(example)
    where = f" at {cause.span}" if cause and cause.span else ""
    why = f", for example{where}: {cause.message}" if cause else ""
    return Doubt(
        f"{count} trajectories ended at a point that the model rejects{why}. The draws stay valid, "
        "but sampling is slower near such an edge. If a parameter has a bound, declare it."
    )
