"""The distributions of vectors and matrices: their faults, and the edges that no table row reaches."""

import autograd
import numpy as np
import pytest

import bmod

DATA = {"y": [1, 3], "x": [[1.0, 2], [3, 4]]}


def model_of(statements):
    blocks = "data { array[2] int y; matrix[2, 2] x; } parameters { vector[2] p; }"
    return bmod.compile(f"{blocks} model {{ {statements} }}", data=DATA)


@pytest.mark.parametrize(
    ("statement", "culprit", "words"),
    [
        ("p ~ multi_normal(p, x * p[1])", "x * p[1]", "must be symmetric"),
        ("p ~ multi_normal(p, diag_matrix(p))", "diag_matrix(p)", "must be positive definite"),
        ("p ~ multi_normal_cholesky(p, diag_matrix(p))", "diag_matrix(p)", "element [2,2]"),
        ("p ~ multi_student_t(p[2], p, x' * x)", "p[2]", "nu must be positive"),
        ("{softmax(p), p} ~ dirichlet([1, 1]')", "{softmax(p), p}", "element 2 of"),
        ("1 ~ categorical(abs(p))", "abs(p)", "sums to 3"),
        ("1 ~ ordered_logistic(0, p)", "p", "must increase"),
        ("y ~ categorical_logit(p)", "y", "between 1 and 2, but element [2] of 'y' is 3"),
        ("y ~ ordered_probit(p, [0]')", "y", "between 1 and 2"),
        ("x' * x ~ wishart(p[1], x' * x)", "p[1]", "nu must be more than"),
        ("x' * x ~ lkj_corr(p[1])", "x' * x", "ones on its diagonal"),
        ("p ~ normal_id_glm(x, 0, p, p[2])", "p[2]", "sigma must be positive"),
        ("y ~ poisson_log_glm(x, 0, log(p))", "log(p)", "beta must be finite"),
        ("y ~ binomial_logit_glm(y, x, 0, [1e308, 1e308]' * p[1])", "x, 0, [1e308, 1e308]' * p[1]", "is inf"),
        ("target += hmm_marginal(x, x * p[1], softmax(p))", "x * p[1]", "must sum to 1"),
        ("x ~ gaussian_dlm_obs(x, x, p, x' * x, p, x' * x)", "p", "semidefinite"),
    ],
)
def test_a_fault_points_at_its_argument(statement, culprit, words):
    with pytest.raises(bmod.BmodError) as caught:
        model, x = model_of(statement + ";"), np.array([1.0, -2.0])
        assert model.value_and_grad(x)[0] == model.log_joint(x) == -np.inf
        raise model._compiled.explain(x)
    assert words in str(caught.value)
    assert caught.value.span.text == culprit


@pytest.mark.parametrize(
    "statement",
    [
        "p ~ multi_normal([0, 0, 0]', x' * x)",
        "{p, p} ~ multi_normal({p, p, p}, x' * x)",
        "y ~ multinomial_logit(append_row(p, 0))",
        "y ~ ordered_logistic(p, {p})",
        "y ~ categorical_logit_glm(x, append_row(p, 0), x)",
        "target += hmm_marginal(x, [[1]], p)",
    ],
)
def test_sizes_must_agree(statement):
    with pytest.raises(bmod.BmodError, match="but one is"):
        model_of(statement + ";").value_and_grad(np.ones(2))


@pytest.mark.parametrize(
    "statement",
    [
        "y[2:1] ~ categorical_logit(p)",
        "y[2:1] ~ ordered_logistic(p[2:1], p)",
        "1 ~ ordered_probit(p[1], p[2:1])",
        "y[2:1] ~ categorical_logit_glm(x[2:1], p, x)",
        "target += hmm_marginal(x[:, 2:1], identity_matrix(2), softmax(p))",
        "x[:, 2:1] ~ gaussian_dlm_obs(x, x, exp(p), x' * x, p, x' * x)",
    ],
)
def test_what_is_certain_has_no_density_and_no_gradient(statement):
    model, x = model_of(statement + ";"), np.array([0.5, 1.5])
    for engine in (model.value_and_grad, autograd.value_and_grad(model.log_joint)):
        value, gradient = engine(x)
        assert [value, *gradient] == [0, 0, 0]


def test_a_dirichlet_draw_with_tiny_concentrations_is_a_simplex():
    model = bmod.compile("generated quantities { simplex[2] s = dirichlet_rng([1e-5, 3e-5]'); }")
    found = model._compiled.generate(np.zeros((4000, 0)), np.random.default_rng(0))
    assert found.first_failure is None
    assert found.values["s"][:, 0].mean() == pytest.approx(0.25, abs=0.03)
