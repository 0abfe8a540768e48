"""What Hamiltonian chains say of their run."""

import numpy as np

from bmod.plugins import Array, Doubt, Report, Target

from .chain import Chain

_TOLERATED_CUT_SHORT = 0.05  # The share of draws that may reach the limit without a warning.


def report(target: Target, chains: list[Chain], limit: str, remedy: str) -> Report:
    """`limit` names what cuts a trajectory short, and `remedy` the way round it."""
    tallies = np.concatenate([chain.tally for chain in chains])
    draws = tallies["iteration"].sum() - sum(len(chain.history) for chain in chains)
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
    choices = {
        "metric": "diagonal",
        "step_size": [float(chain.step["size"][0]) for chain in chains],
        "extra_warmup": int(tallies["extra_iterations"][0]),
        "rescued_chains": (np.flatnonzero(tallies["rescues"]) + 1).tolist(),
    }
    return Report(tuple(doubts), choices, int(tallies["evaluations"].sum()))


def _rejection_doubt(target: Target, count: str, example: Array) -> Doubt:
    cause = target.explain(example)
    where = f" at {cause.span}" if cause and cause.span else ""
    why = f", for example{where}: {cause.message}" if cause else ""
    return Doubt(
        f"{count} trajectories ended at a point that the model rejects{why}. The draws stay valid, "
        "but sampling is slower near such an edge. If a parameter has a bound, declare it."
    )
