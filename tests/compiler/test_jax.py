"""The JAX engine, against native code and closed forms. `benchmarks/jax_engine.py` tries a whole corpus."""

import jax
import numpy as np
import pytest
from compiling import compiled
from scipy import special, stats

import bmod
from bmod.compiler.engines.jax import elements
from bmod.grammar.errors import CompileError, EvaluationError

HEAD = "data { int N; vector[N] y; array[N] int g; } parameters { real s; vector[N] z; }\n"
LINE = """data { int N; vector[N] u; vector[N] y; } parameters { real a; real b; }
model { for (n in 1:N) y[n] ~ normal(a + b * u[n], 1); }"""


def model_of(body, functions="", rows=40):
    rng = np.random.default_rng(0)
    text = f"functions {{ {functions} }}\n{HEAD}model {{ {body} }}"
    return compiled(text, N=rows, y=rng.normal(size=rows), g=rng.integers(1, 13, rows))


def line():
    """A model, and the mean and covariance of its posterior."""
    u = np.linspace(-1, 2, 40)
    y, design = 1 + 2 * u + np.sin(9 * u), np.column_stack([np.ones(40), u])
    covariance = np.linalg.inv(design.T @ design)
    return bmod.compile(LINE, data={"N": 40, "u": u, "y": y}), covariance @ design.T @ y, covariance


BODIES = {
    "an untaken side has no finite slope": """
        for (n in 1:N) if (z[n] > 0) target += log(z[n]) * sqrt(z[n]); else y[n] ~ cauchy(z[g[n]], exp(s));
        target += abs(s - s) + sqrt(s - s);""",
    "a recurrence reads ragged rows": """
        vector[N] h = z;
        for (n in 2:N) {
          if (h[n - 1] > 0) h[n - 1] *= s;
          h[n] += tanh(log_sum_exp(h[1:g[n]])); }
        y ~ normal(h, 1);""",
    "each row loops until it is done": """
        for (n in 1:N) { real h = exp(z[n]); while (h < 20) h *= 1.1 + s * s; y[n] ~ normal(log(h), 1); }""",
    "a count depends on the parameters": """
        int count = 0;
        for (n in 1:N) count += z[n] > 0;
        for (k in 1:count) target += sin(k * s);""",
    "matrices": """
        matrix[20, 20] A = add_diag(tcrossprod(to_matrix(z, 20, 2)), exp(s));
        y[1:20] ~ multi_normal(z[1:20], A);
        target += log_determinant(A) + sum(A \\ y[1:20]) + eigenvectors_sym(A)[3, 20] ^ 2;""",
    "functions that return containers": "y ~ normal(either(z, N), 1); target += power(s, 3);",
}
FUNCTIONS = """
vector either(vector v, int n) { if (n > 35) return reverse(v); return v; }
real power(real x, int k) { if (k == 0) return 1; return x * power(x, k - 1); }"""


@pytest.mark.parametrize("body", BODIES.values(), ids=BODIES)
def test_it_agrees_with_native_code(body):
    model = model_of(body, FUNCTIONS)
    x = np.random.default_rng(1).normal(size=model.dim) / 2
    (value, gradient), expected = (model.native(each).value_and_grad(x) for each in ("jax", "native"))
    assert np.isfinite(value)
    assert value == pytest.approx(expected[0], rel=1e-11)
    np.testing.assert_allclose(gradient, expected[1], rtol=1e-8, atol=1e-9)


def test_bessel_functions_keep_their_digits():
    entry = compiled("parameters { real x; } model { target += bessel_first_kind(0, x); }").native("jax")
    value, gradient = entry.value_and_grad(np.array([1.3]))
    assert [value, *gradient] == pytest.approx([special.j0(1.3), -special.j1(1.3)], rel=1e-13)


def test_rejections_and_faults():
    model = model_of('if (s > 1) reject("no"); if (abs(s) > 2) fatal_error("s is ", s); z ~ normal(s, 1);')
    entry = model.native("jax", gradient=False)
    assert entry.value_and_grad(np.full(41, 0.5))[0] == pytest.approx(40 * stats.norm.logpdf(0))
    assert entry.value_and_grad(np.full(41, 3.0))[0] == -np.inf
    with pytest.raises(EvaluationError, match="s is -3"):
        entry.value_and_grad(np.full(41, -3.0))


@pytest.mark.parametrize(
    ("functions", "body", "line", "words"),
    [
        ("\nreal f(real x) { return x < 1 ? x : f(x / 2); }", "target += f(s);", 2, "run time"),
        ("real f(real x) { return f(x); }", "target += f(s);", 1, "more than 100 times"),
        (
            "vector f(vector v) {\nif (v[1] > 0) return v; return -v; }",
            "y ~ normal(f(z), 1);",
            2,
            "container",
        ),
        (
            "",
            "int k = 1; while (k < s) k += 1;\nvector[k] v = z[1:k]; v[k] = 0;\nv ~ normal(0, 1);",
            4,
            "size",
        ),
    ],
)
def test_what_it_cannot_express_is_refused_with_its_line(functions, body, line, words):
    with pytest.raises(CompileError, match=words) as refusal:
        model_of(body, functions).native("jax")
    assert refusal.value.span.line == line


