"""The solvers on the problems that defeat simple ones, and their faults."""

import autograd
import numpy as np
import pytest
from scipy import integrate, linalg

import bmod


def of_parameters(functions, size, result, locals=""):
    """A model whose log density is `result`, as a function of the vector `p`."""
    blocks = f"functions {{ {functions} }} parameters {{ vector[{size}] p; }}"
    return bmod.compile(f"{blocks} model {{ {locals} target += {result}; }}")


def complex_step(function, x):
    return [function(x + 1e-30j * unit).imag * 1e30 for unit in np.eye(len(x))]


def reason(model, x):
    assert model.value_and_grad(np.array(x, float))[0] == -np.inf
    return str(model._compiled.explain(np.array(x, float)))


@pytest.mark.parametrize("solver", ["ode_rk45", "ode_ckrk", "ode_bdf"])
@pytest.mark.parametrize("level", [0.0, 2.0])
def test_gradient_in_an_equilibrium(solver, level):
    model = of_parameters(
        "vector f(real t, vector y, vector p) { return [-3 * (y[1] - p[2]) + p[3] * sin(5 * t)]'; }",
        3,
        f"{solver}(f, [p[1]]', 0, {{1.0, 40.0}}, p)[2, 1]",
    )
    value, gradient = model.value_and_grad(np.array([level, level, 0]))
    assert value == pytest.approx(level)
    assert gradient == pytest.approx([0, 1, (3 * np.sin(200) - 5 * np.cos(200)) / 34], abs=2e-4)


def test_gradient_of_a_state_that_never_moves():
    model = of_parameters(
        "vector f(real t, vector y) { return [y[2], -y[1]]'; }", 2, "ode_rk45(f, p, 0, {30.0})[1, 1]"
    )
    assert model.value_and_grad(np.zeros(2))[1] == pytest.approx([np.cos(30), np.sin(30)], abs=3e-4)


def robertson(y, k):
    flows = np.array([0.04 * y[0], 1e4 * y[1] * y[2], 3e7 * y[1] ** 2]) * k
    return np.array([[-1, 1, 0], [1, -1, -1], [0, 0, 1]]) @ flows


@pytest.mark.parametrize("end", [40.0, 4e5])
def test_robertsons_stiff_reactions(end):
    model = of_parameters(
        """vector f(real t, vector y, vector k) {
          vector[3] flows = [0.04 * y[1], 1e4 * y[2] * y[3], 3e7 * y[2]^2]' .* k;
          return [[-1, 1, 0], [1, -1, -1], [0, 0, 1]] * flows;
        }""",
        3,
        f"sum(log(ode_bdf_tol(f, [1, 0, 0]', 0, {{{end}}}, 1e-9, 1e-15, 2000, p)[1]))",
    )

    def reference(k):
        start = np.array([1, 0, 0], complex)
        found = integrate.solve_ivp(
            lambda t, y: robertson(y, k), (0, end), start, "BDF", rtol=1e-9, atol=1e-16
        )
        return np.log(found.y[:, -1]).sum()

    k = np.array([1.1, 0.9, 1.2])
    value, gradient = model.value_and_grad(k)
    assert value == pytest.approx(reference(k).real, abs=1e-7)
    assert gradient == pytest.approx(complex_step(reference, k), rel=1e-5)


def test_a_stiff_system_too_large_to_unroll_with_a_gradient_by_time():
    rates = np.diag(-np.logspace(0, 7, 6)) + np.diag(np.logspace(0, 7, 6)[:-1], -1)
    model = of_parameters(
        "vector f(real t, vector y, matrix a) { return a * y; }",
        3,
        "log(ode_bdf_tol(f, rep_vector(1, 6), p[1], {1, p[2]}, 1e-9, 1e-16, 2000, p[3] * a)[2, 6])",
        f"matrix[6, 6] a = {rates.tolist()};",
    )
    y = linalg.expm(rates * 1.5 * 0.8).sum(axis=1)
    value, gradient = model.value_and_grad(np.array([0.5, 2, 0.8]))
    assert value == pytest.approx(np.log(y[-1]), abs=1e-7)
    assert gradient == pytest.approx([0.8, -0.8, -1.5], rel=1e-6)


@pytest.mark.parametrize("solver", ["ode_adams", "ode_bdf"])
def test_jumps_in_time_and_kinks_in_the_state_are_not_stepped_over(solver):
    model = of_parameters(
        "vector f(real t, vector y, real c) { return [t > c ? 1 : 0, y[2] > c ? -c : -y[2]]'; }",
        1,
        f"sum({solver}(f, [0, 5]', 0, {{6.0}}, p[1])[1])",
    )
    for c in np.linspace(1, 4, 300):
        exact = 6 - c + c * np.exp((5 - c) / c - 6)
        assert model.value_and_grad(np.array([c]))[0] == pytest.approx(exact, abs=1e-6)


@pytest.mark.parametrize("solver", ["ode_rk45", "ode_bdf"])
def test_a_trial_step_outside_the_domain_leaves_the_gradient_finite(solver):
    model = of_parameters(
        "vector f(real t, vector y, real k) { return -k * y .* sqrt(y); }",
        1,
        f"{solver}(f, [1]', 0, {{100.0, 100.0}}, p[1])[2, 1]^-0.5",
    )
    value, gradient = model.value_and_grad(np.array([2.0]))
    assert (value, *gradient) == pytest.approx([101, 50], rel=5e-3)


