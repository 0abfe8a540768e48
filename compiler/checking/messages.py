"""Everything that the checker says, in one place so that it speaks with one voice."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from difflib import get_close_matches

from bmod.grammar import ast
from bmod.grammar.errors import BmodError, CompileError, did_you_mean
from bmod.grammar.source import Span

from ..library import Overload
from ..library.distributions.family import FAMILIES
from ..types import INT, MATRIX, REAL, ROW_VECTOR, VECTOR, VOID, Type
from . import foreign, names
from .typed import Expression, Function, Symbol, Variable

_MOST_SIGNATURES = 8
_REMOVED = {
    "increment_log_prob": "target += ...",
    "get_lp": "target()",
    "if_else": "condition ? a : b",
    "cov_exp_quad": "gp_exp_quad_cov",
    "fabs": "abs",
    "multiply_log": "lmultiply",
    "binomial_coefficient_log": "lchoose",
}
_LEFT_OUT = {  # Stan's own functions, by the pattern of their names.
    r"dae(_tol)?|laplace_(marginal|latent)\w*|generate_laplace_options": (
        "Stan has it, but it is not supported yet"
    ),
    r"integrate_1d_gauss_kronrod(_tol)?|student_t_qf": "it is newer than Stan 2.39",
}
_REMOVED_SUFFIXES = {"_ccdf_log": ("_lccdf",), "_cdf_log": ("_lcdf",), "_log": names.DENSITIES}


def _either(options: Iterable[object]) -> str:
    return " or ".join(map(str, options))


def _listed(types: Iterable[Type]) -> str:
    return f"({', '.join(map(str, types))})"


def _signature(candidate: Overload | Function) -> str:
    if isinstance(candidate, Overload):
        return str(candidate)
    return candidate.name + _listed(parameter.type for parameter in candidate.parameters)


def _lines(heading: str, lines: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(lines))
    more = [f"and {len(distinct) - _MOST_SIGNATURES} more"] if len(distinct) > _MOST_SIGNATURES else []
    return "\n  ".join([heading, *distinct[:_MOST_SIGNATURES], *more])


def _place(span: Span, seen_from: Span) -> str:
    return f"line {span.line}" + ("" if span.source == seen_from.source else f" of {span.source.name}")


def _nearest_function(name: str, known: Iterable[str]) -> str | None:
    """The name may be right, and one of Stan's that the library lacks."""
    reason = next((reason for pattern, reason in _LEFT_OUT.items() if re.fullmatch(pattern, name)), None)
    return reason or did_you_mean(name, get_close_matches(name.lower(), known, cutoff=0.8))


def unsupported(feature: str, span: Span) -> CompileError:
    return CompileError(
        f"{feature} are only in the block form", span, "'bmod expand' writes a model in that form"
    )


# Names


def undeclared(name: ast.Name, visible: Iterable[str], is_built_in: bool) -> CompileError:
    if name.text == "lp__":
        return CompileError("'lp__' was removed from Stan", name.span, "use 'target +=' or 'target()'")
    hint = did_you_mean(name.text, visible)
    if is_built_in and not hint:
        hint = f"there is a function of that name, which is called as '{name.text}(...)'"
    if name.text in ("true", "false"):
        hint = "write 1 for true and 0 for false"
    return CompileError(f"'{name.text}' is not declared", name.span, hint)


def redeclared(name: ast.Name, earlier: Symbol) -> CompileError:
    message = f"'{name.text}' is already declared, on {_place(earlier.span, name.span)}"
    return CompileError(message, name.span, "choose another name; one variable cannot hide another")


def reserved(name: ast.Name) -> CompileError:
    if name.text.endswith("__"):
        return CompileError("names that end in '__' are reserved", name.span, "choose another name")
    return CompileError(f"'{name.text}' is a reserved word", name.span, "choose another name")


def unnormalised_name(name: ast.Name) -> CompileError:
    hint = f"a function '{names.normalised(name.text)}' can also be called as '{name.text}'"
    return CompileError(f"a name cannot be declared with the suffix '{name.text[-6:]}'", name.span, hint)


# Expressions


def wrong_type(role: str, wanted: Iterable[Type], found: Expression) -> CompileError:
    return CompileError(f"{role} must be {_either(wanted)}, but this is {found.type}", found.span)


def bad_condition(found: Expression) -> CompileError:
    hint = "compare it with something, as in 'x != 0'" if found.type == REAL else None
    return CompileError(f"a condition must be int, but this is {found.type}", found.span, hint)


