"""The only module that imports Numba: from a kernel to a C function, and on to object code."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import accumulate, count
from typing import Any, NamedTuple

import llvmlite.binding as llvm
import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.extending import intrinsic, overload, register_jitable
from numpy.random import Generator

from bmod.grammar.processor import C_MATHS

from . import language, machine
from .arguments import Layout

# Without Numba's runtime, a function that allocates fails to compile.
# Numba would optimise each function, and again in every caller. `object_code` does so once for all.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "_dbg_optnone": True}

# A function of Numba's takes places for its result and its exception, and returns 0 unless it raised.
_CALLER = f"""
declare i32 @numba_kernel(ptr, ptr, ptr)
define i64 @{machine.ENTRY}(ptr %words) nounwind {{
%result = alloca i64
%exception = alloca ptr
%status = call i32 @numba_kernel(ptr %result, ptr %exception, ptr %words)
%returned = icmp eq i32 %status, 0
%value = load i64, ptr %result
%answer = select i1 %returned, i64 %value, i64 {machine.RAISED}
ret i64 %answer
}}
"""


class _BitGenerator(NamedTuple):
    """What a `Generator` becomes inside a kernel."""

    next_double: int
    state: int
    fill_normal: int
    bit_generator: int


def compile_entry(kernel: Callable[..., int], layout: Layout) -> Any:
    """A Numba `cfunc` that unpacks the table of words and calls `kernel`."""
    for function in language.functions_behind(kernel):
        _register(function)
    names = {"kernel": kernel, "array_at": _array_at, "__name__": __name__}
    words = (f"words[{index}]" for index in count())
    arguments = ", ".join(_unpacking(member, words, names) for member in layout.members)
    entry = eval(f"lambda words: kernel({arguments})", names)
    cpu_target.target_context.codegen()  # Made now, so that the user's own Numba code keeps its level.
    with global_compiler_lock:
        level, numba.config.OPT = numba.config.OPT, type(numba.config.OPT)(0)
        try:
            return numba.cfunc(types.int64(types.CPointer(types.int64)), **_OPTIONS)(entry)
        finally:
            numba.config.OPT = level


def object_code(entry: Any) -> tuple[bytes, bool]:
    """The optimised code, and whether another process could load it, with only the C library."""
    module = llvm.parse_assembly(entry.inspect_llvm().replace("noinline optnone", "alwaysinline"))
    module.get_function(entry.native_name.removeprefix("cfunc.")).name = "numba_kernel"
    caller = llvm.parse_assembly(_CALLER)
    caller.triple, caller.data_layout = module.triple, module.data_layout
    module.link_in(caller)
    symbols = [*module.functions, *module.global_variables]
    has_addresses = any(symbol.name.startswith("numba.dynamic.globals") for symbol in symbols)
    for symbol in symbols:
        if not symbol.is_declaration and symbol.name != machine.ENTRY and not symbol.name.startswith("llvm."):
            symbol.linkage = "internal"
    # With one symbol left public, Numba's wrapper falls away, and with it all need of Python.
    target = machine.target_machine()
    tuning = llvm.create_pipeline_tuning_options(speed_level=3)
    tuning.loop_vectorization = True
    passes = llvm.create_pass_builder(target, tuning)
    passes.getModulePassManager().run(module, passes)
    needed = (each.name for each in [*module.functions, *module.global_variables] if each.is_declaration)
    stands_alone = all(name in C_MATHS or name.startswith("llvm.") for name in needed)
    return bytes(target.emit_object(module)), stands_alone and not has_addresses


@cache
def _register(function: Callable[..., Any]) -> None:
    register_jitable(**language.jit_options(function), **_OPTIONS)(function)


def _unpacking(layout: Layout, words: Iterator[str], names: dict[str, Any]) -> str:
    """The expression that rebuilds an argument, the reverse of `arguments.flatten`."""

    def named(value: object) -> str:
        names[name := f"name{len(names)}"] = value
        return name

    if layout.kind is int:
        return next(words)
    if layout.kind is Generator:
        return f"{named(_BitGenerator)}({', '.join(next(words) for _ in _BitGenerator._fields)})"
    if layout.kind is np.ndarray:
        address, shape = next(words), "".join(f"{next(words)}, " for _ in range(layout.ndim))
        return f"array_at({address}, ({shape}), {named(layout.dtype)})"
    members = "".join(f"{_unpacking(member, words, names)}, " for member in layout.members)
    return f"{'' if layout.kind is tuple else named(layout.kind)}({members})"


def _array_typing(_: Any, address: Any, shape: Any, dtype: Any) -> Any:
    """An intrinsic like `numba.carray`, which itself needs Numba's runtime."""
    array_type = types.Array(dtype.dtype, len(shape), "C")

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(array_type)(context, builder)
        sizes = cgutils.unpack_tuple(builder, arguments[1])
        item_size = context.get_constant(
            types.intp, context.get_abi_sizeof(context.get_data_type(dtype.dtype))
        )
        strides = list(accumulate(sizes[:0:-1], builder.mul, initial=item_size))[::-1]
        data = builder.inttoptr(arguments[0], array.data.type)
        context.populate_array(
            array, data=data, shape=sizes, strides=strides, itemsize=item_size, meminfo=None
        )
        return array._getvalue()

    return array_type(address, shape, dtype), emit


def _c_caller(result: Any) -> Any:
    """An intrinsic that calls the C function at an address with a tuple of addresses."""

    def typing(_: Any, function: Any, addresses: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            pointer = context.get_value_type(types.voidptr)
            pointers = [
                builder.inttoptr(builder.extract_value(arguments[1], index), pointer)
                for index in range(len(addresses))
            ]
            prototype = ir.FunctionType(context.get_value_type(result), [pointer] * len(pointers))
            return builder.call(builder.inttoptr(arguments[0], prototype.as_pointer()), pointers)

        return result(function, addresses), emit

    return intrinsic(typing)


_array_at = intrinsic(_array_typing)
_call_for_int, _call_for_float = _c_caller(types.int32), _c_caller(types.float64)

overload(language.evaluate, jit_options=_OPTIONS, strict=False)(
    lambda model, x, value, gradient: (
        lambda model, x, value, gradient: _call_for_int(
            model.function, (model.context, x.ctypes.data, value.ctypes.data, gradient.ctypes.data)
        )
    )
)
overload(language.uniform, jit_options=_OPTIONS, strict=False)(
    lambda rng: lambda rng: _call_for_float(rng.next_double, (rng.state,))
)
overload(language.fill_normal, jit_options=_OPTIONS, strict=False)(
    lambda rng, out: (
        lambda rng, out: _call_for_int(rng.fill_normal, (rng.bit_generator, len(out), out.ctypes.data))
    )
)
