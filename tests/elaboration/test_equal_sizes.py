"""Sizes that are equal by chance do not change what a model means."""

import numpy as np
import pytest
from scipy import stats

import bmod


def table(rows, groups, columns=3):
    rng = np.random.default_rng(0)
    return {
        "y": rng.normal(size=rows),
        "c": np.arange(1, rows + 1) % 2,
        "g": [f"g{-row % groups}" for row in range(rows)],
        "X": rng.normal(size=(rows, columns)),
        "centre": np.array([1.0, 2.0, 4.0]),
    }


def at_a_point(text, data):
    model = bmod.compile(text, data)
    x = np.random.default_rng(1).normal(size=model.dim)
    return model.constrain(x), model._subject.without_jacobian().native().value_and_grad(x)[0]


@pytest.mark.parametrize("size", [3, 4])
@pytest.mark.parametrize(
    "value", ["m + t", "t .* m", "fmax(t, m)", "t - [1, 2, 3]", "m > 0 ? t : 0", "t[g] + m", "X - centre"]
)
def test_a_vector_that_fits_the_columns_never_goes_with_the_rows(value, size):
    text = f"""data g, y, X, centre
    vector[3] m ~ normal(centre, 1); matrix[g, 3] t ~ normal(0, 1)
    y ~ normal(X * m + t[g, 1] + sum({value}), 1)"""
    with pytest.raises(bmod.BmodError, match="is square" if size == 3 else "has 3 elements"):
        bmod.compile(text, table(size, size))


@pytest.mark.parametrize("groups", [1, 3, 4])
def test_a_vector_with_the_labels_of_the_rows_goes_with_them(groups):
    text = "data g, y; m[g] ~ normal(0, 1); matrix[g, 3] t ~ normal(0, 1); y ~ normal((t + m)[g, 2], 1)"
    v, found = at_a_point(text, data := table(8, groups))
    mean = (v["t"][:, 1] + v["m"])[-np.arange(8) % groups]
    assert found == pytest.approx(stats.norm.logpdf([*v["m"], *v["t"].ravel(), *(data["y"] - mean)]).sum())


@pytest.mark.parametrize("size", [1, 3, 4])
def test_a_shared_vector_is_added_to_that_of_each_group(size):
    text = """data g, y, K; vector[3] m ~ normal(0, 1); vector[K] z[g] ~ normal(0, 1)
    t[g] = m + z[g]; y ~ normal(t[g, 2], 1)"""
    v, found = at_a_point(text, data := table(size, size) | {"K": 3})
    mean = v["m"][1] + v["z"][-np.arange(size) % size, 1]
    assert found == pytest.approx(stats.norm.logpdf([*v["m"], *v["z"].ravel(), *(data["y"] - mean)]).sum())


@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (3, 3), (4, 3)])
@pytest.mark.parametrize(("declared", "size"), [("X", "cols(X)"), ("matrix[N, P] X", "P")])
def test_the_columns_of_a_square_matrix_are_not_its_rows(declared, size, rows, columns):
    text = f"data c, {declared}; vector[{size}] m ~ normal(0, 1); if (c) X ~ normal(m, 1)"
    v, found = at_a_point(text, data := table(rows, 1, columns))
    assert found == pytest.approx(stats.norm.logpdf([*v["m"], *(data["X"][::2] - v["m"]).ravel()]).sum())


def test_data_that_fits_both_axes_of_a_parameter_is_refused():
    text = "data y, X, centre; matrix[cols(X), 3] B ~ normal(centre, 1); y ~ normal(X * B[:, 1], 1)"
    bmod.compile(text, table(8, 1, 2))
    with pytest.raises(bmod.BmodError, match="is square"):
        bmod.compile(text, table(8, 1, 3))


@pytest.mark.parametrize("rows", [3, 4])
def test_a_label_counts_once_where_another_has_no_rows(rows):
    data = {"g": ["a", "a", "b", "b"][:rows], "u": [1.0, 1.0, 2.0, 2.0][:rows]}
    text = 'data g in {"a", "b", "c"}, u; a[g] ~ normal(0, 1); u ~ normal(a[g], 1)\n'
    v, found = at_a_point(text + "target += normal_lpdf(2 * a[g] | 0, 1)", data)
    errors = data["u"] - v["a"][[0, 0, 1, 1][:rows]]
    assert found == pytest.approx(stats.norm.logpdf([*v["a"], *(2 * v["a"]), *errors]).sum())
