"""A processor as LLVM sees it. Models and the backends' kernels are both compiled for one."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import llvmlite.binding as llvm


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
    features = ""
    with suppress(RuntimeError):  # LLVM cannot tell on every platform.
        features = llvm.get_host_cpu_features().flatten()
    return Processor(llvm.get_process_triple(), llvm.get_host_cpu_name(), features)
