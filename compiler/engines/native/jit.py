"""LLVM text to machine code in this process."""

import ctypes
import threading
from functools import cache

import llvmlite.binding as llvm

from bmod.grammar.processor import Processor, host

_LOCK = threading.Lock()  # LLVM's table of symbols is one for the process.
_LASTING: dict[str, Library] = {}


def optimised(text: str, machine: llvm.TargetMachine, optimise: bool) -> llvm.ModuleRef:
    module = llvm.parse_assembly(text)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    if optimise:
        # Our own passes have done what needs knowledge of the model; LLVM's full pipeline adds only time.
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    return module


class Library:
    """Compiled functions, which live as long as this object."""

    def __init__(self, text: str, processor: Processor, optimise: bool) -> None:
        with _LOCK:
            machine = processor.machine(2 * optimise)
            module = optimised(text, machine, optimise)
            for function in module.functions:
                if function.is_declaration and (address := _borrowed(function.name)):
                    llvm.add_symbol(function.name, address)
            self._engine = llvm.create_mcjit_compiler(module, machine)
            self._engine.finalize_object()

    def address(self, name: str) -> int:
        return int(self._engine.get_function_address(name))


def lasting(text: str) -> Library:
    """A library that is never dropped. With `cache`, the loser of a race would be, while its code ran."""
    return _LASTING.get(text) or _LASTING.setdefault(text, Library(text, host(), optimise=False))


@cache
def _borrowed(name: str) -> int | None:
    """The address of a function of Python's, NumPy's or SciPy's. LLVM finds the C library's itself."""
    if name.startswith("PyThread_"):
        return ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p).value
    if name.startswith("random_"):
        from numpy.random import _generator

        return ctypes.cast(ctypes.CDLL(_generator.__file__)[name], ctypes.c_void_p).value
    if name.startswith("scipy_"):
        from scipy.linalg import cython_blas, cython_lapack

        capsule = (cython_blas.__pyx_capi__ | cython_lapack.__pyx_capi__)[name.removeprefix("scipy_")]
        name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
            ("PyCapsule_GetName", ctypes.pythonapi)
        )
        pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        return int(pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name_of(capsule)))
    return None
