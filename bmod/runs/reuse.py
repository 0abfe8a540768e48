"""One compilation for many data sets."""

import threading
from collections.abc import Collection, Hashable

from bmod.compiler import CompiledModel, binding
from bmod.compiler.checking.typed import Program


class SharedCode:
    """The code depends on no data set's values, so a result is the same whichever came first."""

    def __init__(self) -> None:
        self._first: dict[Hashable, list[tuple[Program, CompiledModel]]] = {}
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
        with self._lock:
            # One look-up, since comparing two forms takes as long as a small fit's preparation.
            known = self._first.setdefault((form, tuple(ranges.values()), jacobian), [])
            if not known:
                known.append((program, CompiledModel(program, data, seed, jacobian=jacobian, ranges=ranges)))
                return known[0][1]
        checked, first = known[0]
        return CompiledModel(checked, data, seed, like=first)