def int_too_large(span: Span, largest: int) -> CompileError:
    return CompileError(f"an int cannot be larger than {largest}", span, "add '.0' to make it a real")


def bad_operands(operator: str, given: Sequence[Type], span: Span) -> CompileError:
    hint = None
    if operator in ("*", "/") and given[0] == given[-1] in (VECTOR, ROW_VECTOR):
        product = ", and dot_product gives the inner product" if operator == "*" else ""
        hint = f"'.{operator}' works element by element{product}"
    elif {*given} == {VECTOR, ROW_VECTOR}:
        hint = "transpose one of them with '"
    elif any(type.dims for type in given):
        hint = "arrays have no arithmetic; use a loop, or convert with to_vector or to_matrix"
    elif operator in ("%", "%/%") and REAL in given:
        hint = "it takes ints; for reals use fmod, or floor(a / b)"
    shown = "the transpose" if operator == "'" else f"'{operator}'"
    return CompileError(f"{shown} is not defined for {' and '.join(map(str, given))}", span, hint)


def mixed_types(what: str, earlier: Type, found: Expression) -> CompileError:
    return CompileError(f"{what} must have one type, but are {earlier} and {found.type}", found.span)


def bad_row_element(found: Expression) -> CompileError:
    hint = "transpose it with ', or join vectors with append_col" if found.type == VECTOR else None
    message = f"the elements of '[...]' must be all scalars or all row vectors, but this is {found.type}"
    return CompileError(message, found.span, hint)


def too_many_indices(operand: Expression, count: int, span: Span) -> CompileError:
    rank = operand.type.rank
    limit = f"takes at most {rank} {'index' if rank == 1 else 'indices'}, not {count}"
    return CompileError(
        f"'{operand.span.text}' is {operand.type}, which {limit if rank else 'cannot be indexed'}", span
    )


def not_a_tuple(operand: Expression, span: Span) -> CompileError:
    hint = "choose an element of the array first" if operand.type.members else None
    return CompileError(f"only a tuple has numbered slots, but this is {operand.type}", span, hint)


def no_such_slot(operand: Expression, span: Span) -> CompileError:
    count = len(operand.type.members)
    return CompileError(
        f"the slots of '{operand.span.text}' go from 1 to {count}, as it is {operand.type}", span
    )


def not_real(role: str, found: Expression) -> CompileError:
    hint = "take get_real, get_imag or abs of it" if found.type.is_complex else None
    return CompileError(f"{role} must be real-valued, but this is {found.type}", found.span, hint)


# Calls


def not_callable(name: ast.Name) -> CompileError:
    hint = "index with '[', and multiply with '*'"
    return CompileError(f"'{name.text}' is a variable, not a function", name.span, hint)


def unknown_function(name: ast.Name, known: Collection[str]) -> CompileError:
    text = name.text
    if text in _REMOVED:
        return CompileError(f"'{text}' was removed from Stan", name.span, f"write '{_REMOVED[text]}'")
    for old, suffixes in _REMOVED_SUFFIXES.items():
        for modern in (text.removesuffix(old) + suffix for suffix in suffixes):
            if text.endswith(old) and modern in known:
                message = f"the suffix '{old}' was removed from Stan"
                return CompileError(message, name.span, f"write '{modern}(y | ...)'")
    family = names.family(text) if text.endswith((*names.CONDITIONED, "_rng")) else text
    relatives = [family + suffix for suffix in (*names.CONDITIONED, "_rng") if family + suffix in known]
    hint = foreign.function_hint(text) or _nearest_function(text, known)
    if relatives:
        hint = f"for '{family}' there is {', '.join(relatives)}"
        hint += f"; to give a variable that distribution, write '~ {text}(...)'" * (family == text)
    return CompileError(f"bmod has no function '{text}'", name.span, hint)


def no_signature(
    name: ast.Name, given: Sequence[Type], candidates: Sequence[Overload | Function]
) -> CompileError:
    likeliest = sorted(candidates, key=lambda candidate: abs(len(candidate.parameters) - len(given)))
    hint = _lines("it takes", map(_signature, likeliest))
    family = FAMILIES.get(name.text)
    if family and len(given) != len(family.domains):
        hint = f"write '~ {name.text}({', '.join(list(family.domains)[1:])})'"
    if name.text in ("min", "max") and len(given) == 2 and REAL in given:
        hint = f"for two reals, write 'f{name.text}'"
    return CompileError(f"'{name.text}' cannot take the arguments {_listed(given)}", name.span, hint)


