"""The constrained types: Jacobians against numerical determinants, inverses, edge sizes and validation."""

import autograd
import numpy as np
import pytest

import bmod
from bmod.compiler.library import OVERLOADS

pytestmark = pytest.mark.filterwarnings("ignore:.*is never used")

# Each type, the call of its `_jacobian` function, and the elements that determine the rest.
TYPES = {
    "ordered[3]": ("ordered_jacobian(y)", lambda x: x),
    "positive_ordered[3]": ("positive_ordered_jacobian(y)", lambda x: x),
    "simplex[4]": ("simplex_jacobian(y)", lambda x: x[:-1]),
    "column_stochastic_matrix[3, 2]": ("stochastic_column_jacobian(to_matrix(y, 2, 2))", lambda x: x[:-1]),
    "row_stochastic_matrix[3, 5]": ("stochastic_row_jacobian(to_matrix(y, 3, 4))", lambda x: x[:, :-1]),
    "cholesky_factor_corr[5]": ("cholesky_factor_corr_jacobian(y, 5)", lambda x: x[np.tril_indices(5, -1)]),
    "corr_matrix[5]": ("corr_matrix_jacobian(y, 5)", lambda x: x[np.tril_indices(5, -1)]),
    "cholesky_factor_cov[5, 3]": (
        "cholesky_factor_cov_jacobian(y, 5, 3)",
        lambda x: x[np.tril_indices(5, m=3)],
    ),
    "cov_matrix[4]": ("cov_matrix_jacobian(y, 4)", lambda x: x[np.tril_indices(4)]),
    "vector<lower=1>[2]": ("lower_bound_jacobian(y, 1)", lambda x: x),
    "vector<upper=1>[2]": ("upper_bound_jacobian(y, 1)", lambda x: x),
    "vector<lower=1, upper=4>[2]": ("lower_upper_bound_jacobian(y, 1, 4)", lambda x: x),
    "vector<offset=1, multiplier=4>[2]": ("offset_multiplier_jacobian(y, 1, 4)", lambda x: x),
    # These have no such determinant.
    "unit_vector[3]": ("unit_vector_jacobian(y)", None),
    "sum_to_zero_vector[4]": ("sum_to_zero_jacobian(y)", None),
    "sum_to_zero_matrix[3, 4]": ("sum_to_zero_jacobian(to_matrix(y, 2, 3))", None),
}


def declared(type):
    model = bmod.compile(f"parameters {{ {type} x; }}")
    return model, np.random.default_rng(0).normal(size=model.dim)


def derivatives(function, y):
    return np.array(
        [np.ravel(function(y + step) - function(y - step)) / 2e-6 for step in 1e-6 * np.eye(len(y))]
    )


@pytest.mark.parametrize("type", [type for type, (_, own) in TYPES.items() if own])
def test_jacobian_is_the_determinant(type):
    model, y = declared(type)
    expected = np.linalg.slogdet(derivatives(lambda y: TYPES[type][1](model.constrain(y)["x"]), y))[1]
    slopes = derivatives(lambda y: model.value_and_grad(y)[0], y).ravel()
    for engine in (model.value_and_grad, autograd.value_and_grad(model.log_joint)):
        value, gradient = engine(y)
        assert value == pytest.approx(expected, abs=1e-6)
        assert gradient == pytest.approx(slopes, abs=1e-6)


@pytest.mark.parametrize("type", ["sum_to_zero_vector[4]", "sum_to_zero_matrix[3, 4]"])
def test_zero_sums_keep_lengths_and_angles(type):
    model, y = declared(type)
    basis = derivatives(lambda y: model.constrain(y)["x"], y)
    assert basis @ basis.T == pytest.approx(np.eye(len(y)), abs=1e-8)
    assert model.value_and_grad(y)[0] == 0


def test_a_unit_vector_is_the_direction_of_a_standard_normal():
    model, y = declared("unit_vector[3]")
    assert model.value_and_grad(y)[0] == pytest.approx(-y @ y / 2)
    assert model.constrain(model.unconstrain(model.constrain(y)))["x"] == pytest.approx(y / np.linalg.norm(y))
    assert model.value_and_grad(0 * y)[0] == -np.inf


@pytest.mark.parametrize("type", TYPES)
def test_jacobian_function_is_the_declaration(type):
    model, y = declared(type)
    by_hand = bmod.compile(
        f"parameters {{ vector[{len(y)}] y; }} transformed parameters {{ {type} x = {TYPES[type][0]}; }}"
        "model { target += sum(sin(x)); }"
    )
    expected = model.value_and_grad(y)[0] + np.sin(model.constrain(y)["x"]).sum()
    assert by_hand.value_and_grad(y)[0] == pytest.approx(expected)


def test_every_jacobian_function_is_tested():
    tested = {call.partition("(")[0] for call, _ in TYPES.values()}
    assert tested == {name for name in OVERLOADS if name.endswith("_jacobian")}


