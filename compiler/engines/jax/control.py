"""A `while` loop that JAX can differentiate in reverse, which its own cannot be."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

Arrays = list[Any]
Step = Callable[[Arrays, Arrays], tuple[Arrays, Any]]

_MOST_CHECKPOINTS = 40  # Enough to halve any number of steps down to one.


def explicit(function: Callable[..., Any], *examples: Any) -> tuple[Callable[..., Any], Arrays]:
    """The function with a first argument for the arrays that it closes over, and those arrays."""
    closed, shapes = jax.make_jaxpr(function, return_shape=True)(*examples)

    def opened(constants: Arrays, *arguments: Any) -> Any:
        results = jax.core.eval_jaxpr(closed.jaxpr, constants, *jax.tree.leaves(arguments))
        return jax.tree.unflatten(jax.tree.structure(shapes), results)

    return opened, list(closed.consts)


def repeat(step: Callable[[Arrays], tuple[Arrays, Any]], state: Arrays) -> Arrays:
    """`step` gives the next state and whether to go on. It runs at least once."""
    opened, constants = explicit(step, state)
    return _repeat(opened, constants, state)


def _counted(step: Step, constants: Arrays, start: Arrays) -> tuple[Arrays, tuple[Arrays, Arrays, Any]]:
    first = start, jnp.bool(True), 0
    last, _, count = lax.while_loop(lambda c: c[1], lambda c: (*step(constants, c[0]), c[2] + 1), first)
    return last, (constants, start, count)


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _repeat(step: Step, constants: Arrays, start: Arrays) -> Arrays:
    return _counted(step, constants, start)[0]


def _reverse(step: Step, saved: tuple[Arrays, Arrays, Any], seeds: Arrays) -> tuple[Arrays, Arrays]:
    """Each step's state is found again from a stack of checkpoints, of which each halves the way to it."""
    constants, start, count = saved

    def halve(end: Any, stack: Any) -> Any:
        top, places, states = stack
        middle = (places[top] + end) // 2
        state = lax.fori_loop(
            places[top], middle, lambda _, s: step(constants, s)[0], [s[top] for s in states]
        )
        return (
            top + 1,
            places.at[top + 1].set(middle),
            jax.tree.map(lambda s, x: s.at[top + 1].set(x), states, state),
        )

    def undo(k: Any, carried: Any) -> Any:
        (stack, of_constants, of_state), end = carried, count - k
        top, places, states = lax.while_loop(lambda s: s[1][s[0]] < end - 1, partial(halve, end), stack)
        state = [each[top] for each in states]

        def of_reals(*reals: Arrays) -> Arrays:
            return _reals(step(*map(_with_reals, (constants, state), reals, strict=True))[0])

        shares, of_state = jax.vjp(of_reals, _reals(constants), _reals(state))[1](of_state)
        return (top - 1, places, states), jax.tree.map(jnp.add, of_constants, shares), of_state

    states = [jnp.broadcast_to(each, (_MOST_CHECKPOINTS, *each.shape)) for each in start]
    first = (
        (0, jnp.zeros(_MOST_CHECKPOINTS, int), states),
        jax.tree.map(jnp.zeros_like, _reals(constants)),
        _reals(seeds),
    )
    _, of_constants, of_start = lax.fori_loop(0, count, undo, first)
    return of_constants, of_start


def _reals(arrays: Arrays) -> Arrays:
    """With None for each array that has no derivative."""
    return [each if each.dtype.kind == "f" else None for each in arrays]


def _with_reals(arrays: Arrays, reals: Arrays) -> Arrays:
    return [each if real is None else real for each, real in zip(arrays, reals, strict=True)]


_repeat.defvjp(_counted, _reverse)
