"""The laws of the shared parts. They run here as plain Python."""

import numpy as np
import pytest
from toy_targets import ToyTarget

from bmod.backends.hamiltonian.fitting import fit_metric
from bmod.backends.hamiltonian.integrator import (
    MOMENTUM,
    POSITION,
    integrate,
    kinetic_energy,
    launch,
    new_points,
    stride_of,
)
from bmod.backends.hamiltonian.metric import Metric, fit_scale, locate, move
from bmod.backends.hamiltonian.moments import add_draw, new_moments
from bmod.backends.hamiltonian.step_size import new_step, tune_step
from bmod.plugins.kernels import Model

DIRECTIONS, STRETCH = np.array([[0.6, 0.8], [-0.8, 0.6]]), np.array([0.7, 1.2])

every_metric = pytest.mark.parametrize(
    "metric",
    [
        Metric(np.array([0.5, 1.5]), DIRECTIONS[:rank], STRETCH[:rank], np.array(centre))
        for rank in range(3)
        for centre in ([], [0.2, -0.3])
    ],
)


def quartic(x, gradient):
    gradient[:] = -(x**3) + x[::-1] / 2
    return -np.sum(x**4) / 4 + x[0] * x[1] / 2


def flow(metric, state, step, steps, density=quartic):
    """The position and momentum after some steps, and the change in energy."""
    native, points, value = ToyTarget(density, 2).native(), new_points(steps + 1, 2), np.zeros(1)
    start_value, gradient = native.value_and_grad(state[:2])
    launch(metric, state[:2], gradient, np.random.default_rng(0), points)
    points[0, MOMENTUM] = state[2:]
    for i in range(steps):
        assert (
            integrate(Model(native.function, 0), metric, stride_of(metric, step), points, i, i + 1, value)
            == 0
        )
    error = kinetic_energy(points[steps]) - value[0] - kinetic_energy(points[0]) + start_value
    return points[steps, [POSITION, MOMENTUM]].ravel(), error


START = np.array([0.3, -1.1, 0.8, 0.4])


@every_metric
def test_steps_are_reversible(metric):
    there, _ = flow(metric, START, 0.2, 15)

    assert np.abs(there - START).max() > 0.5
    np.testing.assert_allclose(flow(metric, there, -0.2, 15)[0], START, atol=1e-12)


@every_metric
def test_steps_keep_volume(metric):
    ends = [[flow(metric, START + side * h, 0.2, 5)[0] for h in 1e-6 * np.eye(4)] for side in (1, -1)]

    assert np.linalg.det(np.subtract(*ends) / 2e-6) == pytest.approx(1, abs=1e-7)


@every_metric
def test_the_energy_error_is_of_second_order(metric):
    assert flow(metric, START, 0.02, 50)[1] / flow(metric, START, 0.01, 100)[1] == pytest.approx(4, rel=0.01)


def matrix_of(metric):
    columns = np.empty((len(metric.scale),) * 2)
    for unit, column in zip(np.eye(len(columns)), columns, strict=True):
        move(metric, 0 * unit, unit, column)
    return columns.T


@pytest.mark.parametrize("rank", range(3))
def test_a_split_step_of_any_size_is_exact_on_the_normal_of_its_metric(rank):
    metric = Metric(np.array([0.5, 1.5]), DIRECTIONS[:rank], STRETCH[:rank], np.array([0.2, -0.3]))
    precision, z = np.linalg.inv(matrix_of(metric) @ matrix_of(metric).T), np.empty(2)

    def normal(x, gradient):
        gradient[:] = precision @ (metric.centre - x)
        return gradient @ (x - metric.centre) / 2

    end, error = flow(metric, START, np.pi / 2, 1, normal)
    locate(metric, end[:2], np.empty(2), z)

    assert error == pytest.approx(0, abs=1e-12)
    np.testing.assert_allclose(z, START[2:])


def normal_traces(mean, covariance, length):
    """Four chains of draws that are not from that normal, with its gradients."""
    positions = np.random.default_rng(0).normal(3, 2, (4, length, len(mean)))
    return np.stack([positions, (mean - positions) @ np.linalg.inv(covariance)], axis=1)


def test_a_few_draws_far_from_equilibrium_give_a_normal_exactly():
    factor = np.random.default_rng(1).normal(0, 0.3, (6, 6))
    mean, covariance = np.arange(6.0), factor @ factor.T
    fitted = fit_metric(normal_traces(mean, covariance, 6), np.ones(6), "dense", 1000)

    np.testing.assert_allclose(matrix_of(fitted.metric) @ matrix_of(fitted.metric).T, covariance, atol=1e-4)
    np.testing.assert_allclose(fitted.centres, np.tile(mean, (4, 1)), atol=0.05)
    assert fitted.loss < 0.01


def test_a_costlier_gradient_pays_for_more_directions():
    rng = np.random.default_rng(0)
    factor = np.eye(60) + rng.normal(0, 0.03, (60, 60))
    z = rng.normal(size=(4, 100, 60))
    traces = np.stack([z @ factor.T, -z @ np.linalg.inv(factor)], axis=1)
    cheap, costly = (fit_metric(traces, np.ones(60), "auto", cost).metric for cost in (10, 1e6))

    assert len(cheap.stretch) < 5
    assert len(costly.stretch) == 60


def fitted_scale(positions, gradients):
    scale, moments = np.ones(positions.shape[1]), new_moments(positions.shape[1])
    for count, draw in enumerate(zip(positions, gradients, strict=True), 1):
        add_draw(moments, count, *draw)
    with np.errstate(all="ignore"):
        fit_scale(scale, moments, len(positions))
    return scale


def test_three_draws_far_from_equilibrium_give_the_scales_of_a_normal():
    sd = np.array([1e-6, 1.0, 1e6])
    positions = sd * np.array([[40.0], [30.0], [25.0]])

    np.testing.assert_allclose(fitted_scale(positions, -positions / sd**2), sd)


def test_a_constant_gradient_gives_a_scale_near_that_of_the_draws():
    positions = np.random.default_rng(0).uniform(0, 1e-3, (200, 1))

    assert 1 < fitted_scale(positions, np.zeros_like(positions)) / positions.std() < 3


def test_draws_that_do_not_move_leave_the_scale_alone():
    assert fitted_scale(np.ones((5, 1)), np.ones((5, 1))) == 1


def test_tuning_finds_the_step_with_the_target_acceptance():
    (step,) = new_step(0.8)
    for _ in range(2000):
        tune_step(step, np.exp(-10 * step["size"]))

    assert step["size"] == pytest.approx(-np.log(0.8) / 10, rel=0.05)
