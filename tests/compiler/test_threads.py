"""Long loops are cut into blocks, and no number of threads changes a bit of the result."""

import gc
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from random import Random
from unittest import mock

import autograd
import numpy as np
import pytest
from compiling import compiled, processors
from random_programs import random_program
from scipy.special import expit, log_expit

from bmod.compiler import pipeline
from bmod.compiler.autodiff import tape
from bmod.compiler.engines.native import context, jit
from bmod.compiler.ir import statements as ir
from bmod.compiler.passes import threads, tiles
from bmod.grammar.errors import EvaluationError

REGRESSION = """
data { int N; int K; int J; array[N] int g; matrix[N, K] X; array[N] int y; }
parameters { vector[K] b; vector[J] a; }
model { y ~ bernoulli_logit(a[g] + X * b); }
"""


@contextmanager
def tiny_blocks():
    sizes = {"_LEAST_WORK": 20, "_LEAST_BLOCK": 10, "_WORK_PER_COPIED_ELEMENT": 0}
    with mock.patch.multiple(threads, **sizes), mock.patch.object(tape, "_LONG", 0):
        yield


def split(model):
    """An entry, and the loops that are threaded in it."""
    found = []

    def spy(*arguments):
        block = threads.split_among_threads(*arguments)
        found.extend(each for each in ir.walk(block) if isinstance(each, ir.For) and each.threaded)
        return block

    with mock.patch.object(pipeline, "split_among_threads", spy):
        return model.native(), found


def same_on_any_threads(entry, x, repeats=3):
    value, gradient = entry.value_and_grad(x)
    for count in (2, 5, 1):
        entry.use_threads(count)
        for _ in range(repeats):
            again = entry.value_and_grad(x)
            assert again[0] == value
            assert again[1].tobytes() == gradient.tobytes()
    return value, gradient


def helpers():
    return {each for each in threading.enumerate() if each.name == "bmod-helper"}


def regression(rows, columns):
    rng = np.random.default_rng(0)
    g, X, y = rng.integers(0, 50, rows), rng.normal(size=(rows, columns)), rng.integers(0, 2, rows)
    return compiled(REGRESSION, N=rows, K=columns, J=50, g=g + 1, X=X, y=y), g, X, y


@pytest.mark.parametrize("columns", [3, 35])
def test_a_tall_regression_is_split_and_has_its_closed_form(columns):
    model, g, X, y = regression(100_003, columns)
    entry, loops = split(model)
    x = np.random.default_rng(1).normal(size=model.dim) / 4
    value, gradient = same_on_any_threads(entry, x)

    eta = x[columns:][g] + X @ x[:columns]
    assert loops
    assert value == pytest.approx(log_expit((2 * y - 1) * eta).sum(), rel=1e-12)
    np.testing.assert_allclose(gradient, [*(y - expit(eta)) @ X, *np.bincount(g, y - expit(eta))], atol=1e-8)


@pytest.mark.parametrize(
    "body",
    [
        "y ~ normal(X * a, exp(X * b));",
        "target += log_sum_exp(X * a) + dot_self(tanh(X * b) .* y);",
        "vector[40] c = a; vector[N] m = X * c; c[1] = b[1]; y ~ cauchy(m, exp(sum(c)));",
        "y ~ cauchy(tanh(X * b[1]) * a, 1);",
    ],
)
def test_tall_products_agree_with_the_reference(body):
    rng = np.random.default_rng(0)
    text = "data { int N; matrix[N, 40] X; vector[N] y; } parameters { vector[40] a; vector[40] b; }"
    model = compiled(
        f"{text} model {{ {body} }}", N=701, X=rng.normal(size=(701, 40)), y=rng.normal(size=701)
    )
    x = rng.normal(size=80) / 10
    with tiny_blocks(), mock.patch.object(tiles, "_ROWS", 72):
        found = same_on_any_threads(model.native(), x)
    np.testing.assert_allclose(np.hstack(found), np.hstack(autograd.value_and_grad(model.log_joint)(x)), 1e-8)


def test_a_tall_product_of_matrices_is_taken_in_slabs():
    """The activations between the products are kept in arrays, so their loops are threaded too."""
    rng = np.random.default_rng(0)
    text = """data { int N; matrix[N, 20] X; } parameters { matrix[20, 18] A; matrix[18, 17] B; }
        model { to_vector(tanh(X * A) * B) ~ cauchy(0, 1); }"""
    model = compiled(text, N=9001, X=rng.normal(size=(9001, 20)))
    (entry, loops), x = split(model), rng.normal(size=model.dim) / 10
    found, expected = same_on_any_threads(entry, x), autograd.value_and_grad(model.log_joint)(x)
    assert any(buffer.name == "kept" for loop in loops for buffer in loop.all_writes)
    np.testing.assert_allclose(np.hstack(found), np.hstack(expected), rtol=1e-8)


def test_a_small_model_is_not_split_and_starts_no_thread():
    entry, loops = split(regression(1000, 3)[0])
    before = helpers()
    entry.use_threads(4)
    assert not loops
    assert helpers() <= before


