"""One compilation for many data sets."""

import threading
from collections.abc import Collection, Hashable

from bmod.compiler import CompiledModel, binding
from bmod.compiler.checking.typed import Program


class SharedCode:
    """The code depends on no data set's values, so a result is the same whichever came first."""

    def __init__(self) -> None:
        self._first: dict[Hashable, tuple[Program, CompiledModel]] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return SharedCode, ()

    def compile(
        self,
        form: Hashable,
        counts: Collection[int],
        program: Program,
        data: binding.Arrays,
        seed: int,
        jacobian: bool = True,
    ) -> CompiledModel:
        """Programs of one `form` are the same. Integers among the `counts` vary, and are not compiled in."""
        ranges = {
            name: (1, 2**31) if 0 < int(data[name]) in counts else limits
            for name, limits in binding.ranges(program, data).items()
        }
        key = form, tuple(ranges.values()), jacobian
        with self._lock:
            if key not in self._first:
                self._first[key] = (
                    program,
                    CompiledModel(program, data, seed, jacobian=jacobian, ranges=ranges),
                )
                return self._first[key][1]
        checked, first = self._first[key]
        return CompiledModel(checked, data, seed, like=first)