def ambiguous_call(rivals: Sequence[Function], given: Sequence[Type], span: Span) -> CompileError:
    hint = _lines("make an int argument real; these fit equally well", map(_signature, rivals))
    return CompileError(f"the call of '{rivals[0].name}' with {_listed(given)} is ambiguous", span, hint)


def stray_bar(name: ast.Name) -> CompileError:
    hint = f"write ','; the bar is for names that end in {', '.join(names.CONDITIONED)}"
    return CompileError(f"'{name.text}' does not take '|'", name.span, hint)


def missing_bar(call: ast.Call) -> CompileError:
    name, outcome = call.function.text, call.arguments[0].span
    return CompileError(
        f"'{name}' needs '|' after its first argument", outcome, f"write '{name}({outcome.text} | ...)'"
    )


def misplaced(what: str, span: Span, blocks: Iterable[str], suffix: str) -> CompileError:
    where = _either(f"'{block}'" for block in blocks)
    return CompileError(
        f"{what} is allowed only in {where}, or in a function whose name ends in '{suffix}'", span
    )


def misplaced_unnormalised(name: ast.Name) -> CompileError:
    message = (
        f"'{name.text}' is allowed only in 'model', or in a function whose name ends in '_lpdf' or '_lpmf'"
    )
    return CompileError(message, name.span, f"write '{names.normalised(name.text)}'")


def not_data(function: str, argument: str, part: Expression) -> CompileError:
    message = f"{argument} of '{function}' must be data, but '{part.span.text}' is not"
    hint = "reals count as data if they come from 'data', 'transformed data' or an argument marked 'data'"
    return CompileError(message, part.span, hint)


def void_as_value(name: ast.Name) -> CompileError:
    return CompileError(f"'{name.text}' is void, so it gives no value", name.span)


def unused_result(name: ast.Name, result: Type) -> CompileError:
    hint = "add it with 'target +='" if name.text.endswith(names.CONDITIONED) else "assign it to a variable"
    return CompileError(f"'{name.text}' returns {result}, which is not used", name.span, hint)


def function_as_value(name: ast.Name) -> CompileError:
    return CompileError(
        f"'{name.text}' is a function, not a variable", name.span, f"call it: '{name.text}(...)'"
    )


def callee_has_effects(name: ast.Name, caller: str) -> CompileError:
    suffix = name.text.removeprefix(names.family(name.text))
    return CompileError(f"'{caller}' cannot take a function whose name ends in '{suffix}'", name.span)


def bad_callee(
    name: ast.Name, caller: str, passed: Sequence[Type], result: Type, candidates: Sequence[Function]
) -> CompileError:
    hint = _lines("it is defined as", (f"{each.result} {_signature(each)}" for each in candidates))
    return CompileError(f"'{caller}' needs a function {result} {name.text}{_listed(passed)}", name.span, hint)


def unknown_distribution(family: ast.Name, known: Collection[str]) -> CompileError:
    text = family.text
    if text.endswith(names.CONDITIONED):
        hint = f"write '~ {names.family(text)}(...)', or 'target += {text}(y | ...)'"
        return CompileError("after '~' a distribution is named without its suffix", family.span, hint)
    if f"{text}_log" in known:
        hint = f"rename '{text}_log' to '{text}_lpdf' or '{text}_lpmf'"
        return CompileError("the suffix '_log' was removed from Stan", family.span, hint)
    families = [names.family(name) for name in known if name.endswith(names.DENSITIES)]
    hint = (
        foreign.distribution_hint(text)
        or _nearest_function(text, families)
        or f"define '{text}_lpdf' or '{text}_lpmf' in the 'functions' block"
    )
    return CompileError(f"bmod has no distribution '{text}'", family.span, hint)


def no_cdf(family: str, cdf: str, types: Sequence[Type], span: Span) -> CompileError:
    return CompileError(f"'{family}' cannot be truncated, since there is no {cdf}{_listed(types)}", span)


# Declarations


def void_variable(type: ast.Type) -> CompileError:
    return CompileError("'void' can only be the whole result of a function", type.span)


def constrained_local(node: ast.Type, plain: Type) -> CompileError:
    hint = f"declare a plain {plain.base}, or declare it at the top level of a block other than 'model'"
    return CompileError("a local variable cannot have a constraint", node.span, hint)


