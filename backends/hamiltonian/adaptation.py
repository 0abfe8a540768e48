"""What a chain learns from each draw of warm-up, on the schedule of Seyboldt, Carlson and Carpenter."""

from bmod.plugins.kernels import compiled

from .chain import Chain
from .metric import fit_metric
from .moments import add_draw, hand_over
from .step_size import restart_step, settle_step, tune_step

# Shares of warm-up. Early windows are short, so that the way in from the start is soon forgotten.
_EARLY, _METRIC_FROZEN = 0.3, 0.85
_EARLY_WINDOW, _LATE_WINDOW_SHARE = 10, 0.2
_LEAST_DRAWS = 3


@compiled
def warmup_share(chain: Chain) -> float:
    """The share of warm-up that is done: 1 or more once it is over."""
    iteration: int = chain.tally[0]["iteration"]
    return iteration / len(chain.history) if len(chain.history) else 1.0


@compiled
def adapt(chain: Chain, moved: bool, acceptance: float, symmetric_acceptance: float) -> None:
    """Learns from the draw that the chain now holds."""
    tally, step, share = chain.tally[0], chain.step[0], warmup_share(chain)
    chain.history[tally["iteration"]] = tally["log_density"]
    # A chain on its way in loses energy, which the symmetric measure would count against the step.
    tune_step(step, acceptance if share < 0.5 else symmetric_acceptance)
    if moved and share < _METRIC_FROZEN:
        _learn_metric(chain, share)
    if tally["iteration"] == int(_EARLY * len(chain.history)):
        settle_step(step)
        restart_step(step)
    if tally["iteration"] == len(chain.history) - 1:
        settle_step(step)


@compiled
def _learn_metric(chain: Chain, share: float) -> None:
    tally = chain.tally[0]
    tally["older_count"] += 1
    tally["younger_count"] += 1
    add_draw(chain.older, tally["older_count"], chain.position, chain.gradient)
    add_draw(chain.younger, tally["younger_count"], chain.position, chain.gradient)
    window = _EARLY_WINDOW if share < _EARLY else max(_EARLY_WINDOW, _LATE_WINDOW_SHARE * len(chain.history))
    if tally["younger_count"] >= window and share + _LATE_WINDOW_SHARE < _METRIC_FROZEN:
        hand_over(chain.younger, chain.older)
        tally["older_count"], tally["younger_count"] = tally["younger_count"], 0
    if tally["older_count"] >= _LEAST_DRAWS:
        fit_metric(chain.metric, chain.older, tally["older_count"])
