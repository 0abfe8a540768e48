"""A program bound to its data: a density to evaluate, and a posterior to sample."""

import math
import time
import warnings
from collections.abc import Mapping
from functools import cache, partial
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import BmodWarning, sampling
from .compiler import CompiledModel
from .compiler.checking.typed import Program
from .data import Bound, Data, bind, bind_program
from .elements import fitting
from .grammar.errors import BmodError, DataError
from .grammar.source import Source
from .inits import InitSource, read_init
from .plugins import Array, Backend, Doubt, Native, build_options, describe_options, discover
from .plugins.options import OptionError, unknown
from .results import Fit, Run, Variable, draws_wanted, judge
from .results.summary import GOOD_ESS
from .target import Engine, ModelTarget


class Model:
    """Made by `bmod.load` or `bmod.compile`. Any number of threads may share one."""

    def __init__(self, source: Source, program: Program, data: "Data | Bound", seed: int) -> None:
        self._source, self._program, self._seed = source, program, int(seed)
        bound = self._bound = bind_program(program, data)
        self._data, self._axes, self._labels = bound.arrays, bound.axes, bound.labels
        try:
            self._compiled = CompiledModel(program, self._data, seed=seed)
        except DataError as error:
            raise bound.located(error) from None
        self._without_jacobian = cache(partial(CompiledModel, program, self._data, seed, jacobian=False))
        self._target = ModelTarget(self._compiled, "native", self._without_jacobian, bound)

    def __repr__(self) -> str:
        return f"<bmod.Model {self._source.name}, dim={self.dim}>"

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

    def value_and_grad(self, x: ArrayLike) -> tuple[float, Array]:
        """The same density and its gradient, from native code. A rejected point has the value -inf."""
        return self._target.value_and_grad(self._point(x))

    def constrain(self, x: ArrayLike) -> dict[str, Array]:
        """The parameters and transformed parameters at `x`."""
        return self._compiled.constrain(self._point(x))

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
        **options: Any,
    ) -> Fit:
        """Draw from the posterior. Any other keyword is an option of the backend.

        `draws` and `warmup` are for each chain, and default to the backend's own. Without `draws`, chains
        go on until they agree and have an effective sample size of `ess` (400), within a bound. Without a
        `seed`, one is picked and kept in `fit.run`. Every doubt about the result is also a `BmodWarning`.
        `init` has initial values: a mapping, an earlier fit, or the path of a JSON file or of a fit.
        """
        if engine not in get_args(Engine):
            raise unknown(f"there is no engine {engine!r}", str(engine), "engines", get_args(Engine))
        if not self._compiled.outputs:
            raise BmodError(
                f"{self._source.name} has nothing to sample",
                hint="declare a variable in a parameters or generated quantities block",
            )
        chosen = backend if isinstance(backend, Backend) else discover().backend(backend)
        settings = build_options(chosen, options)
        starts = None if init is None else read_init(init, self._program.parameters, self._compiled)
        if ess is not None and draws is not None:
            raise OptionError("give draws or ess, not both: each says when to stop")
        goal = sampling.whole_number("ess", GOOD_ESS if ess is None else ess, least=1)
        began, latest = time.perf_counter(), dict[int, Fit]()

        def fit_of(result: sampling.Draws) -> Fit:
            if (count := result.positions.shape[1]) not in latest:
                latest.clear()
                latest[count] = self._fit(result, chosen, settings, engine, threads, began, goal)
            return latest[count]

        result = sampling.run(
            ModelTarget(self._compiled, engine, self._without_jacobian, self._bound, starts),
            chosen,
            settings,
            chains=chains,
            draws=draws,
            warmup=warmup,
            seed=seed,
            threads=threads,
            progress=progress,
            outputs=sum(math.prod(output.shape) for output in self._compiled.outputs),
            wanted=lambda result: 0 if draws else draws_wanted(fit_of(result), goal, chosen.draws),
        )
        fit = fit_of(result)
        for message in fit.warnings:
            warnings.warn(message, BmodWarning, stacklevel=2)
        return fit

    def _fit(
        self,
        result: sampling.Draws,
        chosen: Backend,
        settings: Any,
        engine: Engine,
        threads: int | None,
        began: float,
        ess: int,
    ) -> Fit:
        variables, failures = self._generate(result)
        run = Run(
            model=self._source.name,
            source=self._source.text,
            includes=dict(self._source.includes),
            backend=chosen.name,
            engine=engine,
            options={option.name: getattr(settings, option.name) for option in describe_options(chosen)},
            choices=dict(result.choices),
            chains=result.positions.shape[0],
            draws=result.positions.shape[1],
            warmup=result.warmup,
            seed=result.seed,
            data_seed=self._seed,
            gradient_evaluations=int(result.gradient_evaluations),
            seconds=time.perf_counter() - began,
            markov=result.markov,
            findings=list(result.findings),
            notes=list(self._bound.notes),
            weights=self._bound.weights,
        )
        data_axes = {name: fitting(self._axes.get(name, ()), each.shape) for name, each in self._data.items()}
        fit = Fit(
            run, variables, result.stats, self._data, result.extras, (), threads, data_axes, self._labels
        )
        fit.doubts = (
            *(judge(fit, result.positions, ess) if result.markov else ()),
            *result.doubts,
            *failures,
        )
        return fit

    def _generate(self, result: sampling.Draws) -> tuple[dict[str, Variable], list[Doubt]]:
        chains, draws, dim = result.positions.shape
        count = chains * draws
        generated = self._compiled.generate(
            result.positions.reshape(count, dim), np.random.default_rng(result.seed)
        )
        variables = {}
        for output in self._compiled.outputs:
            values: NDArray[Any] = generated.values[output.name].reshape(chains, draws, *output.shape)
            if output.is_int and not np.isnan(values).any():
                values = values.astype(np.int64)
            axes = fitting(self._axes.get(output.name, ()), output.shape)
            variables[output.name] = Variable(output.block, values, axes)
        if (first := generated.first_failure) is None:
            return variables, []
        message = (
            f"The generated quantities failed in {generated.failures} of {count} draws, and are NaN there. "
            f"The first failure{f', at {first.span}' if first.span else ''}: {first.message}"
        )
        return variables, [Doubt(message, severe=generated.failures == count)]

    def _point(self, x: ArrayLike) -> Array:
        self._check_shape(np.shape(x))
        return np.ascontiguousarray(x, np.float64)

    def _check_shape(self, shape: tuple[int, ...]) -> None:
        if shape != (self.dim,):
            raise BmodError(
                f"x must be a vector of {self.dim} unconstrained values, but has the shape {shape}"
            )