def int_parameter(symbol: Symbol) -> CompileError:
    block = symbol.origin
    hint = (
        "sum a discrete unknown out"
        if block == "parameters"
        else "make it local, by putting it inside braces"
    )
    return CompileError(
        f"'{symbol.name}' is an int, but variables of '{block}' must be real", symbol.span, hint
    )


def value_not_allowed(variable: ast.Declared, block: str) -> CompileError:
    message = f"'{variable.name.text}' cannot be given a value in '{block}'"
    return CompileError(message, variable.span, f"move it to 'transformed {block}'")


def only_declarations(node: ast.Statement, block: str) -> CompileError:
    if isinstance(node, ast.Function):
        return misplaced_function(node.name)
    home = "model" if isinstance(node, ast.Tilde | ast.Increment) else f"transformed {block}"
    return CompileError(f"the '{block}' block holds only declarations", node.span, f"move this to '{home}'")


def wrong_size_count(node: ast.Type, counts: Sequence[int]) -> CompileError:
    if counts == (0,):
        return CompileError(
            f"'{node.base}' takes no size", node.span, f"for an array write 'array[N] {node.base}'"
        )
    message = f"'{node.base}' takes {_either(counts)} size{'s' * (counts[-1] > 1)}, not {len(node.sizes)}"
    return CompileError(message, node.span, f"write '{node.base}[{'N' if counts[0] == 1 else 'M, N'}]'")


def missing_size(node: ast.Type) -> CompileError:
    return CompileError(
        "a size is missing", node.span, "sizes are left out only in the signature of a function"
    )


def size_not_data(variable: Variable) -> CompileError:
    symbol = variable.symbol
    message = f"the size of a block's variable must be data, but '{symbol.name}' is from '{symbol.origin}'"
    return CompileError(message, variable.span, "only a local variable, inside braces, can change its size")


def random_size(span: Span) -> CompileError:
    hint = "draw it into a variable of 'transformed data' first"
    return CompileError("the size of a block's variable cannot be a random draw", span, hint)


def bounded_structure(node: ast.Type) -> CompileError:
    return CompileError(f"'{node.base}' has its own constraint, and takes no other", node.bounds[0].span)


def bounded_complex(node: ast.Type) -> CompileError:
    hint = "declare its two parts as reals, and join them with to_complex"
    return CompileError("a complex number cannot have a constraint", node.bounds[0].span, hint)


def unknown_bound(name: ast.Name) -> CompileError:
    message = f"expected 'lower', 'upper', 'offset' or 'multiplier', but found '{name.text}'"
    return CompileError(message, name.span, did_you_mean(name.text, names.BOUNDS))


def repeated_bound(name: ast.Name) -> CompileError:
    return CompileError(f"'{name.text}' is given twice", name.span)


def mixed_bounds(name: ast.Name) -> CompileError:
    return CompileError("'lower' and 'upper' cannot be combined with 'offset' or 'multiplier'", name.span)


def scaled_int(name: ast.Name) -> CompileError:
    return CompileError(f"an int cannot have '{name.text}'", name.span)


# Statements


def bad_assignment(place: str, type: Type, value: Expression) -> CompileError:
    hints = {
        (INT, REAL): "declare it real, or convert with to_int",
        **{
            (each, each.as_complex()): "take get_real, get_imag or abs of it"
            for each in (REAL, VECTOR, MATRIX)
        },
        (VECTOR, ROW_VECTOR): "transpose it with '",
        (ROW_VECTOR, VECTOR): "transpose it with '",
        (VECTOR, REAL.array()): "convert it with to_vector",
        (REAL.array(), VECTOR): "convert it with to_array_1d",
        **{
            (each, scalar): f"fill it with rep_{each}"
            for each in (VECTOR, ROW_VECTOR, MATRIX)
            for scalar in (INT, REAL)
        },
    }
    return CompileError(
        f"cannot assign {value.type} to '{place}', which is {type}", value.span, hints.get((type, value.type))
    )


def not_assignable(span: Span) -> CompileError:
    return CompileError("only a variable, or an indexed part of one, can be assigned to", span)


def read_only(name: ast.Name, symbol: Symbol) -> CompileError:
    kinds = {"argument": "is an argument of the function", "loop": "is the variable of a loop"}
    reason = kinds.get(symbol.origin, f"belongs to the '{symbol.origin}' block")
    return CompileError(
        f"cannot assign to '{name.text}', which {reason}", name.span, "copy it into a new variable"
    )


