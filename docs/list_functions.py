"""Prints the function reference, from the library's own tables. `make docs` keeps it as `functions.md`."""

from collections import defaultdict
from collections.abc import Iterable

from bmod.compiler.checking import names
from bmod.compiler.library import OVERLOADS, Overload
from bmod.compiler.library.distributions.family import FAMILIES, Family
from bmod.compiler.library.domains import Domain

SUFFIXES = (*names.DENSITIES, "_cdf", "_lcdf", "_lccdf", "_rng")
INTRODUCTION = """\
# Functions

<!-- Written by `make docs`. Do not edit. -->

Every built-in function, with the meaning that it has in the Stan Functions Reference. Those marked † are
bmod's own, and a program may define them itself. [The language](language.md) lists what differs or is
missing. Operators are here under names such as `add`, `multiply` and `elt_divide`.

| Word | Stands for |
|---|---|
| `ints`, `reals` | A scalar, or a one-dimensional container of such scalars. |
| `vectors` | A vector or row vector, or an array of either. |
| `integers`, `numbers` | A scalar or any container, of integers or of any numbers. |
| `complexes` | A complex number, or any container of them. |
| `T`, `U` | Any type without tuples or complex numbers; any with them. Each is the same at every mention. |
| `V` | A vector or row vector, the same at every mention. |
| `function`, `...` | The name of one of your functions; any further arguments, which are passed on to it. |
| `data` | The value must not depend on the parameters. |

Where no result is shown, its shape follows from those of the arguments.
"""


def table(title: str, columns: str, rows: Iterable[Iterable[str]], note: str = "") -> str:
    lines = [columns, " | ".join(["---"] * (columns.count("|") + 1)), *map(" | ".join, rows)]
    return "\n\n".join(filter(None, [f"## {title}", note, "\n".join(f"| {line} |" for line in lines)])) + "\n"


def marked(name: str) -> str:
    return f"`{name}`" + "†" * names.is_extra(name)


def signature(overload: Overload) -> str:
    result = f" → {overload.result}" if isinstance(overload.result, str) else ""
    return f"`{str(overload).removeprefix(overload.name)}{result}`"


def by_signature(functions: Iterable[str]) -> list[tuple[str, str]]:
    """A row for each function, shared with any others that have the same signatures."""
    groups = defaultdict(list)
    for name in sorted(functions, key=str.lower):
        groups["<br>".join(dict.fromkeys(map(signature, OVERLOADS[name])))].append(marked(name))
    return [(", ".join(group), signatures) for signatures, group in groups.items()]


def interval(domain: Domain) -> str:
    low, high = (domain.floor or f"{domain.low:g}", domain.ceiling or f"{domain.high:g}")
    if domain.kind is int:
        return f"{{{low}..{high}}}".replace("inf", "∞")
    return f"{domain.ends[0]}{low}, {high}{domain.ends[1]}".replace("inf", "∞")


def family_row(family: Family) -> tuple[str, ...]:
    parameters = (f"`{name.rstrip('_')}` {interval(each)}" for name, each in family.parameters.items())
    functions = (
        f"`{suffix}`" + "†" * (names.is_extra(family.name + suffix) and not names.is_extra(family.name))
        for suffix in SUFFIXES
        if family.name + suffix in OVERLOADS
    )
    return marked(family.name), interval(family.support), ", ".join(parameters), " ".join(functions)


def reference() -> str:
    distributions = {name for name in OVERLOADS if name.endswith(SUFFIXES)}
    others = {name for name in distributions if names.family(name) not in FAMILIES}
    solvers = {name for name, overloads in OVERLOADS.items() if overloads[0].callee}
    transforms = {name for name in OVERLOADS if name.endswith(("_jacobian", "_constrain", "_unconstrain"))}
    plain = OVERLOADS.keys() - distributions - solvers - transforms
    columns = "Names | Signatures"
    return "\n".join(
        [
            INTRODUCTION,
            table(
                "Univariate distributions",
                "Family | Outcome | Parameters | Functions",
                (family_row(FAMILIES[name]) for name in sorted(FAMILIES)),
                "Each argument is `reals`, or `ints` where its range is in braces.",
            ),
            table("Other distributions", columns, by_signature(others)),
            table("Scalars, arrays and matrices", columns, by_signature(plain)),
            table("Transforms", columns, by_signature(transforms)),
            table("Solvers and other higher-order functions", columns, by_signature(solvers)),
        ]
    )


if __name__ == "__main__":
    print(reference(), end="")