SHAPES = {
    "neighbours": "for (n in 2:N) z[n] ~ normal(z[n - 1], exp(s));",
    "own and shared elements": "y ~ normal(z + z[g], exp(s));",
    "two stretches": "y ~ normal(z, exp(w));",
    "a running position": """int at = 1;
        for (n in 1:N / 8) { segment(y, at, g[n]) ~ cauchy(z[n], exp(s)); at += g[n]; }""",
    "branches": "for (n in 1:N) if (z[n] > 0) y[n] ~ normal(w[n], 2); else y[n] ~ cauchy(z[g[n]], 1);",
    "stored rows": """array[N] vector[11] m;
        for (n in 1:N) for (k in 1:11) m[n, k] = sin(k * z[n]);
        for (k in 1:11) target += log_sum_exp(m[:, k]);""",
    "a recurrence in each row": """for (n in 1:N) {
          real h = z[n];
          for (k in 1:40) h = tanh(h * s + w[k]);
          y[n] ~ normal(h, 1); }""",
    "a factor in each row": """for (n in 1:N)
        z[1:18] ~ multi_normal(rep_vector(y[n], 18), add_diag(rep_matrix(exp(w[n]), 18, 18), 1));""",
}


@pytest.mark.parametrize("body", SHAPES.values(), ids=SHAPES)
def test_loops_of_every_shape_agree_with_the_reference(body):
    rng = np.random.default_rng(0)
    text = "data { int N; vector[N] y; array[N] int g; } parameters { real s; vector[N] z; vector[N] w; }"
    model = compiled(f"{text} model {{ {body} }}", N=43, y=rng.normal(size=43), g=rng.integers(1, 9, 43))
    with tiny_blocks():
        entry, loops = split(model)
    x = rng.normal(size=model.dim) / 2
    value, gradient = same_on_any_threads(entry, x, repeats=20)

    expected = autograd.value_and_grad(model.log_joint)(x)
    assert loops
    assert value == pytest.approx(expected[0], rel=1e-11)
    np.testing.assert_allclose(gradient, expected[1], rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("seed", range(8))
def test_blocks_change_no_random_program(seed):
    text, data, x = random_program(Random(seed))
    processor = processors()[seed % len(processors())]
    expected = compiled(text, processor, **data).native().value_and_grad(x)
    with tiny_blocks():
        value, gradient = same_on_any_threads(compiled(text, processor, **data).native(), x)
    assert value == pytest.approx(expected[0], rel=1e-8, abs=1e-8)
    np.testing.assert_allclose(gradient, expected[1], atol=1e-7 * (1 + np.abs(expected[1]).max()))


def test_a_block_never_rewrites_the_elements_beside_its_own(monkeypatch):
    """The last lanes of `z` lie on the first elements of `w`. A race there would seldom show in a result."""
    texts, optimised = [], jit.optimised
    monkeypatch.setattr(jit, "optimised", lambda text, *rest: texts.append(text) or optimised(text, *rest))
    text = "parameters { vector[99] z; vector[99] w; } model { z ~ normal(0, exp(w)); }"
    with tiny_blocks():
        compiled(text).native()
    assert texts[-1].count("call  void @llvm.masked.store") >= 2


FAULTY = """
data { int N; } parameters { vector[N] z; }
model { for (n in 1:N) {
  if (z[n] > 1) reject("too large");
  if (z[n] < -1) fatal_error("too small at ", n);
  int turn = 0;
  while (z[n] == 0.5) turn = 1 - turn;
  target += z[n] + turn; } }
"""


@pytest.fixture(scope="module")
def faulty():
    model = compiled(FAULTY, N=500)
    with tiny_blocks():
        assert split(model)[1]
    return model


@pytest.mark.parametrize("count", [1, 4])
def test_the_first_row_that_fails_decides(faulty, count):
    entry, x = faulty.native(), np.zeros(500)
    entry.use_threads(count)
    for _ in range(20):
        x[[200, 204]] = 2, -2
        assert entry.value_and_grad(x)[0] == -np.inf
        with pytest.raises(EvaluationError, match="too small at 201"):
            entry.value_and_grad(-x)
        assert entry.value_and_grad(x / 8 + 0.125)[0] == 62.5


def test_cancelling_stops_every_thread(faulty):
    entry = faulty.native()
    entry.use_threads(3)
    with ThreadPoolExecutor(1) as pool:
        endless = pool.submit(entry.value_and_grad, np.full(500, 0.5))
        assert not wait([endless], 0.01).done
        entry.cancel()
        with pytest.raises(EvaluationError, match="cancelled"):
            endless.result()


def test_scratch_memory_grows_for_the_helpers_too(monkeypatch):
    text = """parameters { vector[40] z; }
        model { for (n in 1:40) { real h = z[n]; for (k in 1:900) h = sin(h + 0.1); target += h * h; } }"""
    x, model = np.linspace(0, 1, 40), compiled(text)
    with tiny_blocks():
        roomy, loops = split(model)
    monkeypatch.setattr(context, "_FIRST_SIZE", 2**8)
    cramped = model.native()
    cramped.use_threads(4)
    assert loops
    np.testing.assert_equal(cramped.value_and_grad(x), roomy.value_and_grad(x))


def test_helpers_leave_with_their_entry(faulty):
    before, entry = helpers(), faulty.native()
    entry.use_threads(3)
    entry.value_and_grad(np.zeros(500))
    started = helpers() - before
    assert len(started) == 2
    del entry
    gc.collect()
    for each in started:
        each.join(60)
        assert not each.is_alive()
