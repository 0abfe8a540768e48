"""What both engines promise beyond one value and gradient: higher derivatives, faults, and limits."""

import threading

import autograd
import numpy as np
import pytest
from compiling import compiled, engines
from scipy import special, stats

from bmod.compiler.engines.native import context, prepared
from bmod.grammar.errors import DataError, EvaluationError


def test_autograd_differentiates_to_any_order_through_stores_and_branches():
    model = compiled("""
        parameters { vector[3] a; }
        model {
          vector[3] v = a;
          for (i in 1:3) if (a[i] > 0) v[i] = exp(2 * a[i]);
          for (i in 2:3) v[1] += v[i] * a[1];
          target += v[1];
        }""")
    x = np.array([-0.5, 0.3, -1.0])  # So the density is a1 (1 + exp(2 a2) + a3).
    e = np.exp(0.6)
    np.testing.assert_allclose(
        autograd.hessian(model.log_joint)(x), [[0, 2 * e, 1], [2 * e, -2 * e, 0], [1, 0, 0]]
    )
    third = autograd.jacobian(autograd.hessian(model.log_joint))(x)
    assert (third[0, 1, 1], third[1, 1, 1]) == pytest.approx((4 * e, -4 * e))


@pytest.mark.parametrize("groups", [1, 7, 150])
def test_sufficient_statistics_are_exact_for_weights_of_any_sign_and_a_huge_offset(groups):
    rng, n = np.random.default_rng(0), 300
    g, x, w = rng.integers(groups, size=n), rng.normal(size=n), rng.choice([-0.5, 0, 1, 2.5], n)
    y = 1e9 + rng.normal(size=n)
    model = compiled(
        """data { int N; int J; array[N] int g; vector[N] x; vector[N] y; vector[N] w; }
        parameters { vector[J] a; real b; }
        model { for (n in 1:N) target += w[n] * normal_lpdf(y[n] - a[g[n]] | b * x[n], 2); }""",
        **{"N": n, "J": groups, "g": g + 1, "x": x, "y": y, "w": w},
    )
    a = 1e9 + rng.normal(size=groups)
    residual = y - a[g] - 0.5 * x
    value, gradient = model.native().value_and_grad(np.append(a, 0.5))
    assert value == pytest.approx(w @ stats.norm.logpdf(residual, 0, 2), rel=1e-10)
    np.testing.assert_allclose(
        gradient, [*np.bincount(g, w * residual / 4, groups), w * x @ residual / 4], atol=1e-9
    )


def test_a_product_of_logarithms_survives_every_magnitude():
    model = compiled(
        "data { int N; } parameters { vector[N] x; } model { target += log(x); }", N=1500
    ).native()
    x = 10 ** np.random.default_rng(0).uniform(-320, 308, 1500)
    assert model.value_and_grad(x)[0] == pytest.approx(np.log(x).sum(), rel=1e-13)
    assert model.value_and_grad(np.full(1500, 1.999))[0] == pytest.approx(1500 * np.log(1.999), rel=1e-14)
    for bad in (0, -1, np.nan, np.inf):
        assert model.value_and_grad(np.append(x[1:], bad))[0] == -np.inf


def test_a_primitive_in_a_recurrence_keeps_the_inputs_that_are_overwritten():
    model = compiled("""
        parameters { real<lower=0> s; }
        model {
          matrix[6, 6] m = diag_matrix(rep_vector(s, 6));
          for (k in 1:5) { matrix[6, 6] root = cholesky_decompose(m); m = root; }
          target += sum(m);
        }""")
    for engine in engines(model):  # Five square roots of s, on a diagonal of six; and the Jacobian.
        value, gradient = engine(np.array([0.8]))
        assert (value, gradient[0]) == pytest.approx(
            (6 * np.exp(0.8 / 32) + 0.8, 6 / 32 * np.exp(0.8 / 32) + 1)
        )


def test_the_root_of_an_exact_zero_does_not_spoil_the_gradient():
    model = compiled(
        "parameters { real a; } model { target += sqrt(exp(-900 * a)) + pow(exp(-900 * a), 0.3) + a; }"
    )
    for engine in engines(model):
        assert engine(np.ones(1)) == (1, [1])


