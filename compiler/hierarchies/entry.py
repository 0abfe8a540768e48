"""The log density in recentred coordinates: the map, the model's own entry, and then the map's adjoint."""

from collections.abc import Callable
from typing import NoReturn

import numpy as np

from ..engines.entries import Entry, Vector
from ..engines.native.context import Context, padded
from ..engines.native.jit import lasting
from ..engines.native.prepared import Routine

_WORDS = ("forward", "backward", "own", "model", "context", "x", "log_jacobian", "slope")
_LOADS = "\n".join(
    f"%{name}.at = getelementptr ptr, ptr %words, i64 {k}\n%{name} = load ptr, ptr %{name}.at"
    for k, name in enumerate(_WORDS)
)
# Where the map fails, it has got far enough for the model to fail too, and to say whether that is fatal.
_COMPOSITION = f"""
define i32 @composed(ptr %words, ptr %y, ptr %value, ptr %gradient) nounwind {{
{_LOADS}
%rows = alloca i64
store i64 1, ptr %rows
%mapped = call i32 %forward(ptr %own, ptr %y, ptr %x, ptr %log_jacobian, ptr %rows)
%status = call i32 %model(ptr %context, ptr %x, ptr %value, ptr %slope)
%either = or i32 %mapped, %status
%failed = icmp ne i32 %either, 0
br i1 %failed, label %failure, label %success
failure:
store double 0xFFF0000000000000, ptr %value
%unexplained = icmp eq i32 %status, 0
%code = select i1 %unexplained, i32 1, i32 %status
ret i32 %code
success:
%density = load double, ptr %value
%volume = load double, ptr %log_jacobian
%sum = fadd double %density, %volume
store double %sum, ptr %value
%last = call i32 %backward(ptr %own, ptr %y, ptr %slope, ptr %gradient)
ret i32 %last
}}
"""


class RecentredEntry(Entry):
    def __init__(
        self,
        dim: int,
        model: Entry,
        routines: tuple[Routine, Routine],
        own: Context,
        to_model: Callable[[Vector], Vector],
    ) -> None:
        """`routines` are the map and its adjoint, which run in the context `own`."""
        self._model, self._routines, self._own, self._to_model = model, routines, own, to_model
        self._scratch = padded(dim), padded(1), padded(dim)
        addresses = [*(each.address for each in routines), own.address, model.function, model.context]
        self._words = np.array([*addresses, *(each.ctypes.data for each in self._scratch)], np.uint64)
        super().__init__(dim, lasting(_COMPOSITION).address("composed"), self._words.ctypes.data)
        self.operations = model.operations + 10 * dim

    def use_threads(self, count: int) -> None:
        self._model.use_threads(count)

    def cancel(self) -> None:
        self._model.cancel()
        self._own.cancel()

    def raise_fault(self, code: int, x: Vector) -> NoReturn:
        self._model.raise_fault(code, x if self._own.cancelled else self._to_model(x))
