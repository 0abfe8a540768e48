"""Distribution statements, and their truncation."""

from bmod.grammar import ast

from ..types import INT, REAL, Type
from . import calls, messages, names, typed
from .context import Context
from .expressions import check_all, check_as
from .overloading import Candidate, choose


def check_tilde(node: ast.Tilde, context: Context) -> typed.Tilde:
    context.require("_lp", "a '~' statement", node.span)
    family = node.family
    densities, masses = (context.functions.named(family.text + suffix) for suffix in names.DENSITIES)
    if not densities and not masses:
        raise messages.unknown_distribution(family, context.functions.all_names())
    arguments = check_all((node.outcome, *node.arguments), context)
    # A mass function that fits wins, however few promotions a density would need.
    is_discrete = choose(masses, tuple(argument.type for argument in arguments), family.span)
    candidates = masses if is_discrete else densities + masses
    density = calls.apply(family, candidates, arguments, node.span, context)
    if not node.truncation or not (node.truncation.lower or node.truncation.upper):
        return typed.Tilde(node.span, density, None)
    return typed.Tilde(node.span, density, _truncation(node.truncation, family.text, density, context))


def _truncation(
    node: ast.Truncation, family: str, density: typed.LibraryCall | typed.UserCall, context: Context
) -> typed.Truncation:
    if density.arguments[0].type.is_compound:
        raise messages.not_real("a truncated outcome", density.arguments[0])
    is_users = isinstance(density, typed.UserCall)
    outcome, *parameters = (argument.type for argument in density.arguments)
    types = (_scalar(outcome), *(parameters if is_users else map(_scalar, parameters)))

    def cdf(suffix: str, needed: bool) -> Candidate | None:
        name = family + suffix
        candidates = context.functions.defined.get(name, []) if is_users else context.functions.named(name)
        choice = choose(candidates, types, node.span)
        if choice and (choice.parameters == types or not isinstance(choice.callee, typed.Function)):
            return choice.callee
        if needed or is_users:  # Stan asks for both, whichever side is cut.
            raise messages.no_cdf(family, name, types, node.span)
        return None

    lcdf, lccdf = cdf("_lcdf", bool(node.upper)), cdf("_lccdf", bool(node.lower))
    role = f"a truncation bound of '{family}'"
    lower, upper = (
        check_as(types[0], role, end, context) if end else None for end in (node.lower, node.upper)
    )
    return typed.Truncation(lower, upper, lcdf, lccdf)


def _scalar(type: Type) -> Type:
    return INT if type.is_int else REAL
