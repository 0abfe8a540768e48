"""What a backend sees of a model: a log density over unconstrained vectors."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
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

    @property
    def operations(self) -> float:
        """Roughly the instructions of one call. Unlike a time, it is the same in every run."""

    def value_and_grad(self, x: Array) -> tuple[float, Array]:
        """Call `function`, and raise its fault if it has one."""

    def use_threads(self, count: int) -> None:
        """Let each call share its long loops among `count` threads. No result changes, and a run sets it."""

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
    log_likelihoods: Callable[[Array], Array]  # At x, of each of `rows`. All are -inf if the model rejects x.


class Predictive(NamedTuple):
    """What one position says of an outcome. The last axes are the outcome's own, with NaN for a gap."""

    observed: Array  # Classes count from 0.
    mean: Array
    variance: Array
    samples: Array  # (sample, ...), evenly spread where the distribution has quantiles. Classes have none.
    probabilities: Array | None  # (class, ...)
    is_discrete: bool


class Layer(NamedTuple):
    """Where a layer of a network is in a position. It maps a row h to `h @ x[weights] + x[biases]`."""

    weights: NDArray[np.int64]  # (fan-in, fan-out)
    biases: NDArray[np.int64]


class Hierarchies(Protocol):
    """The elements whose location-scale prior depends on other parameters, and other coordinates y for them.

    Where an element's prior has the precision p and the mean m, and its weights are a, b and h,

        x = (a p m + h) / P + y / sqrt(P),  with P = a p + b.

    So (0, 1, 0) leaves it centred, (1, 0, 0) makes it non-centred, and (1, b, h) standardises it under
    the likelihood exp(h x - b x^2 / 2). `weights` has these three rows, and a column for each element;
    neither a nor b may be negative, nor P zero. Points come in rows too.
    """

    @property
    def variables(self) -> Mapping[str, range]:
        """The coordinates of each such parameter, parents first."""

    @property
    def places(self) -> NDArray[np.int64]:
        """Those coordinates, one for each element."""

    def priors(self, x: Array) -> tuple[Array, Array, Array]:
        """For each point and element: p, p m, and the slope of the log prior. All are 0 without a prior."""

    def to_model(self, weights: Array, y: Array) -> tuple[Array, Array]:
        """The points x, and what the recentred log density has over the model's at each."""

    def from_model(self, weights: Array, x: Array) -> Array: ...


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

    def networks(self) -> Mapping[str, Sequence[Layer]]:
        """The layers of each `mlp`, from its inputs to its outputs. Most models have none."""

    def predictive(self, x: Array, samples: int, rng: Generator) -> Mapping[str, Predictive]:
        """Of each outcome that has moments. If the model does not allow it, a `BmodError` says why."""

    def map[T, R](self, function: Callable[[Target, T], R], items: Iterable[T]) -> list[R]:
        """Independent tasks, on the run's threads or its executor. Each gets a target in its own process.

        A task may run twice. Items and results must pickle, and `function` must not close over a target.
        """

    def hierarchies(self) -> Hierarchies:
        """If the model has none, a `BmodError` says so. Asking compiles nothing."""

    def recentred(self, weights: Array) -> Native:
        """A fresh entry to the density of the `Hierarchies`' y. Other weights need no new compilation."""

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