@pytest.mark.parametrize("solver", ["ode_rk45", "ode_bdf"])
def test_a_system_may_recurse_return_early_and_factor_matrices(solver):
    model = of_parameters(
        """real power(real x, int n) { return n == 0 ? 1 : x * power(x, n - 1); }
        vector f(real t, vector y, real k) {
          if (t < 0) return y;
          return -cholesky_decompose([[power(k, 4), 0], [0, 1]]) * y;
        }""",
        1,
        f"{solver}(f, [1, 1]', 0, {{0.5}}, p[1])[1, 1]",
    )
    value, gradient = model.value_and_grad(np.array([1.2]))
    assert (value, *gradient) == pytest.approx(np.exp(-0.72) * np.array([1, -1.2]), rel=1e-5)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("ode_rk45(f, p, 0, {2.0})", "cannot be followed past the time"),
        ("ode_bdf(f, p, 0, {2.0})", "cannot be followed past the time"),
        ("ode_rk45_tol(f, p, 0, {0.99}, 1e-9, 1e-9, 5)", "not reached in 5 steps"),
        ("ode_rk45(f, p, p[1], {0.5})", "after the initial time"),
        ("ode_rk45(f, p, 0, {p[1], 0.5})", "must not decrease"),
        ("ode_rk45(f, p / 0, 0, {0.5})", "initial state must be finite"),
        ("{solve_newton(g, p)}", "no solution is found"),
        ("{solve_powell(g, p)}", "no solution is found"),
        ("{[integrate_1d_double_exponential(h, 0, p[1])]'}", "estimated error is still"),
        ("{[integrate_1d_double_exponential(h, p[1], 0)]'}", "must not be below"),
    ],
)
def test_a_failure_rejects_the_point_and_says_why(call, words):
    functions = """vector f(real t, vector y) { return y .* y; } vector g(vector y) { return y .* y + 1; }
        real h(real x, real xc) { return 1 / x; }"""
    assert words in reason(of_parameters(functions, 1, f"{call}[1, 1]"), [1])


def test_a_result_of_the_wrong_size_is_fatal():
    with pytest.raises(bmod.BmodError, match="returns 2 values for a state of size 1"):
        model = of_parameters(
            "vector f(real t, vector y) { return [1, 2]'; }", 1, "ode_rk45(f, p, 0, {1})[1, 1]"
        )
        model.value_and_grad(np.ones(1))


@pytest.mark.parametrize("solver", ["solve_newton", "solve_powell"])
def test_a_root_is_found_where_full_newton_steps_diverge(solver):
    model = of_parameters(
        "vector f(vector y, vector p) { return atan(y) - p; }", 1, f"{solver}(f, [30]', p)[1]"
    )
    x, slope = np.array([0.4]), np.cos(0.4) ** -2
    value, gradient = model.value_and_grad(x)
    assert (value, *gradient) == pytest.approx([np.tan(0.4), slope], rel=1e-12)
    assert autograd.hessian(model.log_joint)(x).item() == pytest.approx(2 * np.tan(0.4) * slope)


def test_a_root_is_found_from_a_singular_guess():
    model = of_parameters(
        "vector f(vector y, vector p) { return [y[1] * y[2] - p[1], y[1] + 2 * y[2] - 5]'; }",
        1,
        "abs(solve_powell(f, [0, 0]', p)[1] - 2.5)",
    )
    assert model.value_and_grad(np.array([2.0]))[0] == pytest.approx(1.5)


def test_an_integrand_of_zero_keeps_its_gradient():
    model = of_parameters(
        "real f(real x, real xc, real a) { return a * cos(30 * x); }",
        1,
        "integrate_1d_double_exponential(f, 0, 1, p[1])",
    )
    assert model.value_and_grad(np.zeros(1))[1] == pytest.approx([np.sin(30) / 30])


@pytest.mark.parametrize("centre", [100.0, 1000.0])
def test_a_peak_far_from_the_limits_is_found(centre):
    model = of_parameters(
        "real f(real x, real xc, real a) { return x * exp(normal_lpdf(x | a, 1)); }",
        1,
        "integrate_1d_double_exponential(f, 0, positive_infinity(), p[1])",
    )
    value, gradient = model.value_and_grad(np.array([centre]))
    assert (value, *gradient) == pytest.approx([centre, 1], rel=1e-5)


def test_an_integrand_that_underflows_keeps_a_finite_gradient():
    model = of_parameters(
        "real f(real x, real xc, real a) { return exp(a * x - exp(a * x)); }",
        1,
        "integrate_1d_double_exponential(f, negative_infinity(), positive_infinity(), p[1])",
    )
    value, gradient = model.value_and_grad(np.array([2.0]))
    assert (value, *gradient) == pytest.approx([0.5, -0.25])


def test_an_empty_reduction_does_not_call_its_function():
    model = of_parameters(
        "real f(array[] int x, int start, int end, real a) { return a; }",
        1,
        "reduce_sum(f, none, 1, p[1]) + p[1]",
        "array[0] int none;",
    )
    assert model.value_and_grad(np.array([2.0]))[0] == 2


def test_a_loose_tolerance_holds_for_the_gradient_too():
    text = """
        functions { vector hunt(real t, vector z, vector k) {
          return z .* [k[1] - k[2] * z[2], k[4] * z[1] - k[3]]';
        } }
        parameters { vector<lower=0>[4] k; vector<lower=0>[2] start; }
        model {
          for (z in ode_rk45_tol(hunt, start, 0, linspaced_array(20, 1, 20), %s, 100000, k))
            z ~ lognormal(3, 1);
        }"""
    loose, exact = (bmod.compile(text % tolerances) for tolerances in ("1e-5, 1e-3", "1e-12, 1e-12"))
    # At these points and tolerances, stanli's gradient is off by up to 0.008 of the largest element.
    for x in np.random.default_rng(0).uniform(-0.5, 0.5, (30, 6)):
        expected = exact.value_and_grad(x)[1]
        np.testing.assert_allclose(loose.value_and_grad(x)[1], expected, atol=0.012 * np.abs(expected).max())
