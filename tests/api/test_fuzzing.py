"""A seeded sample of what `fuzzing.py` does at length."""

import random
from collections import Counter

import pytest
from fuzzing import ask_as_an_editor, attempt
from mangling import mangled, own_cases

CASES = own_cases()


@pytest.mark.parametrize("ending", [".json", ".csv"])
def test_a_mangled_model_or_data_file_runs_or_is_refused(ending, tmp_path):
    cases = [case for case in CASES if case.data and case.ending == ending]
    outcomes = Counter(attempt(mangled(cases, seed), tmp_path, seed % 20 == 0) for seed in range(100))
    assert min(outcomes["ran"], outcomes["CompileError"], outcomes["DataError"]) > 0


def test_an_editor_gets_answers_about_a_mangled_model():
    for seed in range(30):
        ask_as_an_editor(mangled(CASES, seed).model, random.Random(seed))
