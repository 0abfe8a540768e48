"""What a backend sees of a model: a log density over unconstrained vectors."""

import threading
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn, Protocol, cast

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bmod.grammar.errors import BmodError

Array = NDArray[np.float64]
Init = Callable[[Array, Generator], Array]  # Puts the user's initial values into a random point.


class Native(Protocol):
    """The model as machine code, with the scratch memory for one thread.

    `function` and `context` are the addresses in
    `int32 function(void *context, const double *x, double *value, double *gradient)`.
    It returns 0 for success, though the gradient may not be finite; a positive code when the model
    rejects `x`, with the value -inf; and a negative code for a fault that must stop the run.
    """

    @property
    def function(self) -> int: ...

    @property
    def context(self) -> int: ...

    def value_and_grad(self, x: Array) -> tuple[float, Array]:
        """Call `function`, and raise its fault if it has one."""

    def cancel(self) -> None:
        """From any thread, make the running call and all later ones return a negative code."""

    def raise_fault(self, code: int, x: Array) -> NoReturn:
        """Raise the exception for a negative code that `function` returned at `x`."""


class Minibatch(NamedTuple):
    """`native` gives the prior and the Jacobian, plus the log likelihood of each row times its weight."""

    native: Native
    rows: NDArray[np.int64]  # They count from 0, and may repeat. Fill both arrays in place, between calls.
    weights: Array
    total: int  # The number of rows in the data.


class Target(Protocol):
    """A log density, Jacobian included. Its value is -inf at a point that the model rejects."""

    @property
    def dim(self) -> int: ...

    @property
    def init(self) -> Init | None:
        """What the user gave as `init`, if anything. `starts.starting_point` applies it."""

    def value(self, x: Array) -> float: ...

    def value_and_grad(self, x: Array) -> tuple[float, Array]: ...

    def log_joint(self, x: Any) -> Any:
        """The value as a function that autograd can differentiate."""

    def native(self, gradient: bool = True) -> Native:
        """A fresh entry to the machine code. Two threads must never call the same one.

        Without `gradient` it is faster, and what it leaves in that argument means nothing.
        """

    def without_jacobian(self) -> Native:
        """A fresh entry to the density of the constrained parameters, still as a function of `x`."""

    def minibatch(self, size: int) -> Minibatch:
        """A fresh batch of `size` rows. If the likelihood does not factorise, a `BmodError` says why."""

    def explain(self, x: Array) -> BmodError | None:
        """Which statement rejects `x` and why, if one does."""


def native_per_thread(target: Target, gradient: bool = True) -> Callable[[], Native]:
    """A function that gives each thread a `Native` of its own, the same one every time."""
    local = threading.local()

    def own() -> Native:
        if not hasattr(local, "native"):
            local.native = target.native(gradient)
        return cast(Native, local.native)

    return own
