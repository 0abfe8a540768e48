"""Which snapshots of warm-up are worth their memory and their disk space."""

import numpy as np
import pytest

from bmod.sampling.chain import Chain
from bmod.sampling.journal import Journal
from bmod.sampling.recording import Tally


@pytest.mark.parametrize(
    ("megabytes", "seconds", "done", "is_kept"),
    [
        (0.1, [0], 10, True),
        (0.1, [0], 5, True),
        (10, [1, 1], 10, False),
        (10, [4, 4], 10, True),
        (10, [4, 4], 5, False),
        (10, [30, 30], 5, True),
    ],
)
def test_a_large_snapshot_must_spare_enough_work(megabytes, seconds, done, is_kept):
    journal, rng = Journal(1, enabled=True), np.random.default_rng(0)
    chain = Chain({"trace": np.zeros(int(megabytes * 1e6), np.uint8)}, rng, rng, Tally.empty(1))
    for chain.done, spent in zip([1, done][-len(seconds) :], seconds, strict=True):
        journal.note_stage((1, 10, 0), chain, spent)
    assert bool(journal.take_stages()) == is_kept
