"""The laws of the shared parts. They run here as plain Python."""

import numpy as np
import pytest
from toy_targets import ToyTarget

from bmod.backends.hamiltonian.integrator import (
    MOMENTUM,
    POSITION,
    kinetic_energy,
    launch,
    leapfrog,
    new_points,
)
from bmod.backends.hamiltonian.metric import Metric, fit_metric
from bmod.backends.hamiltonian.moments import add_draw, new_moments
from bmod.backends.hamiltonian.step_size import new_step, settle_step, tune_step
from bmod.plugins.kernels import Model

METRIC = Metric(np.array([0.5, 1.5]))


def quartic(x, gradient):
    gradient[:] = -(x**3) + x[::-1] / 2
    return -np.sum(x**4) / 4 + x[0] * x[1] / 2


def flow(state, step, steps):
    """The position and momentum after some steps, and the change in energy."""
    native, points, value = ToyTarget(quartic, 2).native(), new_points(steps + 1, 2), np.zeros(1)
    start_value, gradient = native.value_and_grad(state[:2])
    launch(METRIC, state[:2], gradient, np.random.default_rng(0), points[0])
    points[0, MOMENTUM] = state[2:]
    for i in range(steps):
        assert leapfrog(Model(native.function, 0), METRIC, step, points[i], points[i + 1], value) == 0
    error = kinetic_energy(points[-1]) - value[0] - kinetic_energy(points[0]) + start_value
    return points[-1, [POSITION, MOMENTUM]].ravel(), error


START = np.array([0.3, -1.1, 0.8, 0.4])


def test_leapfrog_is_reversible():
    there, _ = flow(START, 0.2, 15)

    assert np.abs(there - START).max() > 0.5
    np.testing.assert_allclose(flow(there, -0.2, 15)[0], START, atol=1e-12)


def test_leapfrog_keeps_volume():
    jacobian = [(flow(START + h, 0.2, 5)[0] - flow(START - h, 0.2, 5)[0]) / 2e-6 for h in 1e-6 * np.eye(4)]

    assert np.linalg.det(jacobian) == pytest.approx(1, abs=1e-7)


def test_the_energy_error_is_of_second_order():
    assert flow(START, 0.02, 50)[1] / flow(START, 0.01, 100)[1] == pytest.approx(4, rel=0.01)


def fitted_scale(positions, gradients):
    metric, moments = Metric(np.ones(positions.shape[1])), new_moments(positions.shape[1])
    for count, draw in enumerate(zip(positions, gradients, strict=True), 1):
        add_draw(moments, count, *draw)
    with np.errstate(all="ignore"):
        fit_metric(metric, moments, len(positions))
    return metric.scale


def test_three_draws_far_from_equilibrium_give_the_scales_of_a_normal():
    sd = np.array([1e-6, 1.0, 1e6])
    positions = sd * np.array([[40.0], [30.0], [25.0]])

    np.testing.assert_allclose(fitted_scale(positions, -positions / sd**2), sd)


def test_a_constant_gradient_gives_a_scale_near_that_of_the_draws():
    positions = np.random.default_rng(0).uniform(0, 1e-3, (200, 1))

    assert 1 < fitted_scale(positions, np.zeros_like(positions)) / positions.std() < 3


def test_draws_that_do_not_move_leave_the_scale_alone():
    assert fitted_scale(np.ones((5, 1)), np.ones((5, 1))) == 1


def test_dual_averaging_finds_the_step_with_the_target_acceptance():
    (step,) = new_step(0.8)
    for _ in range(2000):
        tune_step(step, np.exp(-10 * step["size"]))
    settle_step(step)

    assert step["size"] == pytest.approx(-np.log(0.8) / 10, rel=0.05)
