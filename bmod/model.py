"""A program bound to its data: a density to evaluate, and a posterior to sample."""

from __future__ import annotations  # `inspect.signature` would evaluate names that only mypy imports.

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .compiler.checking.typed import Program
from .data import Bound, Data, bind, bind_program
from .elements import wholes
from .extras import import_extra
from .grammar.errors import BmodError
from .grammar.source import Source
from .inits import InitSource
from .plugins import Array, Backend, Native
from .results import Fit
from .runs.fitting import Fitting
from .runs.keeping import Keeper
from .runs.place import Output, Place
from .runs.request import Request
from .runs.reuse import SharedCode
from .runs.subject import Subject, SubjectTarget
from .sampling import Executor
from .target import Engine

if TYPE_CHECKING:
    from . import prediction


class Model:
    """Made by `bmod.load` or `bmod.compile`. Any number of threads may share one, and it pickles."""

    def __init__(self, source: Source, program: Program, data: Data | Bound, seed: int) -> None:
        self.__setstate__(Subject(source, program, bind_program(program, data), seed))

    def __getstate__(self) -> Subject:
        return self._subject

    def __setstate__(self, subject: Subject) -> None:
        self._subject, self._program, self._compiled = subject, subject.program, subject.compiled
        self._target, self._code = SubjectTarget(subject, "native"), SharedCode()

    def __repr__(self) -> str:
        return f"<bmod.Model {self._subject.source.name}, dim={self.dim}>"

    @property
    def dim(self) -> int:
        """The length of the unconstrained vector `x`."""
        return self._compiled.dim

    @property
    def warnings(self) -> list[str]:
        """What is legal in the program, but probably not meant."""
        return [str(warning) for warning in self._program.warnings]

    def log_joint(self, x: Any) -> Any:
        """The log density at `x`, Jacobian included, as a function that autograd can differentiate."""
        if isinstance(x, np.ndarray | list | tuple):
            return self._compiled.log_joint(self._point(x))
        self._check_shape(np.shape(x))  # Being traced by autograd, it must not be converted.
        return self._compiled.log_joint(x)

    @property
    def jax_log_joint(self) -> Callable[[Any], Any]:
        """The same density as a float64 function that JAX can compile, batch and differentiate."""
        import_extra("jax", "jax", "jax_log_joint")
        return self._compiled.jax_density()

    def value_and_grad(self, x: ArrayLike) -> tuple[float, Array]:
        """The same density and its gradient, from native code. A rejected point has the value -inf."""
        return self._target.value_and_grad(self._point(x))

    def constrain(self, x: ArrayLike) -> dict[str, Array]:
        """The parameters and transformed parameters at `x`."""
        return wholes(self._compiled.constrain(self._point(x)))

    def unconstrain(self, values: Mapping[str, ArrayLike]) -> Array:
        """The `x` at which the parameters have these values."""
        return self._compiled.unconstrain(bind(self._program.parameters, values, "the values"))

    def native(self) -> Native:
        """A fresh C entry to the density and its gradient. Each thread needs its own."""
        return self._target.native()

    def sample(
        self,
        backend: str | Backend = "nuts",
        *,
        chains: int = 4,
        draws: int | None = None,
        ess: int | None = None,
        warmup: int | None = None,
        seed: int | None = None,
        threads: int | None = None,
        progress: bool = True,
        engine: Engine = "native",
        init: InitSource | None = None,
        thin: int = 1,
        keep: str | Iterable[str] | None = None,
        output: Output = None,
        executor: Executor | None = None,
        **options: Any,
    ) -> Fit:
        """Draw from the posterior. Any other keyword is an option of the backend.

        `draws` and `warmup` are for each chain, and default to the backend's own. Without `draws`, chains
        go on until they agree and have an effective sample size of `ess` (400), within a bound. Without a
        `seed`, one is picked and kept in `fit.run`. Every doubt about the result is also a `BmodWarning`.
        `init` has initial values: a mapping, an earlier fit, or the path of a JSON file or of a fit.

        Of every `thin` draws one is kept, and of the variables only those named in `keep`. The fit is saved
        to `output`, or with True to a new file in `fits/`. Unless that is False, a long run keeps
        a checkpoint, and one that is interrupted leaves its draws for `bmod.resume`.
        `executor` is a Dask client or any `concurrent.futures` executor, whose workers then move the chains.
        """
        counts = {"chains": chains, "draws": draws, "warmup": warmup, "thin": thin, "seed": seed}
        request = Request.of(backend, options, ess, engine, init, keep, **counts)
        return Fitting(self._subject, request, threads).run(Keeper(Place(output)), executor, progress)

    def simulate(self, draws: int = 1000, seed: int | None = None) -> prediction.Simulation:
        """Draws of the parameters from their priors, each with the outcomes that it would give."""
        from . import prediction

        return prediction.simulate(self._observed, draws, seed)

    def with_outcomes(self, values: Mapping[str, ArrayLike]) -> Model:
        """The same model on other values of its outcomes, such as one draw of `simulate`.

        All the models that come from one share their machine code.
        """
        from . import prediction

        other = prediction.replace_outcomes(self._observed, values)
        blocks, program, data, _ = other.analysed
        model, shared = Model.__new__(Model), partial(self._code.compile, blocks, ())
        model.__setstate__(Subject(other.source, program, bind_program(program, data), other.seed, shared))
        return model

    @cached_property
    def _observed(self) -> prediction.KeptModel:
        from . import prediction

        subject, bound = self._subject, self._subject.bound
        return prediction.KeptModel(subject.source, bound.arrays, bound.axes, bound.labels, subject.seed)

    def _point(self, x: ArrayLike) -> Array:
        self._check_shape(np.shape(x))
        return np.ascontiguousarray(x, np.float64)

    def _check_shape(self, shape: tuple[int, ...]) -> None:
        if shape != (self.dim,):
            raise BmodError(
                f"x must be a vector of {self.dim} unconstrained values, but has the shape {shape}"
            )