def test_an_index_that_depends_on_a_parameter_is_checked_in_both_engines():
    model = compiled("parameters { vector[3] a; }\nmodel { target += a[a[1] > 0 ? 4 : 1]; }")
    for engine in engines(model):
        assert engine(-np.ones(3))[0] == -1
        with pytest.raises(
            EvaluationError, match=r"model.bmod:2:19: index 4 is out of range for 'a'.* 1 to 3"
        ):
            engine(np.ones(3))


def test_a_rejection_is_explained_with_its_argument_element_and_value():
    model = compiled("data { int N; } parameters { vector[N] s; }\nmodel { 1 ~ normal(0, s); }", N=50)
    x = np.where(np.arange(50) == 41, -2.5, 1)
    assert [engine(x)[0] for engine in engines(model)] == [-np.inf] * 2
    assert (
        model.explain(x).message
        == "normal_lpdf: sigma must be positive and finite, but element [42] of 's' is -2.5"
    )
    assert model.explain(abs(x)) is None


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ('reject("a is ", [a, 2]);', "reject: a is [0.5,2]"),
        ("target += log(a - 0.5);", "this statement adds -inf to the log density"),
        ('fatal_error("no");', "fatal_error: no"),
        ("target += 1 %/% (a > 1);", "the integer 1 is divided by zero"),
        ("vector[a > 1 ? 2 : -1] v;", "a size of 'v' is -1, but cannot be negative"),
        (
            "vector[a > 1 ? 2 : 3] v = [1, 2]';",
            "a value of size 2 does not fit in 'v', where the size must be 3",
        ),
        ("target += fall(a);", "'fall' reached its end without returning a value"),
        ("target += sink(a);", "'sink' is more than 1000 calls deep"),
    ],
)
def test_faults_are_worded(statement, message):
    functions = (
        "real fall(real a) { for (i in 1:(a > 1)) return a; } real sink(real a) { return sink(a) + 1; }"
    )
    model = compiled(f"functions {{ {functions} }} parameters {{ real a; }} model {{ {statement} }}")
    assert model.explain(np.array([0.5])).message == message


def test_a_fault_of_the_data_alone_is_found_before_any_point_is_tried():
    with pytest.raises(DataError, match="index 0 is out of range for 'a'"):
        compiled(
            "data { array[40] int g; } parameters { vector[2] a; } model { a[g] ~ normal(0, 1); }",
            g=[1] * 39 + [0],
        )


@pytest.mark.parametrize("size", ["2000000000, 2000000000, 2000000000", "1, 1000, 1000"])
def test_scratch_memory_is_bounded(size, monkeypatch):
    monkeypatch.setattr(prepared, "_LEAST_SCRATCH", 2**20)
    model = compiled(f"""
        parameters {{ real a; }}
        model {{ array[{size}] real big; big[1, 1, 1 + (a > 0)] = a; target += big[1, 1, 1]; }}""")
    with pytest.raises(EvaluationError, match="more scratch memory than the limit"):
        model.native().value_and_grad(np.zeros(1))


@pytest.mark.parametrize("engine", ["native", "autograd"])
def test_an_endless_loop_can_be_cancelled(engine):
    entry = compiled("parameters { real a; } model { int n = 0; while (a < 1) n += 1; target += n; }").native(
        engine
    )
    threading.Timer(0.05, entry.cancel).start()
    with pytest.raises(EvaluationError, match="cancelled"):
        entry.value_and_grad(np.zeros(1))


def test_print_goes_to_standard_error_once_in_each_engine(capsys):
    for engine in engines(
        compiled('parameters { real a; } model { print("a=", a, " {x} ", {{1, 2}, {3, 4}}); }')
    ):
        engine(np.array([0.25]))
        assert capsys.readouterr().err == "a=0.25 {x} [[1,2],[3,4]]\n"


def test_bounds_transform_both_ways():
    model = compiled(
        "parameters { real lo; array[2] real<lower=lo, upper=5> b; real<offset=1, multiplier=2> c; }"
    )
    x = np.array([-1.0, 0.3, -2.0, 0.25])
    values = model.constrain(x)
    np.testing.assert_allclose([*values["b"], values["c"]], [*(-1 + 6 * special.expit(x[1:3])), 1.5])
    np.testing.assert_allclose(model.unconstrain(values), x)
    with pytest.raises(DataError, match=r"'b\[2\]' is 6, but must be at most 5"):
        model.unconstrain(values | {"b": np.array([0, 6.0])})


