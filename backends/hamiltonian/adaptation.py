"""What a chain learns by itself, from each draw of warm-up."""

from bmod.plugins.kernels import compiled, copy

from .chain import OPENING, TRIAL, Chain
from .metric import fit_scale
from .moments import add_draw, hand_over
from .step_size import tune_step

_MEMORY = 10  # The scales follow the last 10 to 20 draws, so that the way in is soon forgotten.
_LEAST_DRAWS = 3


@compiled
def adapt(chain: Chain, moved: bool, acceptance: float, symmetric_acceptance: float, rough: bool) -> None:
    """Learns from the draw that the chain now holds."""
    tally, step = chain.tally[0], chain.step[0]
    copy(chain.position, chain.trace[0, tally["recorded"]])
    copy(chain.gradient, chain.trace[1, tally["recorded"]])
    chain.history[tally["recorded"]] = tally["log_density"]
    tally["recorded"] += 1
    tally["warmup"] += 1
    tally["rough"] += rough
    if tally["phase"] == OPENING:
        # The metric moves, so the step must not settle. And a chain on its way in loses energy,
        # which the symmetric measure would count against the step.
        step["turns"] = min(step["turns"], 1.0)
        tune_step(step, acceptance)
        if moved:
            _learn_scale(chain)
    elif tally["phase"] != TRIAL:
        tune_step(step, symmetric_acceptance)


@compiled
def _learn_scale(chain: Chain) -> None:
    tally = chain.tally[0]
    tally["older_count"] += 1
    tally["younger_count"] += 1
    add_draw(chain.older, tally["older_count"], chain.position, chain.gradient)
    add_draw(chain.younger, tally["younger_count"], chain.position, chain.gradient)
    if tally["younger_count"] >= _MEMORY:
        hand_over(chain.younger, chain.older)
        tally["older_count"], tally["younger_count"] = tally["younger_count"], 0
    if tally["older_count"] >= _LEAST_DRAWS:
        fit_scale(chain.metric.scale, chain.older, tally["older_count"])
