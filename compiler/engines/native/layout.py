"""What generated code and Python agree on: the fields of a context, and the meaning of a status."""

from dataclasses import dataclass, field
from enum import IntEnum

from ...ir import statements as ir
from ...ir.analysis import Name
from ...ir.values import Kind

# SIMD code may read, and write back unchanged, this many elements on either side of any buffer.
PADDING = 16
DEEPEST_RECURSION = 1000


class Field(IntEnum):
    """Positions in a context, which is an array of 64-bit words."""

    CANCELLED = 0
    SHARED = 1  # The address of the slots in which `prepare` finds its inputs and leaves its results.
    RANDOM = 2
    CALLBACK = 3  # `i32 (i64 number, ptr words)`: has Python carry out one of `Tables.callbacks`.
    # Three regions of scratch memory. Each has its start, its end, and its top during a call of a function.
    HEAP = 4
    TAPE = 7
    PASSED = 10
    CREW = 13  # The address of the threads that help, or 0.
    FAULT_VALUES = 14
    COUNT = 49


REGIONS = (Field.HEAP, Field.TAPE, Field.PASSED)
GROW = -1  # The number of the callback that takes a status, and succeeds if it made room to try again.

CANCELLED = ir.Fault("the evaluation was cancelled", None, "fatal")
OUT_OF_MEMORY = ir.Fault("the model needs more scratch memory than the limit of {limit}", None, "fatal")


@dataclass
class Tables:
    """What the numbers in one model's generated code stand for."""

    slots: dict[Name, int] = field(default_factory=dict)
    faults: list[tuple[ir.Fault, tuple[Kind, ...]]] = field(default_factory=list)
    callbacks: list[ir.Print | ir.Host] = field(default_factory=list)
    full: dict[int, Field] = field(default_factory=dict)  # The statuses that mean that a region is full.
    has_threads: bool = False  # Whether any loop is threaded.

    def status(self, fault: ir.Fault, kinds: tuple[Kind, ...] = ()) -> int:
        """A new status: positive if the fault only rejects the point, and negative if it is fatal."""
        self.faults.append((fault, kinds))
        return -len(self.faults) if fault.severity == "fatal" else len(self.faults)
