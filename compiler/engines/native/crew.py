"""The threads that help one context with the blocks of its long loops.

They are Python threads that stay in generated code, without the GIL, and sleep on Python's own locks, which
need no GIL either. The caller takes blocks like any helper, and waits only for blocks that are under way: a
helper that gets no core, or that a fork has left behind, holds up nothing.
"""

import ctypes
import threading
import weakref
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .jit import lasting

# The words of a crew. After them comes a seat for each helper: its alarm, and whether that has been rung.
_WORDS = (
    "dispatch",
    "done",
    "helpers",
    "dismissed",
    "task",
    "captured",
    "count",
    "open",
    "unfinished",
    "failure",
)
_FIELDS = "\n".join(f"%{name} = getelementptr i64, ptr %crew, i64 {k}" for k, name in enumerate(_WORDS))

# `failure` has the least block that failed, and below it that block's status. Blocks are taken in order, so
# all earlier ones run, and the status is the one that a single thread would meet.
_CODE = f"""
declare i32 @PyThread_acquire_lock(ptr, i32)
declare void @PyThread_release_lock(ptr)

; Takes blocks while there are any, and says whether it finished the last.
define internal i1 @work(ptr %crew, ptr %context) nounwind {{
{_FIELDS}
br label %take
take:
%left = atomicrmw sub ptr %open, i64 1 seq_cst
%any = icmp sgt i64 %left, 0
br i1 %any, label %consider, label %leave
consider:
%blocks = load i64, ptr %count
%block = sub i64 %blocks, %left
%rank = shl i64 %block, 32
%first = load atomic i64, ptr %failure seq_cst, align 8
%needed = icmp ult i64 %rank, %first
br i1 %needed, label %run, label %finish
run:
%function = load ptr, ptr %task
%values = load ptr, ptr %captured
%status = call i32 %function(ptr %context, ptr %values, i64 %block)
%fine = icmp eq i32 %status, 0
br i1 %fine, label %finish, label %fail
fail:
%wide = zext i32 %status to i64
%mine = or i64 %rank, %wide
atomicrmw umin ptr %failure, i64 %mine seq_cst
br label %finish
finish:
%remaining = atomicrmw sub ptr %unfinished, i64 1 seq_cst
%last = icmp eq i64 %remaining, 1
br i1 %last, label %leave, label %take
leave:
ret i1 %any
}}

define void @wake(ptr %crew, i64 %wanted) nounwind {{
entry:
br label %next
next:
%k = phi i64 [0, %entry], [%following, %look], [%following, %ring]
%more = icmp slt i64 %k, %wanted
br i1 %more, label %look, label %leave
look:
%following = add i64 %k, 1
%seats = getelementptr i64, ptr %crew, i64 {len(_WORDS)}
%seat = getelementptr [2 x i64], ptr %seats, i64 %k
%rung = getelementptr i64, ptr %seat, i64 1
%was = atomicrmw xchg ptr %rung, i64 1 seq_cst
%already = icmp ne i64 %was, 0
br i1 %already, label %next, label %ring
ring:
%alarm = load ptr, ptr %seat
call void @PyThread_release_lock(ptr %alarm)
br label %next
leave:
ret void
}}

define i32 @dispatch(ptr %crew, ptr %context, ptr %function, ptr %values, i64 %blocks) nounwind {{
{_FIELDS}
store ptr %function, ptr %task
store ptr %values, ptr %captured
store i64 %blocks, ptr %count
store i64 %blocks, ptr %unfinished
store i64 {-(2**32)}, ptr %failure
store atomic i64 %blocks, ptr %open seq_cst, align 8
%all = load i64, ptr %helpers
%spare = sub i64 %blocks, 1
%few = icmp slt i64 %spare, %all
%wanted = select i1 %few, i64 %spare, i64 %all
call void @wake(ptr %crew, i64 %wanted)
%last = call i1 @work(ptr %crew, ptr %context)
br i1 %last, label %leave, label %wait
wait:
%lock = load ptr, ptr %done
call i32 @PyThread_acquire_lock(ptr %lock, i32 1)
br label %leave
leave:
%first = load atomic i64, ptr %failure seq_cst, align 8
%status = trunc i64 %first to i32
ret i32 %status
}}

define void @serve(ptr %crew, ptr %context, ptr %seat) nounwind {{
{_FIELDS}
%alarm = load ptr, ptr %seat
%rung = getelementptr i64, ptr %seat, i64 1
%lock = load ptr, ptr %done
br label %sleep
sleep:
call i32 @PyThread_acquire_lock(ptr %alarm, i32 1)
store atomic i64 0, ptr %rung seq_cst, align 8
%flag = load atomic i64, ptr %dismissed seq_cst, align 8
%going = icmp eq i64 %flag, 0
br i1 %going, label %help, label %leave
help:
%last = call i1 @work(ptr %crew, ptr %context)
br i1 %last, label %report, label %sleep
report:
call void @PyThread_release_lock(ptr %lock)
br label %sleep
leave:
ret void
}}
"""

_POINTER = ctypes.c_void_p
_new_lock = ctypes.PYFUNCTYPE(_POINTER)(("PyThread_allocate_lock", ctypes.pythonapi))
_acquire = ctypes.PYFUNCTYPE(ctypes.c_int, _POINTER, ctypes.c_int)(
    ("PyThread_acquire_lock", ctypes.pythonapi)
)
_free_lock = ctypes.PYFUNCTYPE(None, _POINTER)(("PyThread_free_lock", ctypes.pythonapi))


class Crew:
    """Its first word is `i32 (ptr crew, ptr context, ptr task, ptr captured, i64 blocks)`, which runs a loop.

    The helpers leave when this object is dropped.
    """

    def __init__(self, contexts: Sequence[int]) -> None:
        """Each helper works in one of these."""
        library = lasting(_CODE)
        words = np.zeros(len(_WORDS) + 2 * len(contexts), np.int64)
        done, *alarms = locks = [_new_lock() for _ in range(1 + len(contexts))]
        for lock in locks:
            _acquire(lock, 0)
        words[:3], words[len(_WORDS) :: 2] = (library.address("dispatch"), done, len(contexts)), alarms
        self.address: int = words.ctypes.data
        wake = ctypes.CFUNCTYPE(None, _POINTER, ctypes.c_int64)(library.address("wake"))
        serve = ctypes.CFUNCTYPE(None, _POINTER, _POINTER, _POINTER)(library.address("serve"))

        def dismiss() -> None:
            words[_WORDS.index("dismissed")] = 1
            wake(words.ctypes, len(alarms))

        weakref.finalize(words, _free, locks).atexit = False
        weakref.finalize(self, dismiss).atexit = False
        for k, context in enumerate(contexts):
            seat: NDArray[np.int64] = words[len(_WORDS) + 2 * k :]
            arguments = words.ctypes, context, seat.ctypes  # These keep the words alive.
            threading.Thread(target=serve, args=arguments, name="bmod-helper", daemon=True).start()


def _free(locks: Sequence[int]) -> None:
    for lock in locks:
        _free_lock(lock)