@pytest.mark.parametrize(
    "type", [*(each for each in TYPES if each != "unit_vector[3]"), "corr_matrix[18]", "cov_matrix[18]"]
)
def test_an_array_holds_its_elements_in_order_and_inverts(type):
    (single, y), (pair, _) = declared(type), declared(f"array[2] {type}")
    both = np.concatenate([0.5 * y, -0.3 * y])
    values = pair.constrain(both)
    assert values["x"][1] == pytest.approx(single.constrain(-0.3 * y)["x"])
    assert pair.value_and_grad(both)[0] == pytest.approx(
        sum(single.value_and_grad(k * y)[0] for k in (0.5, -0.3))
    )
    assert pair.unconstrain(values) == pytest.approx(both)


@pytest.mark.parametrize(
    ("type", "dim", "at_zero"),
    [
        ("simplex[1]", 0, [1]),
        ("sum_to_zero_vector[1]", 0, [0]),
        ("sum_to_zero_matrix[1, 3]", 0, [0, 0, 0]),
        ("row_stochastic_matrix[2, 1]", 0, [1, 1]),
        ("cholesky_factor_corr[1]", 0, [1]),
        ("corr_matrix[1]", 0, [1]),
        ("cov_matrix[1]", 1, [1]),
        ("cholesky_factor_cov[2, 1]", 2, [1, 0]),
        *(
            (type, 0, [])
            for type in (
                *(
                    "ordered[0]",
                    "sum_to_zero_matrix[0, 2]",
                    "column_stochastic_matrix[2, 0]",
                    "corr_matrix[0]",
                ),
                *(
                    "cholesky_factor_corr[0]",
                    "cov_matrix[0]",
                    "cholesky_factor_cov[2, 0]",
                    "array[0] simplex[3]",
                ),
            )
        ),
    ],
)
def test_smallest_sizes(type, dim, at_zero):
    model, y = bmod.compile(f"parameters {{ real z; {type} x; }} model {{ target += z; }}"), np.zeros(dim + 1)
    assert model.dim == dim + 1
    assert model.constrain(y)["x"].ravel().tolist() == at_zero
    assert model.unconstrain(model.constrain(y)) == pytest.approx(y)
    assert model.value_and_grad(y)[0] == pytest.approx(model.log_joint(y))
    assert np.isfinite(model.log_joint(y))


def test_a_correlation_near_one_keeps_its_precision():
    model, y = declared("cholesky_factor_corr[2]")[0], np.array([30.0])
    assert model.constrain(y)["x"][1, 1] == pytest.approx(1 / np.cosh(30), rel=1e-13, abs=0)
    assert model.value_and_grad(y)[1] == pytest.approx([-2])
    assert model.unconstrain(model.constrain(y)) == pytest.approx(y)


@pytest.mark.parametrize(
    ("type", "good", "bad", "words"),
    [
        ("unit_vector[2]", [0.6, 0.8], [3, 4], "'x[2]' must have length 1, but has length 5"),
        ("ordered[2]", [1, 2], [1, 1], "'x[2]' must increase"),
        ("simplex[2]", [0, 1], [2, -1], "its element 2 is -1"),
        ("sum_to_zero_matrix[2, 2]", [[1, -1], [-1, 1]], [[1, 1], [-1, -1]], "row 1 of 'x[2]' must sum to 0"),
        ("row_stochastic_matrix[2, 2]", [[1, 0], [1, 0]], [[1, 0], [1, 1]], "row 2 of 'x[2]' must sum to 1"),
        ("column_stochastic_matrix[2, 2]", [[1, 1], [0, 0]], [[1, 0], [1, 0]], "column 1 of 'x[2]' must sum"),
        (
            "cov_matrix[2]",
            [[2, 1], [1, 2]],
            [[2, 1], [0, 2]],
            "'x[2]' must be symmetric, but its element [1,2] is 1",
        ),
        ("cov_matrix[2]", [[2, 1], [1, 2]], [[1, 2], [2, 1]], "'x[2]' must be positive definite"),
        ("corr_matrix[2]", np.eye(2), [[1, 0], [0, 2]], "its element [2,2] is 2"),
        ("corr_matrix[2]", np.eye(2), [[1, 1], [1, 1]], "positive definite"),
        ("cholesky_factor_cov[2]", np.eye(2), [[1, 3], [0, 1]], "lower triangular"),
        ("cholesky_factor_cov[2, 1]", [[1], [-2]], [[0], [1]], "positive diagonal"),
        ("cholesky_factor_corr[2]", np.eye(2), [[1, 0], [3, 4]], "row 2 has length 5"),
    ],
)
def test_data_is_validated(type, good, bad, words):
    with pytest.raises(bmod.BmodError) as caught:
        bmod.compile(f"data {{ array[2] {type} x; }}", data={"x": np.array([good, bad], float)})
    assert words in str(caught.value)
