"""Whether the draws of a run fit in memory, which is worked out before it starts."""

import math
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from bmod.plugins import OptionError

from .plan import Plan

Kept = Mapping[str, tuple[tuple[int, ...], type]]  # As in `Outputs`.

_STATISTICS = 10  # Roughly the values that a sampler reports for a draw.
_USABLE = 0.8  # The rest is for the model, its data, the summary and the system.
_SURELY_THERE = 2**24  # Bytes.
_RESERVED = 2 * 10**8  # By the scratch memory of compiled code. `ulimit` counts even what is never touched.


def draw_size(kept: Kept, chains: int) -> int:
    """In bytes, of one draw from each chain."""
    return 8 * chains * (sum(math.prod(shape) for shape, _ in kept.values()) + _STATISTICS)


def room_for(size: int) -> int:
    """How many of these bytes draws may take, on this machine, in this container and under `ulimit`."""
    if size <= _SURELY_THERE:
        return size
    import psutil  # Deferred: a short run would notice it.

    limits = [psutil.virtual_memory().total]
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):  # No such file, or the limit "max".
            limits.append(int(Path("/sys/fs/cgroup", name).read_text()))
    if psutil.LINUX:  # Only there does `ulimit` hold a process to its memory.
        process = psutil.Process()
        for kind, use in ((psutil.RLIMIT_AS, "vms"), (psutil.RLIMIT_DATA, "data")):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                limits.append(limit - _RESERVED - getattr(process.memory_info(), use))
    return max(0, min(size, int(_USABLE * min(limits))))


def most_draws(kept: Kept, chains: int, wanted: int, copies: int = 1) -> int:
    """How many of the draws that are wanted of each chain there is room for."""
    size = copies * draw_size(kept, chains)
    return room_for(wanted * size) // size


def refuse_too_many(kept: Kept, plan: Plan, copies: int = 1) -> None:
    chains, draws, thin = plan.chains, plan.draws, plan.thin
    size = draws * draw_size(kept, chains)
    if size <= (room := room_for(copies * size) // copies):
        return
    sizes = {name: math.prod(shape) for name, (shape, _) in kept.items()}
    largest, values = max(sizes.items(), key=lambda pair: pair[1], default=("", 0))
    remedies = ["take fewer draws"]
    if most := room // draw_size(kept, chains):
        remedies.insert(0, f"keep fewer draws with --thin {thin * -(-draws // most)}")
    share = f" ('{largest}' has {values:,} values a draw)" * (values > _STATISTICS)
    raise OptionError(
        f"the draws do not fit in memory: {chains:,} chains of {draws:,} take {in_words(size)}, "
        f"and there is room for {in_words(room)}",
        hint=f"name the variables that you need with --keep{share}, or {', or '.join(remedies)}",
    )


def refuse_long_warmup(plan: Plan, dim: int) -> None:
    """A backend may keep the positions of its warm-up, with their gradients."""
    chains, warmup, size = plan.chains, plan.warmup, 8 * plan.chains * (2 * dim + _STATISTICS)
    room = room_for(warmup * size)
    if warmup > (most := room // size):
        raise OptionError(
            f"warmup is too large: {warmup:,} for each of {chains:,} chains do not fit in {in_words(room)}",
            hint=f"at most {most:,} would fit, and a few thousand are usually enough",
        )


def in_words(size: int) -> str:
    return f"{size / 10**9:,.1f} GB" if size >= 10**9 else f"{size / 10**6:,.0f} MB"
