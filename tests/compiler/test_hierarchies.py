"""The change of variables for hierarchies, against the same map written for autograd."""

import autograd
import autograd.numpy as anp
import numpy as np
import pytest

import bmod
from bmod.grammar.errors import BmodError

pytestmark = pytest.mark.filterwarnings("ignore::bmod.BmodWarning")

DATA = {"N": 40, "group": [1 + n % 3 for n in range(40)], "u": np.linspace(-1, 1, 40)}
U, GROUP = DATA["u"], np.array(DATA["group"]) - 1


def target_of(parameters, model, transformed="", functions=""):
    source = f"""
        functions {{ {functions} }}
        data {{ int N; array[N] int group; vector[N] u; }}
        transformed data {{ real half = 0.5 * max(u); }}
        parameters {{ {parameters} }}
        transformed parameters {{ {transformed} }}
        model {{ {model} }}"""
    return bmod.compile(source, data=DATA)._target


def prior(location, scale, information=1.0):
    return information / scale**2, information * location / scale**2


def two_priors(x):
    first, second = prior(x[0], anp.exp(x[1])), prior(-x[0], 2.0, 1 / 3)
    return tuple(
        a * np.array([1, 1, 0]) + b * np.array([0, 1, 0]) for a, b in zip(first, second, strict=True)
    )


# A program, and for each recentred variable its coordinates and its prior's p and p m as functions of x.
CASES = {
    "nested, children first": (
        (
            "vector[N] a; vector[3] b; real m; real<lower=0> s; real<lower=0, upper=2> t;",
            "a ~ normal(b[group] + half * u, s); target += cauchy_lupdf(b | m, t) + normal_lpdf(m | 0, 1);",
        ),
        {
            "b": (range(40, 43), lambda x: prior(x[43], 2 / (1 + anp.exp(-x[45])), 1 / 2)),
            "a": (range(40), lambda x: prior(x[40:43][GROUP] + 0.5 * U, anp.exp(x[44]))),
        },
    ),
    "in a loop, through locals, functions and transformed parameters": (
        (
            "real m; real<lower=0> precision; array[N] real a;",
            """for (n in 1:size(a)) {
                 real centre = line(m, u[n]);
                 if (group[n] == 2) continue;
                 a[n] ~ student_t(3, centre, s);
               }""",
            "real s = inv_sqrt(precision);",
            "real line(real slope, real x) { print(x); return slope * x; }",
        ),
        {"a": (range(2, 42), lambda x: prior(x[0] * U, anp.exp(-x[1] / 2), (GROUP != 1) * 4 / 6))},
    ),
    "a lognormal scale that is itself recentred": (
        (
            "real m; real<lower=0> s; real a;",
            "s ~ lognormal(m, exp(m)); a ~ double_exponential(1, s);",
        ),
        {
            "s": (range(1, 2), lambda x: prior(x[0], anp.exp(x[0]))),
            "a": (range(2, 3), lambda x: prior(1.0, anp.exp(x[1]))),
        },
    ),
    "two priors, one and none": (
        ("real m; real<lower=0> s; vector[3] a;", "a[1:2] ~ normal(m, s); a[2] ~ logistic(-m, 2);"),
        {"a": (range(2, 5), two_priors)},
    ),
    "matrices, by row and flattened": (
        (
            "simplex[2] w; vector<lower=0>[2] s; matrix[2, 3] A; matrix[2, 2] B;",
            "for (i in 1:2) A[i] ~ normal(0, s[i]); to_vector(B) ~ normal(u[1:4], s[1]);",
        ),
        {
            "A": (range(3, 9), lambda x: prior(0.0, anp.exp(x[np.array([1, 2] * 3)]))),
            "B": (range(9, 13), lambda x: prior(U[:4], anp.exp(x[1]))),
        },
    ),
    "a cycle, cut": (
        ("real a; real b;", "a ~ normal(b, 1); b ~ normal(a, exp(a));"),
        {"a": (range(1), lambda x: prior(x[1], 1.0))},
    ),
}


def mapped(layers, weights, y):
    x, first = y, 0
    for own, priors in layers.values():
        (a, b, h), (precision, pull) = weights[:, first : first + len(own)], priors(x)
        total = a * precision + b
        moved = (a * pull + h) / total + y[own.start : own.stop] / anp.sqrt(total)
        x, first = anp.concatenate([x[: own.start], moved, x[own.stop :]]), first + len(own)
    return x


