import pytest


@pytest.mark.parametrize(
    ("parameters", "model", "words"),
    [
        ("real a; real b;", "a ~ normal(0, 1);", "'b' is never used"),
        ("real a;", "a ~ exponential(1); a ~ gamma(2, 2);", "<lower=0>"),
        ("real<lower=0> a;", "a ~ beta(2, 2);", "<lower=0, upper=1>"),
        ("vector[2] a;", "for (i in 1:2) target += lognormal_lpdf(a[i] | 0, 1);", "<lower=0>"),
        ("real<lower=0> s;", "s ~ uniform(0, 10);", "<lower=0, upper=10>"),
        ("real<lower=-2, upper=1> s;", "s ~ uniform(-1, 1);", "<lower=-1, upper=1>"),
        ("real<lower=0> m; real a;", "a ~ pareto(m, 2);", "<lower=m>"),
        ("real a;", "a ~ normal(0, 1) T[0.5, ];", "<lower=0.5>"),
    ],
)
def test_a_doubtful_parameter_gets_one_warning(checked, parameters, model, words):
    (warning,) = checked(f"parameters {{ {parameters} }}\nmodel {{ {model} }}").warnings
    assert words in f"{warning.message} {warning.hint}"
    assert warning.span.line == 1


@pytest.mark.parametrize(
    ("parameters", "model"),
    [
        ("real<lower=0> a;", "a ~ exponential(1);"),
        ("real<lower=0> a; real<lower=a> b;", "b ~ exponential(1);"),
        ("real<lower=-1, upper=0.5> s;", "s ~ uniform(-1, 1);"),
        ("positive_ordered[2] a;", "a ~ gamma(2, 2);"),
        ("simplex[2] a;", "a[1] ~ beta(2, 2);"),
        ("real a;", "exp(a) ~ gamma(2, 2); target += a;"),
        ("real a;", "if (a > 0) a ~ exponential(1); else -a ~ exponential(1);"),
        ("real a;", "1 ~ spread(1) T[a, ];"),
    ],
)
def test_a_sound_parameter_gets_none(checked, parameters, model):
    assert checked(f"parameters {{ {parameters} }} model {{ {model} }}").warnings == ()
