"""Every entry of the library, against SciPy, mpmath or a closed form. The rows are in `entries/`."""

import runpy
from pathlib import Path

import autograd
import numpy as np
import pytest
from library_table import Draws, Value, blocks, call, declaration, leaves, named_arguments
from scipy import stats

from bmod.compiler import CompiledModel, analyse
from bmod.compiler.library import OVERLOADS
from bmod.grammar.source import Source

ENTRIES = [
    e
    for path in sorted(Path(__file__).with_name("entries").glob("*.py"))
    for e in runpy.run_path(path)["ENTRIES"]
]


def each(kind):
    return pytest.mark.parametrize("entry", [e for e in ENTRIES if isinstance(e, kind)], ids=lambda e: e.name)


def result_type(entry):
    program = analyse(Source("entry", blocks(entry) + f"generated quantities {{ print({call(entry)}); }}"))
    return program.generated_quantities[0].parts[0].type


def compiled(entry, rest):
    arguments = named_arguments(entry)
    data = {name: a.value for name, a in arguments.items() if a.is_data}
    model = CompiledModel(analyse(Source("entry", blocks(entry) + rest)), data)
    return model, model.unconstrain({name: a.value for name, a in arguments.items()})


def test_every_function_has_an_entry():
    untested = set(OVERLOADS) - {entry.name for entry in ENTRIES}
    # Only `transformed parameters` may call these, so `test_structures.py` has them.
    assert {name for name in untested if not name.endswith("_jacobian")} == set()


@each(Value)
def test_value_and_gradient(entry):
    arguments = named_arguments(entry)

    type = result_type(entry)

    def whole(**changed):
        values = (a.project(changed.get(name, a.value)) for name, a in arguments.items())
        return entry.reference(*(v.item() if v.ndim == 0 else v for v in values))

    def reference(**changed):
        return np.concatenate([value.ravel() for _, _, value in leaves(type, whole(**changed))])

    expected, parts = reference(), list(leaves(type, whole()))
    weights = np.cos(np.arange(expected.size)) * np.isfinite(expected)
    elements = [text.format([i + 1 for i in at] or "") for _, text, v in parts for at in np.ndindex(v.shape)]
    terms = [f"{float(w)!r} * {element}" for w, element in zip(weights, elements, strict=True) if w]
    shape = list(map(np.shape, whole())) if type.members else np.shape(whole())
    result = f"{declaration(type, shape, 'r')} = {call(entry)};"
    model, x = compiled(
        entry, f"model {{ {result} target += {' + '.join(terms) or 0}; }} generated quantities {{ {result} }}"
    )

    found = model.generate(x[None], np.random.default_rng(0))
    assert found.first_failure is None
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=0) * (expected.size > 1)
    for name, _, part in parts:
        np.testing.assert_allclose(
            found.values[name][0], part, rtol=entry.tolerance, atol=entry.tolerance * scale
        )

    def total(**changed):
        return np.sum(weights * np.where(weights, reference(**changed), 0))

    slopes = {
        name: finite_differences(total, name, a.value) for name, a in arguments.items() if not a.is_data
    }
    for engine in (model.native().value_and_grad, autograd.value_and_grad(model.log_joint)):
        value, gradient = engine(x)
        assert value == pytest.approx(total(), rel=10 * entry.tolerance, abs=10 * entry.tolerance * scale)
        slack = max(1e-6, 100 * entry.tolerance)
        np.testing.assert_allclose(
            gradient, model.unconstrain(slopes), rtol=slack, atol=slack * abs(total()) + 1e-12
        )


def finite_differences(function, name, value):
    slopes = np.zeros(value.shape)
    for at in np.ndindex(value.shape):
        step = np.zeros(value.shape)
        step[at] = h = 1e-4 * (min(abs(value[at]), 1 + 1e-3 * abs(value[at])) or 1)
        near, far = (
            function(**{name: value + k * step}) - function(**{name: value - k * step}) for k in (1, 2)
        )
        slopes[at] = (8 * near - far) / (12 * h)
    return slopes


@each(Draws)
def test_draws_follow_their_distribution(entry):
    type, rng = result_type(entry), np.random.default_rng(1)
    # A first run measures a draw, so that the second can declare one.
    probe = f"generated quantities {{ array[{type.rank}] int shape = dims({call(entry)}); }}"
    model, x = compiled(entry, probe) if type.rank else (None, None)
    shape = model.generate(x[None], rng).values["shape"][0].astype(int) if model else ()
    model, x = compiled(entry, f"generated quantities {{ {declaration(type, shape, 'r')} = {call(entry)}; }}")

    found = entry.statistic(model.generate(np.tile(x, (20_000, 1)), rng).values["r"])
    uniform = entry.cdf(found)
    if type.is_int:  # Each step of the CDF is spread evenly over its height.
        uniform -= rng.uniform(size=len(found)) * (uniform - entry.cdf(found - 1))
    assert stats.kstest(uniform, "uniform").pvalue > 1e-4