def test_the_program_does_not_grow_with_the_rows():
    def lines(rows):
        density = model_of(BODIES["a recurrence reads ragged rows"], rows=rows).jax_density()
        with jax.enable_x64():
            return str(jax.make_jaxpr(density)(np.zeros(rows + 1))).count(" = ")

    assert lines(100) == lines(10_000)


@pytest.mark.parametrize(
    "positions",
    [
        [5],
        [2, 5, 8],
        [1, 2, 6, 7],
        [0, 4, 1, 5, 2, 6],
        [1, 3, 7, 9],
        [3, 3, 4, 4],
        [2, 3, 2, 3],
        [4, 4],
        [7, 2, 3],
    ],
    ids=str,
)
def test_regular_positions_mean_what_they_do_in_numpy(positions):
    array, positions = np.arange(10.0), np.array(positions)
    values, mask = 100.0 + positions, positions % 3 > 0
    added, replaced = array + np.bincount(positions, values, 10), array.copy()
    replaced[positions[mask]] = values[mask]

    def all_three(a, v, m):
        return elements.take(a, positions), elements.add(a, positions, v), elements.put(a, positions, v, m)

    with jax.enable_x64():
        found = jax.jit(all_three)(array, values, mask)
    np.testing.assert_equal(jax.device_get(found), (array[positions], added, replaced))


def test_a_nested_loop_that_runs_in_steps_takes_memory_in_proportion(monkeypatch):
    monkeypatch.setattr("bmod.compiler.engines.jax.tracing.Tracer.most_lanes", 1000)
    source = """data { int N; matrix[N, 40] X; } parameters { vector[41] b; }
    model { target += -dot_self(append_col(rep_vector(1, N), tanh(X * b[1])) * b) + b[2]; }"""
    rng = np.random.default_rng(0)
    model, x = bmod.compile(source, {"X": rng.normal(size=(2000, 40))}), rng.normal(size=41)
    with jax.enable_x64():
        gradient = jax.jit(jax.grad(model.jax_log_joint)).lower(x).compile()
        np.testing.assert_allclose(gradient(x), model.value_and_grad(x)[1], rtol=1e-9)
    assert gradient.memory_analysis().temp_size_in_bytes < 30 * 8 * 2000 * 40


def test_it_keeps_float64_without_changing_a_setting():
    model, mean, covariance = line()
    assert model.jax_log_joint(mean).item() == pytest.approx(model.value_and_grad(mean)[0], rel=1e-13)
    assert not jax.config.jax_enable_x64
    with pytest.raises(bmod.BmodError, match="float64"):
        jax.grad(model.jax_log_joint)(mean)
    with pytest.raises(bmod.BmodError, match="vector of 2"):
        model.jax_log_joint(np.zeros(3))
    with jax.enable_x64():
        curvatures = jax.jit(jax.vmap(jax.hessian(model.jax_log_joint)))(np.eye(2))
    np.testing.assert_allclose(curvatures, [-np.linalg.inv(covariance)] * 2, rtol=1e-10)


def test_it_may_first_be_asked_for_while_jax_is_tracing():
    model, mean, _ = line()
    with jax.enable_x64():
        inside = jax.jit(lambda x: model.jax_log_joint(x))(mean)
    assert inside.item() == pytest.approx(model.jax_log_joint(mean).item(), rel=1e-13)


def test_blackjax_takes_it_directly():
    import blackjax  # Deferred: every process that collects tests would wait for it.

    model, mean, covariance = line()
    with jax.enable_x64():
        sampler = blackjax.hmc(model.jax_log_joint, 0.4, covariance, 4)

        def step(state, key):
            state = sampler.step(key, state)[0]
            return state, state.position

        draws = np.asarray(
            jax.lax.scan(step, sampler.init(mean), jax.random.split(jax.random.key(0), 4000))[1]
        )
    np.testing.assert_allclose(draws.mean(0), mean, atol=0.03)
    np.testing.assert_allclose(draws.var(0), np.diag(covariance), rtol=0.25)


@pytest.mark.filterwarnings("ignore::bmod.BmodWarning")
def test_a_built_in_backend_runs_on_it():
    model, mean, _ = line()
    fit = model.sample(engine="jax", chains=2, warmup=150, draws=200, seed=1, progress=False)
    np.testing.assert_allclose([fit["a"].mean(), fit["b"].mean()], mean, atol=0.12)


def test_a_minibatch_follows_its_rows():
    model, x = model_of("y ~ normal(z[g], exp(s));"), np.linspace(-1, 1, 41)
    batches = [model.minibatch(3, engine) for engine in ("jax", "native")]
    for chosen in ([0, 7, 7], [39, 2, 5]):
        for _, rows, weights, *_ in batches:
            rows[:], weights[:] = chosen, [1, 2, 0.5]
        found, expected = (np.hstack(entry.value_and_grad(x)) for entry, *_ in batches)
        np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-12)