def test_a_sum_of_a_thousand_vectors_compiles():
    terms = " + ".join(f"{k} * v" for k in range(1000))
    model = compiled(f"parameters {{ vector[40] v; }} model {{ target += {terms}; }}")
    np.testing.assert_allclose(model.native().value_and_grad(np.ones(40))[1], 499_500)


def test_lanes_on_both_sides_of_a_branch_find_their_own_values_on_the_tape():
    model = compiled(
        """data { int N; } parameters { vector[N] y; }
        model { for (i in 1:N) target += square(y[i] < 0 ? log(-y[i]) : exp(y[i])); }""",
        N=50,
    )
    y = np.random.default_rng(0).normal(size=50)
    expected = np.where(y < 0, 2 * np.log(abs(y)) / y, 2 * np.exp(2 * y))
    np.testing.assert_allclose(model.native().value_and_grad(y)[1], expected)


def test_rows_of_a_few_sizes_each_keep_their_own():
    rng, n = np.random.default_rng(0), 200
    size, x = rng.integers(1, 5, n), rng.normal(size=4)
    pick = rng.integers(size) + 1
    model = compiled(
        """data { int N; array[N] int size; array[N] int pick; } parameters { vector[4] x; }
        model { for (n in 1:N) target += log(softmax(n * x[1:size[n]] / N)[pick[n]]); }""",
        N=n,
        size=size,
        pick=pick,
    )
    expected = sum(special.log_softmax((i + 1) * x[: size[i]] / n)[pick[i] - 1] for i in range(n))
    native, reference = (engine(x) for engine in engines(model))
    assert native[0] == pytest.approx(expected)
    np.testing.assert_allclose(native[1], reference[1])


def test_scratch_memory_grows_and_transformed_data_draws_the_same_again(monkeypatch):
    text = """
        functions {
          real deep(real a, int n) { return n ? sin(deep(linspaced_vector(n, 1, 2)[n] * a, n - 1)) : a; }
        }
        transformed data { real first = normal_rng(0, 1); vector[900] ones = rep_vector(1, 900); }
        parameters { real a; }
        model { real s = a; for (i in 1:900) s = sin(s) * ones[i]; target += first * s + deep(a, 30); }"""
    expected = compiled(text).native().value_and_grad(np.ones(1))
    monkeypatch.setattr(context, "_FIRST_SIZE", 8)
    assert compiled(text).native().value_and_grad(np.ones(1)) == expected


@pytest.mark.parametrize("copies", [1, 300_000])  # Too few draws to optimise for, and enough.
def test_a_rejected_draw_keeps_the_blocks_before_the_one_that_rejects_it(copies):
    model = compiled("""
        parameters { real a; } transformed parameters { real<lower=0> b = a; }
        generated quantities { real c = 2 * a; if (a > 1) reject("at ", a); }""")
    generated = model.generate(
        np.repeat([[2], [-1], [0.5]], [1, 1, copies], axis=0), np.random.default_rng(0)
    )
    found = [generated.values[name][[0, 1, -1]] for name in "abc"]
    np.testing.assert_array_equal(found, [[2, -1, 0.5], [2, np.nan, 0.5], [np.nan, np.nan, 1]])
    assert (generated.failures, generated.first_failure.message) == (2, "reject: at 2")


@pytest.mark.parametrize("unit", [1e-170, 1e170])
@pytest.mark.parametrize("scale", ["unit * exp(s)", "sigma"])
def test_sufficient_statistics_do_not_overflow_where_the_rows_would_not(unit, scale):
    rng = np.random.default_rng(0)
    y, sigma = rng.normal(size=80), rng.uniform(1, 2, 80) if scale == "sigma" else np.ones(80)
    model = compiled(
        f"""data {{ real unit; vector[80] y; vector[80] sigma; }} parameters {{ real m; real s; }}
        model {{ y ~ normal(unit * m, {scale}); }}""",
        unit=unit,
        y=unit * y,
        sigma=unit * sigma,
    )
    value, gradient = model.native().value_and_grad(np.array([0.3, 0]))
    assert value == pytest.approx(stats.norm.logpdf(y, 0.3, sigma).sum() - 80 * np.log(unit))
    assert gradient[0] == pytest.approx(((y - 0.3) / sigma**2).sum())
