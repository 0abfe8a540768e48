import pytest

from bmod.compiler.checking import check
from bmod.compiler.library.registry import OVERLOADS, define
from bmod.compiler.types import REAL
from bmod.grammar.parser import parse
from bmod.grammar.source import Source

DATA = """data {
  int n; real x; vector[3] v; row_vector[3] r; matrix[3, 3] m;
  array[3] int ns; array[3] real xs; array[2, 2] vector[3] vs; array[2] matrix[3, 3] ms;
}
"""


@pytest.fixture
def checked():
    """Checks a program in which "DATA" stands for a block with one variable of each common type."""
    return lambda text: check(parse(Source("model.stan", text.replace("DATA", DATA))))


@pytest.fixture(autouse=True)
def made_up_functions():
    """Two families with CDFs, one without, and `apply_to(f, x, ...)`, which calls `real f(real, ...)`."""
    before = set(OVERLOADS)
    for name in ("spread_lpdf", "spread_lcdf", "spread_lccdf", "uncut_lpdf"):
        define(name, "reals, reals -> real", print)
    for name in ("count_lpmf", "count_lcdf", "count_lccdf"):
        define(name, "ints, reals -> real", print)
    define("apply_to", "function, real, ... -> real", print, callee=lambda types: (types[1:], REAL))
    yield
    for name in OVERLOADS.keys() - before:
        del OVERLOADS[name]
