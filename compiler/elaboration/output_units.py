"""The units of a network's outputs. One that is an outcome's location or scale takes the outcome's own."""

from collections.abc import Iterator, Sequence

from bmod.grammar import ast

from .trees import expression, names

Units = tuple[ast.Expression, ast.Expression]  # A shift and a factor.

# For each family, which argument is its location. The next is its scale.
_LOCATIONS = dict.fromkeys(
    ("normal", "lognormal", "cauchy", "logistic", "double_exponential", "gumbel", "skew_normal"), 0
) | {"student_t": 1}
# With an output of zero, each makes the scale sd(y).
_OF_SOFTPLUS = "sd(y) + log1m_exp(-sd(y))", "fmax(1, sd(y) / 4)"
_OF_SCALE = {"exp": ("log(sd(y))", "1"), "softplus": _OF_SOFTPLUS, "log1p_exp": _OF_SOFTPLUS}


def units(network: ast.Name, width: int, program: Sequence[ast.Statement]) -> list[Units] | None:
    """Those of each output, or None if they all stay as they are."""
    data = {node.name.text for node in program if isinstance(node, ast.Observed)}
    definitions = {
        node.place.text: node.value
        for node in program
        if isinstance(node, ast.Assignment) and isinstance(node.place, ast.Name) and node.operator == "="
    }

    def terms(node: ast.Expression, seen: tuple[str, ...] = ()) -> Iterator[ast.Expression]:
        match node:
            case ast.Parenthesized():
                yield from terms(node.inner, seen)
            case ast.Binary(operator="+" | "-"):
                yield from terms(node.left, seen)
                yield from terms(node.right, seen) if node.operator == "+" else ()
            case ast.Name(text=text) if text in definitions and text not in seen:
                yield from terms(definitions[text], (*seen, text))
            case _:
                yield node

    def uses(tilde: ast.Tilde) -> Iterator[tuple[ast.Expression, tuple[str, str]]]:
        location, scale = tilde.arguments[_LOCATIONS[tilde.family.text] :][:2]
        parts = [*terms(location)]
        # An intercept or an offset beside the output already says where the outcome lies.
        levels = sum(isinstance(part, ast.Name | ast.Number) and part != network for part in parts)
        if names(*parts).isdisjoint(names(tilde.outcome)):  # Or else its units were written by hand.
            yield from ((part, ("0" if levels else "mean(y)", "sd(y)")) for part in parts)
        for link in terms(scale):
            if isinstance(link, ast.Call) and link.function.text in _OF_SCALE and link.arguments:
                yield from ((term, _OF_SCALE[link.function.text]) for term in terms(link.arguments[0]))

    found: dict[int, tuple[ast.Expression, tuple[str, str]]] = {}
    for tilde in program:
        if (
            isinstance(tilde, ast.Tilde)
            and len(tilde.arguments) > _LOCATIONS.get(tilde.family.text, len(tilde.arguments)) + 1
            and any(names(term) & data for term in terms(tilde.outcome))
        ):
            outcome = expression(
                tilde.outcome.span, "log(y)" if tilde.family.text == "lognormal" else "y", y=tilde.outcome
            )
            for term, forms in uses(tilde):
                if output := _output(term, network, width):
                    found.setdefault(output, (outcome, forms))
    each = (found.get(output, (network, ("0", "1"))) for output in range(1, width + 1))
    return (
        [
            (expression(network.span, shift, y=y), expression(network.span, factor, y=y))
            for y, (shift, factor) in each
        ]
        if found
        else None
    )


def _output(node: ast.Expression, network: ast.Name, width: int) -> int | None:
    """Which of the network's outputs this is, from 1."""
    match node:
        case ast.Indexed(indices=(_, ast.Number(text=text))) if node.operand == network and text.isdigit():
            return int(text)
    return 1 if node == network and width == 1 else None
