"""What the table cannot say of scalar functions and univariate distributions: where they end."""

import math

import autograd
import numpy as np
import pytest
from scipy import stats

from bmod.compiler import CompiledModel, analyse
from bmod.compiler.library import traits_of
from bmod.compiler.library.distributions.family import FAMILIES
from bmod.grammar.errors import BmodError
from bmod.grammar.source import Source


def compiled(text):
    return CompiledModel(analyse(Source("model", text)), {})


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # Of NaNs that autograd makes and then discards.
@pytest.mark.parametrize(
    "impossible",
    [
        "uniform_lpdf(5 | 0, a)",
        "pareto_lpdf(0 | a, a)",
        "pareto_type_2_lpdf(-9 | a, a, a)",
        "lognormal_lpdf(0 | a, a)",
        "inv_gamma_lpdf(0 | a, a)",
        "gamma_lpdf(0 | 1 + a, a)",
        "weibull_lpdf(0 | 1 + a, a)",
        "bernoulli_lpmf(1 | 0 * a)",
        "binomial_lpmf(2 | 3, a / a)",
        "beta_binomial_lpmf(9 | 3, a, a)",
        "discrete_range_lpmf(9 | 1, 3)",
        "poisson_lpmf(2 | 0 * a)",
        "neg_binomial_2_lpmf(2 | 0 * a, a)",
        "gamma_lcdf(-1 | a, a)",
        "poisson_lccdf(2 | 0 * a)",
        "log_diff_exp(a, a)",
        "log_mix(0, a, negative_infinity())",
    ],
)
def test_an_impossible_component_leaves_the_rest_of_a_mixture(impossible):
    model = compiled(
        f"parameters {{ real a; }} model {{ target += log_mix(0.25, {impossible}, normal_lpdf(1 | a, 1)); }}"
    )
    for engine in (model.native().value_and_grad, autograd.value_and_grad(model.log_joint)):
        value, gradient = engine(np.array([0.5]))
        assert value == pytest.approx(np.log(0.75 * stats.norm.pdf(1, 0.5)))
        assert gradient == pytest.approx([0.5])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("uniform_rng(2, 1)", "alpha must be below beta, but they are 2 and 1"),
        ("uniform_lcdf(5 | 2, 1)", "alpha must be below beta"),
        ("discrete_range_rng(2, 1)", "l must be at most u"),
        ("binomial_lpmf(4 | 3, 0.5)", "n must be at most N, but they are 4 and 3"),
        ("hypergeometric_rng(9, 3, 4)", "N must be at most a + b"),
        ("poisson_lpmf(1 | -2)", "lambda must be finite and zero or more"),
        ("poisson_log_rng(800)", "the rate of a draw must be below"),
        ("neg_binomial_2_rng(1e30, 5)", "the rate of a draw must be below"),
        ("beta_neg_binomial_rng(2, 1e-9, 5)", "the rate of a draw must be below"),
        ("yule_simon_rng(1e-9)", "a draw must be below"),
        ("choose(80, 40)", "too large for an integer"),
        ("to_int(1e10)", "in the range of an integer"),
        ("sum(inv_Phi([0.5, 2]))", "inv_Phi: p must be between 0 and 1, but element [2]"),
        ("hypergeometric_2F1(1, 1, 2, 1.5)", "does not converge"),
    ],
)
def test_a_call_with_no_answer_says_why(call, message):
    model = compiled(f"generated quantities {{ real r = {call}; }}")
    found = model.generate(np.zeros((1, 0)), np.random.default_rng(0))
    assert message in str(found.first_failure)


@pytest.mark.parametrize("call", ["abs(f)", "ldexp(1, 2.5)", "fmax([1], [1]')", "ldexp([[1]], {1})"])
def test_an_elementwise_function_refuses_other_types(call):
    with pytest.raises(BmodError):
        compiled(f"functions {{ real f() {{ return 1; }} }} model {{ print({call}); }}")


def test_a_support_names_the_parameters_that_limit_it():
    assert traits_of("half_student_t").support == traits_of("pareto").support == (0, math.inf)
    assert (FAMILIES["uniform"].support.floor, FAMILIES["uniform"].support.ceiling) == ("alpha", "beta")
    for family in FAMILIES.values():
        assert {family.support.floor, family.support.ceiling} <= {"", *family.parameters}


@pytest.mark.parametrize("log_rate", [-720.0, -800.0])
def test_a_zero_count_survives_a_rate_that_underflows(log_rate):
    model = compiled("parameters { real a; } model { 0 ~ poisson(exp(a)); 0 ~ binomial(5, inv_logit(a)); }")
    value, gradient = model.native().value_and_grad(np.array([log_rate]))
    assert [value, *gradient] == pytest.approx([0, 0])
