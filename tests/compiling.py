"""Shortcuts from text to a compiled model, or to the printed IR at a stage."""

import autograd
import numpy as np

from bmod.compiler import CompiledModel, analyse
from bmod.grammar.processor import Processor, host
from bmod.grammar.source import Source

BASELINE = Processor(host().triple, "x86-64", "")
AVX2 = Processor(host().triple, "x86-64-v3", "+avx,+avx2,+fma")
# LLVM splits its wider vectors, so this runs the code for AVX-512 wherever AVX2 does.
WIDE = Processor(host().triple, "x86-64-v3", "+avx,+avx2,+fma,+avx512f,-avx512f")


def processors():
    """Those whose code this machine can run."""
    if not host().triple.startswith("x86_64"):
        return [host()]
    return [host(), BASELINE, *[AVX2, WIDE] * ("+avx2" in host().features.split(","))]


def compiled(text, processor=None, **data):
    data = {name: np.asarray(value) for name, value in data.items()}
    return CompiledModel(analyse(Source("model.bmod", text)), data, processor=processor)


def engines(model):
    return model.native().value_and_grad, autograd.value_and_grad(model.log_joint)
