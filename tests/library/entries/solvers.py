import numpy as np
from library_table import data, value, vector
from scipy import special

NO_REALS, NO_INTS = data(np.zeros(0)), np.zeros(0, int)
PACKED = "data array[] real x_r, array[] int x_i"

FORCED = f"""
vector f(real t, vector y, real k) {{ return [-k * y[1]^2, t * y[2]]'; }}
array[] real g(real t, array[] real y, array[] real k, {PACKED}) {{ return {{-k[1] * y[1]^2, t * y[2]}}; }}
"""


def forced(y0, t0, ts, k):
    return np.stack([1 / (1 / y0[0] + k * (ts - t0)), y0[1] * np.exp((ts**2 - t0**2) / 2)], axis=1)


def ode(name, *controls, tolerance):
    def reference(y0, t0, ts, *rest):
        return forced(y0, t0, ts, rest[-1])

    arguments = "f", vector([1.5, 0.7]), 0.1, [0.5, 0.9], *map(data, controls), 0.8
    return value(name, reference, *arguments, tolerance=tolerance, functions=FORCED)


def older_ode(name, *controls, tolerance):
    def reference(y0, t0, ts, k, *_):
        return forced(y0, t0, ts, k)

    arguments = "g", [1.5, 0.7], 0.1, [0.5, 0.9], [0.8], NO_REALS, NO_INTS, *map(data, controls)
    return value(name, reference, *arguments, tolerance=tolerance, functions=FORCED)


TIGHT = 1e-9, 1e-9, 1000
ODES = [
    *(ode(name, tolerance=2e-6) for name in ("ode_rk45", "ode_ckrk")),
    *(ode(name, tolerance=1e-9) for name in ("ode_adams", "ode_bdf")),
    *(ode(f"ode_{method}_tol", *TIGHT, tolerance=1e-8) for method in ("rk45", "ckrk", "adams", "bdf")),
    ode("ode_adjoint_tol_ctl", *[1e-9, vector([1e-9, 1e-10])] * 2, *TIGHT, 10, 1, 2, 2, tolerance=1e-8),
    older_ode("integrate_ode", tolerance=2e-6),
    older_ode("integrate_ode_adams", tolerance=1e-9),
    *(older_ode(name, *TIGHT, tolerance=1e-8) for name in ("integrate_ode_rk45", "integrate_ode_bdf")),
]

LAMBERT = f"""
vector f(vector y, vector a) {{ return [y[2] * exp(y[2]) - a[1], y[1] - a[2] * y[2]]'; }}
vector g(vector y, vector a, {PACKED}) {{ return f(y, a); }}
"""


def root(name, function, before=(), after=()):
    def reference(guess, *rest):
        a = rest[len(before)]
        return np.array([a[1], 1]) * special.lambertw(a[0]).real

    arguments = function, vector([1.0, 3.0]), *map(data, before), vector([2.5, -0.7]), *map(data, after)
    return value(name, reference, *arguments, functions=LAMBERT)


ROOTS = [
    *(root(name, "f") for name in ("solve_newton", "solve_powell")),
    *(root(name, "f", before=(1e-3, 1e-9, 50)) for name in ("solve_newton_tol", "solve_powell_tol")),
    root("algebra_solver", "g", after=(NO_REALS, NO_INTS, 1e-3, 1e-9, 50)),
    root("algebra_solver_newton", "g", after=(NO_REALS, NO_INTS)),
]

INTEGRANDS = f"""
real bell(real x, real xc, real s) {{ return exp(-0.5 * (x / s)^2); }}
real gamma_kernel(real x, real xc, array[] real a, {PACKED}) {{ return x^(a[1] - 1) * exp(-x); }}
real beta_kernel(real x, real xc, array[] real a, {PACKED}) {{
  return x^(a[1] - 1) * (x > 0.5 ? xc : 1 - x)^(a[2] - 1);
}}
"""


def bell(a, b, *rest):
    return (special.ndtr(b / rest[-1]) - special.ndtr(a / rest[-1])) * rest[-1] * np.sqrt(2 * np.pi)


def integral(name, reference, *arguments):
    return value(name, reference, *arguments, tolerance=1e-9, functions=INTEGRANDS)


INTEGRALS = [
    integral(
        "integrate_1d",
        lambda a, *_: special.gamma(a[0]),
        "gamma_kernel",
        "0",
        "positive_infinity()",
        [4.5],
        NO_REALS,
        NO_INTS,
    ),
    integral(
        "integrate_1d",
        lambda a, *_: special.beta(*a),
        "beta_kernel",
        "0",
        "1",
        [0.3, 0.2],
        NO_REALS,
        NO_INTS,
        "1e-10",
    ),
    integral("integrate_1d_double_exponential", bell, "bell", -0.7, 1.9, 1.3),
    integral(
        "integrate_1d_double_exponential_tol",
        lambda b, s: bell(-np.inf, b, s),
        "bell",
        "negative_infinity()",
        0.4,
        "1e-9",
        "0",
        "10",
        1.3,
    ),
]

PARTS = f"""
real part(array[] vector x, int start, int end, vector w) {{
  real total = 0;
  for (n in start:end) total += w[n] * dot_self(x[n - start + 1]);
  return total;
}}
vector job(vector phi, vector theta, {PACKED}) {{ return phi[1:x_i[1]] * theta[1] + x_r[1]; }}
"""


def jobs(phi, theta, x_r, x_i):
    return np.concatenate([phi[: n[0]] * own[0] + r[0] for own, r, n in zip(theta, x_r, x_i, strict=True)])


PARALLEL = [
    *(
        value(
            name,
            lambda x, _, w: w @ (x**2).sum(axis=1),
            "part",
            vector(x),
            1,
            vector([0.5, -2]),
            functions=PARTS,
        )
        for name, x in (("reduce_sum", [[1, 2], [3, -4]]), ("reduce_sum_static", [[0.5], [2]]))
    ),
    value(
        "map_rect",
        jobs,
        "job",
        vector([1, 2, 3]),
        vector([[2], [5], [-1]]),
        data([[0.1], [0.2], [0.3]]),
        [[2], [0], [3]],
        functions=PARTS,
    ),
]

ENTRIES = [*ODES, *ROOTS, *INTEGRALS, *PARALLEL]
