"""A processor as LLVM sees it. Models and the backends' kernels are both compiled for one."""

import ctypes
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import llvmlite.binding as llvm

_BESSEL = frozenset({"j0", "j1", "y0", "y1"})
# What generated code may call in the C library.
C_MATHS = frozenset(
    {"exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "pow", "sqrt", "hypot", "fmod", "fma"}
    | {"sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh"}
    | {"asinh", "acosh", "atanh", "floor", "ceil", "trunc", "erf", "erfc", "lgamma", "tgamma", *_BESSEL}
)


@dataclass(frozen=True)
class Processor:
    triple: str
    name: str
    features: str

    @property
    def width(self) -> int:
        """The number of reals in a vector register."""
        present = self.features.split(",")
        return 8 if "+avx512f" in present else 4 if "+avx" in present else 2

    def machine(self, level: int) -> llvm.TargetMachine:
        """`level` is how hard the code generator optimises, from 0 to 3."""
        target = llvm.Target.from_triple(self.triple)
        return target.create_target_machine(cpu=self.name, features=self.features, opt=level, jit=True)


@cache
def host() -> Processor:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    if sys.platform == "win32":
        _bind_universal_runtime()
    features = ""
    with suppress(RuntimeError):  # LLVM cannot tell on every platform.
        features = llvm.get_host_cpu_features().flatten()
    return Processor(llvm.get_process_triple(), llvm.get_host_cpu_name(), features)


def _bind_universal_runtime() -> None:
    """Left to itself, LLVM takes a function from whichever C library was loaded last, and finds no Bessel."""
    runtime = ctypes.CDLL("ucrtbase")
    for name in C_MATHS:
        llvm.add_symbol(name, ctypes.cast(runtime["_" * (name in _BESSEL) + name], ctypes.c_void_p).value)
