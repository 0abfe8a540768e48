"""Whether the draws of a run fit in memory, which is worked out before it starts."""

import math
import os
import resource
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from bmod.plugins import OptionError

from .plan import Plan

Kept = Mapping[str, tuple[tuple[int, ...], type]]  # As in `Outputs`.

_STATISTICS = 10  # Roughly the values that a sampler reports for a draw.
_USABLE = 0.8  # The rest is for the model, its data, the summary and the system.


def draw_size(kept: Kept, chains: int) -> int:
    """In bytes, of one draw from each chain."""
    return 8 * chains * (sum(math.prod(shape) for shape, _ in kept.values()) + _STATISTICS)


def room() -> int:
    """The bytes that draws may take, on this machine, in this container and under `ulimit`."""
    limits = [_installed()]
    for kind, field in ((resource.RLIMIT_AS, 0), (resource.RLIMIT_DATA, 5)):
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            with suppress(OSError):
                limit -= int(Path("/proc/self/statm").read_text().split()[field]) * resource.getpagesize()
            limits.append(limit)
    return max(0, int(_USABLE * min(limits)))


@cache
def _installed() -> int:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):  # No such file, or the limit "max".
            memory = min(memory, int(Path("/sys/fs/cgroup", name).read_text()))
    return memory


def refuse_too_many(kept: Kept, plan: Plan, room: int) -> None:
    chains, draws, thin = plan.chains, plan.draws, plan.thin
    if (size := draws * draw_size(kept, chains)) <= room:
        return
    sizes = {name: math.prod(shape) for name, (shape, _) in kept.items()}
    largest = max(sizes, key=sizes.__getitem__)
    remedies = ["take fewer draws"]
    if most := room // draw_size(kept, chains):
        remedies.insert(0, f"keep fewer draws with --thin {thin * -(-draws // most)}")
    share = f" ('{largest}' has {sizes[largest]:,} values a draw)" * (sizes[largest] > _STATISTICS)
    raise OptionError(
        f"the draws do not fit in memory: {chains:,} chains of {draws:,} take {in_words(size)}, "
        f"and there is room for {in_words(room)}",
        hint=f"name the variables that you need with --keep{share}, or {', or '.join(remedies)}",
    )


def refuse_long_warmup(plan: Plan, dim: int, room: int) -> None:
    """A backend may keep the positions of its warm-up, with their gradients."""
    chains, warmup = plan.chains, plan.warmup
    if warmup > (most := room // (8 * chains * (2 * dim + _STATISTICS))):
        raise OptionError(
            f"warmup is too large: {warmup:,} for each of {chains:,} chains do not fit in {in_words(room)}",
            hint=f"at most {most:,} would fit, and a few thousand are usually enough",
        )


def in_words(size: int) -> str:
    return f"{size / 10**9:,.1f} GB" if size >= 10**9 else f"{size / 10**6:,.0f} MB"
