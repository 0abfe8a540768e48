"""A seeded sample of what `fuzzing.py` does at length."""

import random
from collections import Counter

import pytest
from fuzzing import ask_as_an_editor, attempt
from mangling import mangled, own_cases

import bmod

CASES = own_cases()


@pytest.mark.parametrize("ending", [".json", ".csv"])
def test_a_mangled_model_or_data_file_runs_or_is_refused(ending, tmp_path):
    cases = [case for case in CASES if case.data and case.ending == ending]
    outcomes = Counter(attempt(mangled(cases, seed), tmp_path, seed % 20 == 0) for seed in range(100))
    assert min(outcomes["ran"], outcomes["CompileError"], outcomes["DataError"]) > 0


def test_an_editor_gets_answers_about_a_mangled_model():
    for seed in range(30):
        ask_as_an_editor(mangled(CASES, seed).model, random.Random(seed))


@pytest.mark.parametrize(("function", "expected"), [("rows_dot_self", [1, 4]), ("columns_dot_self", [5])])
def test_the_short_form_takes_a_vector_for_one_column(function, expected):
    model = bmod.compile(f"data x\nm ~ normal(0, 1)\nz = {function}(m * x)", {"x": [1, 2]})
    fit = model.sample("laplace", draws=50, seed=1, progress=False)
    assert fit["z"] == pytest.approx(fit["m"][..., None] ** 2 * expected)


def test_text_as_the_size_of_data_is_refused():
    with pytest.raises(bmod.BmodError, match="text"):
        bmod.compile('data matrix["a", P] X\nvector[P] c ~ normal(0, sum(X))', {"X": [[1, 2]]})