@pytest.mark.parametrize("name", CASES)
def test_the_recentred_density_is_the_models_under_a_change_of_variables(name):
    program, layers = CASES[name]
    target, rng = target_of(*program), np.random.default_rng(1)
    hierarchies = target.hierarchies()
    assert hierarchies.variables == {variable: own for variable, (own, _) in layers.items()}

    for _ in range(2):
        weights, y = rng.uniform(0.2, 1.5, (3, len(hierarchies.places))), rng.uniform(-1, 1, (2, target.dim))

        def to_model(y, weights=weights):
            return mapped(layers, weights, y)

        def log_volume(y):
            return anp.linalg.slogdet(autograd.jacobian(to_model)(y))[1]

        x, log_jacobian = hierarchies.to_model(weights, y)
        value, gradient = autograd.value_and_grad(lambda y: target.log_joint(to_model(y)) + log_volume(y))(
            y[1]
        )
        assert x[1] == pytest.approx(to_model(y[1]))
        assert log_jacobian[1] == pytest.approx(log_volume(y[1]))
        assert hierarchies.from_model(weights, x) == pytest.approx(y)
        found = target.recentred(weights).value_and_grad(y[1])
        assert found[0] == pytest.approx(value) and found[1] == pytest.approx(gradient)


@pytest.mark.parametrize(
    "statement",
    [
        "a ~ normal(m, s)",
        "a ~ student_t(4, m, s)",
        "a ~ cauchy(m, s)",
        "a ~ logistic(m, s)",
        "a ~ double_exponential(m, s)",
        "a ~ lognormal(m, s)",
    ],
)
def test_the_slope_of_a_prior_is_that_of_its_density(statement):
    bound = "<lower=0>" * ("lognormal" in statement)
    target = target_of(f"real m; real<lower=0> s; vector{bound}[2] a;", statement + ";")
    x = np.array([0.3, -0.4, 1.2, -0.7])
    assert target.hierarchies().priors(x[np.newaxis])[2][0] == pytest.approx(
        autograd.grad(target.log_joint)(x)[2:]
    )


@pytest.mark.parametrize(
    ("declaration", "model"),
    [
        ("vector[3] a;", "a ~ normal(u[1:3], half);"),
        ("vector[3] a;", "a[2:3] ~ normal(a[1:2], s);"),
        ("vector[3] a;", "real centre = mean(a); a ~ normal(centre, s);"),
        ("vector[3] a; real<lower=a[1]> b;", "a ~ normal(b, s);"),
        ("vector[3] a;", "if (m > 0) a ~ normal(m, s);"),
        ("vector[3] a;", "for (i in 1:3) { if (m > i) break; a[i] ~ normal(m, s); }"),
        ("vector[3] a;", "a[1 + (m > 0)] ~ normal(m, s);"),
        ("vector[3] a;", "a ~ normal(target(), s);"),
        ("vector<lower=0>[3] a;", "a ~ normal(m, s);"),
        ("vector<lower=1>[3] a;", "a ~ lognormal(m, s);"),
        ("vector<multiplier=s>[3] a;", "a ~ normal(m, s);"),
        ("vector[0] a;", "a ~ normal(m, s);"),
        ("real a;", "a ~ normal(m * u, s);"),
    ],
)
def test_what_is_no_safe_hierarchy_is_refused(declaration, model):
    with pytest.raises(BmodError, match="no parameter has a location-scale prior"):
        target_of("real m; real<lower=0> s;" + declaration, model).hierarchies()


def test_the_model_still_decides_what_is_rejected_and_what_is_fatal():
    target = target_of(
        "real m; real s; real a;",
        'if (m > 5) reject("far"); real centre = u[1 + N * (m > 1)]; a ~ normal(centre, s);',
    )
    entry = target.recentred(np.array([[1.0], [0.0], [0.0]]))
    assert entry.value_and_grad(np.array([0, 2.0, 1.0]))[0] == pytest.approx(-0.5 - np.log(2 * np.pi) / 2)
    for rejected in ([0, -2.0, 1], [0, 0, 1], [6, 1, 1]):
        assert entry.value_and_grad(np.array(rejected))[0] == -np.inf
    with pytest.raises(BmodError, match="index 41 is out of range"):
        entry.value_and_grad(np.array([2.0, 1, 1]))


def test_the_map_does_not_print(capfd):
    target = target_of(*CASES["in a loop, through locals, functions and transformed parameters"][0])
    target.hierarchies().to_model(np.ones((3, 40)), np.zeros((1, target.dim)))
    assert capfd.readouterr().out == ""


def test_a_size_that_only_a_check_on_the_data_has_used_is_still_known():
    model = bmod.compile(
        """data { array[2] int sizes; }
           transformed data { int J = sizes[1]; int K = sizes[2];
                              vector[J] z = rep_vector(0, J) + rep_vector(0, K); }
           parameters { real m; vector[J] a; }
           model { a ~ normal(z + rep_vector(m, K), 2); }""",
        data={"sizes": [2, 2]},
    )
    assert model._target.hierarchies().priors(np.ones((1, 3)))[1] == pytest.approx(0.25)
