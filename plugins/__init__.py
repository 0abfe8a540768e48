"""The contract between bmod and its inference backends, and a kit that any backend may use."""

from bmod.grammar.errors import BmodError

from .backend import Approximated, Approximation, Backend, Batch, Chains, Doubt, Report, Sampler
from .discovery import Registry, discover
from .hooks import hookimpl
from .options import Option, OptionError, build_options, describe_options, option
from .target import Array, Layer, Minibatch, Native, Target

__all__ = [
    "Approximated",
    "Approximation",
    "Array",
    "Backend",
    "Batch",
    "BmodError",
    "Chains",
    "Doubt",
    "Layer",
    "Minibatch",
    "Native",
    "Option",
    "OptionError",
    "Registry",
    "Report",
    "Sampler",
    "Target",
    "build_options",
    "describe_options",
    "discover",
    "hookimpl",
    "option",
]
