"""Every signature that the checker accepts can be lowered to IR, and is in the function reference."""

import subprocess
import sys
from pathlib import Path

import pytest
from library_table import declaration

from bmod.compiler import analyse
from bmod.compiler.checking import names
from bmod.compiler.library import OVERLOADS
from bmod.compiler.lowering import lower
from bmod.compiler.types import (
    COMPLEX,
    COMPLEX_MATRIX,
    COMPLEX_VECTOR,
    FUNCTION,
    INT,
    MATRIX,
    REAL,
    ROW_VECTOR,
    VECTOR,
    Type,
    tuple_of,
)
from bmod.grammar.source import Source

DOCS = Path(__file__).parents[2] / "docs"
ANY = (REAL, VECTOR, ROW_VECTOR, MATRIX, INT, INT.array(), REAL.array(2), VECTOR.array(), MATRIX.array())
GENERIC = {
    "ints": (INT, INT.array()),
    "reals": (REAL, VECTOR),
    "vectors": (VECTOR, ROW_VECTOR, VECTOR.array(), ROW_VECTOR.array()),
    "integers": (INT, INT.array(), INT.array(2)),
    "numbers": (REAL, INT.array(), MATRIX.array()),
    "T": ANY,
    "U": (COMPLEX, COMPLEX_MATRIX, tuple_of(INT, tuple_of(VECTOR, COMPLEX).array())),
    "complexes": (COMPLEX, COMPLEX_VECTOR, COMPLEX_MATRIX.array()),
    "V": (VECTOR, ROW_VECTOR),
    "function": (FUNCTION,),
}


def choices(word):
    brackets, _, base = word.rpartition(" ")
    return [type.array(brackets.count(",") + bool(brackets)) for type in GENERIC.get(base, [Type(base)])]


def representatives(overload):
    """Arguments in which each generic word takes each of its types, and one mix of them."""
    options = [
        choices(word)
        for word in " | ".join(overload.parameters).replace("...", "real | T | U").split(" | ")
        if word
    ]
    rounds = range(max(map(len, options), default=1))
    alike = [tuple(each[k % len(each)] for each in options) for k in rounds]
    mixed = tuple(each[k % len(each)] for k, each in enumerate(options, 1))
    return [types for types in dict.fromkeys([*alike, mixed]) if overload.match(types)]


def sizes(type):
    return ["N"] * type.rank + list(map(sizes, type.members))


def program(overload, types):
    arguments = ["f" if type == FUNCTION else f"a{k}" for k, type in enumerate(types)]
    data = [declaration(t, sizes(t), a) + ";" for a, t in zip(arguments, types, strict=True) if a != "f"]
    function = ""
    if overload.callee:
        passed, result = overload.callee(overload.match(types)[0])
        parameters = ", ".join(f"{type} p{k}" for k, type in enumerate(passed))
        function = f"{result} f({parameters}) {{ {declaration(result, [2] * result.rank, 'r')}; return r; }}"
    listed = ", ".join(arguments).replace(",", " |", overload.name.endswith(names.CONDITIONED))
    block = "transformed parameters" if overload.name.endswith("_jacobian") else "generated quantities"
    head = f"functions {{ {function} }} data {{ int N; {' '.join(data)} }}"
    return f"{head} {block} {{ print({overload.name}({listed})); }}"


@pytest.mark.parametrize("initial", sorted({name[0].lower() for name in OVERLOADS}))
def test_every_signature_lowers(initial):
    overloads = [each for name in OVERLOADS if name[0].lower() == initial for each in OVERLOADS[name]]
    for overload in overloads:
        found = representatives(overload)
        assert found, overload
        for types in found:
            text = program(overload, types)
            assert len(lower(analyse(Source("signature", text)), {}).generate) > 0, text


def test_the_reference_is_current():
    # In a process of its own, where no plugin has added to the library.
    written = subprocess.check_output([sys.executable, "-X", "utf8", DOCS / "list_functions.py"])
    assert written.decode() == (DOCS / "functions.md").read_text("utf-8"), "run `make docs`"