def nested_multiple_index(span: Span) -> CompileError:
    message = "on the left of an assignment, only the last brackets may hold a range or an array"
    return CompileError(message, span, "put the indices in one pair of brackets")


def assigned_twice(variable: Variable) -> CompileError:
    message = f"'{variable.symbol.name}' cannot be assigned to twice in one statement"
    return CompileError(message, variable.span, "unpack into separate variables, and copy from those")


def indexed_by_itself(variable: Variable) -> CompileError:
    message = f"'{variable.symbol.variable.name}' cannot be assigned to and used in its own index at once"
    return CompileError(message, variable.span, "put the index in a variable first")


def not_a_container(found: Expression) -> CompileError:
    hint = f"to count up to it, write '1:{found.span.text}'" if found.type == INT else None
    return CompileError(f"a loop needs a range or a container, but this is {found.type}", found.span, hint)


def outside_loop(jump: ast.Jump) -> CompileError:
    return CompileError(f"'{jump.kind}' is allowed only in a loop", jump.span)


def return_outside_function(span: Span) -> CompileError:
    return CompileError("'return' is allowed only in a function", span)


def bad_return(function: Function, span: Span) -> CompileError:
    duty = (
        "is void, so it cannot return a value"
        if function.result == VOID
        else f"must return {function.result}"
    )
    return CompileError(f"'{function.name}' {duty}", span)


# Definitions of functions


def misplaced_function(name: ast.Name) -> CompileError:
    return CompileError("a function can be defined only at the top level of the 'functions' block", name.span)


def not_a_function(span: Span) -> CompileError:
    return CompileError(
        "the 'functions' block holds only functions", span, "constants go in 'transformed data'"
    )


def sized_in_signature(node: ast.Type, plain: Type) -> CompileError:
    if node.sizes and not any(node.sizes):
        hint = f"write '{plain.array(len(node.sizes))}'"
        return CompileError("array brackets after the type were removed from Stan", node.span, hint)
    return CompileError(
        "types in a function's signature have no sizes or constraints", node.span, f"write '{plain}'"
    )


def density_result(name: ast.Name, result: Type) -> CompileError:
    return CompileError(
        f"'{name.text}' is a probability function, so it must return real, not {result}", name.span
    )


def density_outcome(name: ast.Name, outcome: Type | None) -> CompileError:
    if not outcome:
        return CompileError(f"'{name.text}' needs its outcome as a first argument", name.span)
    kind, other = ("real", "_lpmf") if outcome.is_discrete else ("int", "_lpdf")
    message = f"the outcome of '{name.text}' must be {kind}-valued, but it is {outcome}"
    return CompileError(message, name.span, f"name it '{names.family(name.text)}{other}'")


def redefined(function: Function, earlier: Function) -> CompileError:
    message = f"{_signature(function)} is already declared, on {_place(earlier.span, function.span)}"
    return CompileError(message, function.span, "overloads must differ in the types of their arguments")


def redefined_built_in(function: Function) -> CompileError:
    hint = "choose another name, or delete the definition to use the built-in one"
    return CompileError(f"{_signature(function)} clashes with a built-in function", function.span, hint)


def never_defined(function: Function) -> CompileError:
    return CompileError(f"{_signature(function)} is declared but never defined", function.span)


def differs_from_declaration(definition: Function, declaration: Function) -> CompileError:
    message = (
        f"'{definition.name}' differs from its declaration on {_place(declaration.span, definition.span)}"
    )
    return CompileError(
        message, definition.span, "the result type and the 'data' qualifiers must be the same"
    )


def may_not_return(function: Function) -> CompileError:
    message = f"'{function.name}' may reach its end without returning {function.result}"
    return CompileError(message, function.span, "end every path with 'return', 'reject' or 'fatal_error'")


# Warnings


def unused_parameter(symbol: Symbol) -> BmodError:
    return BmodError(
        f"the parameter '{symbol.name}' is never used", symbol.span, "give it a prior, or remove it"
    )


def missing_bound(symbol: Symbol, family: str, limits: Mapping[str, str]) -> BmodError:
    bounds = ", ".join(f"{side}={limit}" for side, limit in limits.items())
    message = f"'{symbol.name}' can take values that its distribution '{family}' rules out"
    return BmodError(message, symbol.span, f"declare it with <{bounds}>")
