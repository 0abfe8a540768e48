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
        (10, [6, 6], 10, True),
        (10, [6, 6], 5, False),
        (10, [11, 11], 5, True),
    ],
)
def test_a_large_snapshot_must_spare_enough_work(megabytes, seconds, done, is_kept):
    journal, rng = Journal(1, enabled=True), np.random.default_rng(0)
    chain = Chain({"trace": np.zeros(int(megabytes * 1e6), np.uint8)}, rng, rng, Tally.empty(1))
    for chain.done, spent in zip([1, done][-len(seconds) :], seconds, strict=True):
        journal.note_stage((1, 10, 0), chain, spent)
    assert bool(journal.take_stages()) == is_kept


def test_the_stages_that_must_be_repeated_take_ten_seconds_at_most():
    journal, rng = Journal(2, enabled=True), np.random.default_rng(0)
    chain = Chain({"trace": np.zeros(10**6)}, rng, rng, Tally.empty(1))
    chain.done = 10
    for stage in range(4):
        for index in range(2):
            journal.note_stage((stage, 10, index), chain, 3)
    assert list(journal.take_stages()) == [(1, 10, 1), (2, 10, 0), (2, 10, 1), (3, 10, 0), (3, 10, 1)]
