"""Random programs must mean the same to both engines, however they are set up, and to stanli."""

from unittest import mock

import autograd
import numpy as np
import pytest
import stanli
from compiling import compiled, processors
from hypothesis import HealthCheck, given, reject, settings
from hypothesis import strategies as st
from random_programs import random_program

from bmod.compiler import pipeline
from bmod.compiler.engines.native import parts

PROGRAMS = st.randoms(use_true_random=True).map(random_program)
SEEDED = {"derandomize": True, "deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}


def unchanged(block, *_):
    return block


OFF = dict.fromkeys(
    ("compress_rows", "fuse", "hoist", "multiply_logarithms", "redirect_sums", "split_buffers", "vectorise"),
    unchanged,
) | {"stage": lambda block, *_: ((), block)}


def assert_agree(found, expected):
    assert np.isfinite(expected[0])
    assert found[0] == pytest.approx(expected[0], rel=1e-9, abs=1e-9)
    np.testing.assert_allclose(found[1], expected[1], atol=1e-8 * (1 + np.abs(expected[1]).max()))


def well_conditioned(model, x):
    """The native result. A program is passed over if rounding the point changes its gradient."""
    evaluate = model.native().value_and_grad
    nearby, (value, gradient) = evaluate(x * (1 + 1e-15))[1].copy(), evaluate(x)
    if np.abs(nearby - gradient).max() > 1e-9 * (1 + np.abs(gradient).max()):
        reject()
    return value, gradient


@settings(max_examples=40, **SEEDED)
@given(PROGRAMS)
def test_the_engines_agree(program):
    text, data, x = program
    model = compiled(text, **data)
    assert_agree(well_conditioned(model, x), autograd.value_and_grad(model.log_joint)(x))


@settings(max_examples=30, **SEEDED)
@given(PROGRAMS, st.sampled_from(processors()))
def test_the_passes_change_no_result_at_any_vector_width(program, processor):
    text, data, x = program
    with mock.patch.multiple(pipeline, **OFF):
        expected = well_conditioned(compiled(text, **data), x)
    model = compiled(text, processor, **data)
    assert_agree(model.native().value_and_grad(x), expected)
    assert model.native(gradient=False).value_and_grad(x)[0] == pytest.approx(expected[0], rel=1e-9, abs=1e-9)


@settings(max_examples=15, **SEEDED)
@given(PROGRAMS)
def test_cutting_code_into_functions_changes_no_result(program):
    text, data, x = program
    expected = well_conditioned(compiled(text, **data), x)
    with mock.patch.multiple(parts, _LONGEST_WHOLE=12, _LENGTH=5):
        assert_agree(compiled(text, **data).native().value_and_grad(x), expected)


@settings(max_examples=25, **SEEDED)
@given(PROGRAMS)
def test_stanli_agrees(program):
    text, data, x = program
    try:
        peer = stanli.Model(stan_code=text, data={name: value.tolist() for name, value in data.items()})
        expected = peer.log_prob_grad(x)
    except RuntimeError:
        reject()  # It cannot run about one program in ten, such as those that break out of a `while`.
    assert_agree(well_conditioned(compiled(text, **data), x), expected)
