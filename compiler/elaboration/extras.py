"""Stan definitions of the functions that bmod has and Stan lacks."""

from collections.abc import Iterator
from dataclasses import replace

from bmod.grammar import ast
from bmod.grammar.nesting import room_to_recurse
from bmod.grammar.parser import parse
from bmod.grammar.printer import program_text
from bmod.grammar.source import Source

from ..checking import typed
from ..checking.names import family, is_extra
from ..checking.traversal import walk
from ..library import Overload
from ..types import REAL, Type

_ELEMENTWISE = {"softplus": "log1p_exp(x)", "relu": "fmax(x, 0)"}
# The parameters of each half distribution, and the arguments of the whole one.
_HALVES = {
    "half_normal": (["sigma"], "0, sigma"),
    "half_cauchy": (["sigma"], "0, sigma"),
    "half_student_t": (["nu", "sigma"], "nu, 0, sigma"),
}
_OF_SCALARS = {
    "lpdf": "y < 0 ? negative_infinity() : {0}_lpdf(y | {1}) + log(2)",
    "lccdf": "{0}_lccdf(fmax(y, 0) | {1}) + log(2)",
    "lcdf": "log1m_exp({0}_lccdf(fmax(y, 0) | {1}) + log(2))",
    "cdf": "2 * {0}_cdf(fmax(y, 0) | {1}) - 1",
    "rng": "abs({0}_rng({1}))",
}
_COMBINED = {"rng": ("array[{}] real result", "[n] ="), "cdf": ("real result = 1", " *=")}


@room_to_recurse()
def stan_text(program: ast.Program, checked: typed.Program) -> str:
    """The program, with a definition of each extra function for the types that it is called with."""
    calls = dict.fromkeys(_extra_calls(checked))
    text = " ".join(dict.fromkeys(line for call in calls for line in _definitions(*call)))
    (extras,) = parse(Source("extras", f"functions {{ {text} }}")).blocks
    own = [node for block in program.blocks if block.name == "functions" for node in block.body]
    functions = [replace(extras, body=(*extras.body, *own))] if calls or own else []
    return program_text(
        replace(program, blocks=(*functions, *(b for b in program.blocks if b.name != "functions")))
    )


def _extra_calls(program: typed.Program) -> Iterator[tuple[str, tuple[Type, ...]]]:
    bodies = [program.data, program.transformed_data, program.parameters, program.transformed_parameters]
    bodies += [program.model, program.generated_quantities]
    seen = set()
    for node in (node for body in bodies for node in walk(body)):
        if isinstance(node, typed.UserCall | typed.FunctionName) and node.function not in seen:
            seen.add(node.function)
            bodies.append(node.function.body)
        elif (
            isinstance(node, typed.LibraryCall)
            and is_extra(name := node.overload.name)
            and name != "int_divide"
        ):
            yield name, tuple(argument.type for argument in node.arguments)
        elif isinstance(node, typed.Tilde) and node.truncation:
            tail = node.truncation.lcdf or node.truncation.lccdf
            if isinstance(tail, Overload) and is_extra(tail.name):
                types = tuple(argument.type for argument in node.density.arguments)
                yield from ((f"{family(tail.name)}_{suffix}", types) for suffix in ("lcdf", "lccdf"))


def _definitions(name: str, types: tuple[Type, ...]) -> Iterator[str]:
    if name in _ELEMENTWISE:
        yield f"{types[0]} {name}({types[0]} x) {{ return {_ELEMENTWISE[name]}; }}"
        return
    half, _, kind = name.rpartition("_")
    own, whole = _HALVES[half]
    parameters = own if kind == "rng" else ["y", *own]
    body = _OF_SCALARS[kind].format(half.removeprefix("half_"), whole)
    many = [each for each, type in zip(parameters, types, strict=True) if type.rank]
    signature = ", ".join(f"{type} {each}" for each, type in zip(parameters, types, strict=True))
    if many and kind == "lpdf":
        body = body.replace("log(2)", f"size({many[0]}) * log(2)").replace(
            "y <", "min(y) <" if "y" in many else "y <"
        )
        yield f"real {name}({signature}) {{ return {body}; }}"
        return
    yield f"real {name}({', '.join(f'real {each}' for each in parameters)}) {{ return {body}; }}"
    if not many:
        return
    first, *rest = (f"{each}[n]" if each in many else each for each in parameters)
    arguments = ", ".join([first, *rest]) if kind == "rng" else f"{first} | {', '.join(rest)}"
    start, step = _COMBINED.get(kind, ("real result = 0", " +="))
    size = f"size({many[0]})"
    yield (
        f"{REAL.array(kind == 'rng')} {name}({signature}) {{ {start.format(size)}; "
        f"for (n in 1:{size}) result{step} {name}({arguments}); return result; }}"
    )
