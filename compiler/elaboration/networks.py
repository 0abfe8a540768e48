"""`f ~ mlp(X, hidden=[50], outputs=2)` as the plain short-form statements that it stands for."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TypeGuard

from bmod.grammar import ast
from bmod.grammar.errors import CompileError, did_you_mean

from .output_units import units
from .trees import Body, Namer, Part, assigned, expression, mentions, statements, walk

MLP = "mlp"

_ACTIVATIONS = {"silu": "units .* inv_logit(units)", "relu": "relu(units)", "tanh": "tanh(units)"}
_SETTINGS = ("hidden", "outputs", "activation", "prior", "scale_inputs")
_PARTS = ("raw", "center", "spread", "scaled", "activation", "shift", "scale", "head")
_HIDDEN, _PRIOR, _SHOWN_ROWS = (50, 50), 2, 3
_MOST_LAYERS, _MOST_UNITS = 8, 1024

_SCALING = """
    row_vector[cols(raw)] center;
    row_vector[cols(raw)] spread;
    for (j in 1:cols(raw)) {
        center[j] = mean(col(raw, j));
        spread[j] = max(col(raw, j)) > min(col(raw, j)) ? sd(col(raw, j)) : 1;
    }
    scaled = (raw - rep_matrix(center, rows(raw))) ./ rep_matrix(spread, rows(raw));
"""
_LAYER = """
    matrix[fan_in, fan_out] w;
    row_vector[fan_out] b;
    w ~ normal(0, prior / sqrt(fan_in));
    b ~ normal(0, prior);
"""


@dataclass(frozen=True)
class Network:
    name: ast.Name
    layers: tuple[tuple[str, str], ...]  # The names of each one's weights and biases.
    scaled: ast.Expression | None  # The inputs, if they are scaled.
    body: Body

    def check(self, varying: Collection[str]) -> None:
        for name in mentions(self.scaled):
            if name.text in varying:
                hint = "give inputs that are near zero, and add 'scale_inputs=0'"
                raise CompileError(
                    f"'{name.text}' depends on parameters, so it cannot be scaled", name.span, hint
                )


def _is_network(node: ast.Node) -> TypeGuard[ast.Tilde]:
    return isinstance(node, ast.Tilde) and node.family.text == MLP


def with_networks(program: Sequence[ast.Statement], namer: Namer) -> tuple[Body, list[Network]]:
    """The program with each network written out."""
    body, networks = Body(), list[Network]()
    for node in program:
        if _is_network(node):
            networks.append(_network(node, program, namer))
        body += networks[-1].body if _is_network(node) else [node]
    functions = {node.name.text for node in program if isinstance(node, ast.Function)}
    for inner in walk(*body):
        if _is_network(inner):
            raise CompileError("a network cannot be declared in a loop, a branch or a function", inner.span)
        if isinstance(inner, ast.Call) and inner.function.text == MLP and MLP not in functions:
            raise CompileError(
                f"'{MLP}' is not a function", inner.span, f"write 'f ~ {MLP}(X)', then use 'f'"
            )
    for each in networks:
        for other in [name for name in assigned(*body) if name == each.name][1:]:
            raise CompileError(f"'{other.text}' is a network, so it can be defined only once", other.span)
    return body, networks


def _network(node: ast.Tilde, program: Sequence[ast.Statement], namer: Namer) -> Network:
    span, name, given = node.span, node.outcome, _settings(node)
    if not isinstance(name, ast.Name) or node.type or node.truncation or not node.arguments:
        raise CompileError("a network takes a plain name and its inputs", span, "write 'f ~ mlp(X)'")
    for each in node.arguments:
        if not mentions(each):
            hint = f"settings have names, as in '{MLP}(X, hidden=[50], outputs=2)'"
            raise CompileError("an input of a network must have a value for each row", each.span, hint)
    parts: dict[str, Part] = {part: namer[f"{name.text}_{part}"] for part in _PARTS}
    parts |= {"f": name, "j": namer["j"], "units": namer["units"], "prior": given.get("prior", _PRIOR)}

    def code(template: str, **more: Part) -> ast.Expression:
        return expression(span, template, **parts, **more)

    def lines(template: str, **more: Part) -> Body:
        return statements(span, template, **parts, **more)

    inputs = ast.Collection(span, "row", node.arguments) if node.arguments[1:] else node.arguments[0]
    is_scaled = _switch(given, "scale_inputs")
    body = lines(f"raw = to_matrix(x); {_SCALING * is_scaled}", x=inputs)
    first = code("scaled" if is_scaled else "raw")

    hidden, outputs = _hidden(given.get("hidden")), given.get("outputs")
    activation = _ACTIVATIONS[_activation(given.get("activation"))]
    body += lines(f"matrix activation(matrix units) {{ return {activation}; }}" * bool(hidden))
    sizes: list[Part] = [code("cols(raw)"), *hidden, outputs or 1]
    layers = tuple((namer[f"{name.text}_w{k}"], namer[f"{name.text}_b{k}"]) for k in range(1, len(sizes)))
    for (w, b), fan_in, fan_out in zip(layers, sizes, sizes[1:], strict=False):
        body += lines(_LAYER, w=w, b=b, fan_in=fan_in, fan_out=fan_out)

    width, weights, biases = _literal(outputs) if outputs else 1, "w", "b"
    if width and (found := units(name, width, program)):
        shift, scale = (ast.Collection(span, "row", each) for each in zip(*found, strict=True))
        body += lines("shift = a; scale = b;", a=shift, b=scale)
        weights, biases = "diag_post_multiply(w, scale)", "(shift + scale .* b)"
    last = (
        f"x * col({weights}, 1) + {biases}[1]" if width == 1 else f"x * {weights} + rep_matrix({biases}, n)"
    )

    def applied(x: ast.Expression, n: ast.Expression) -> ast.Expression:
        for w, b in layers[:-1]:
            x = code("activation(x * w + rep_matrix(b, n))", x=x, w=w, b=b, n=n)
        return code(last, x=x, w=layers[-1][0], b=layers[-1][1], n=n)

    # Weights can be permuted, so chains are judged by the outputs for a few rows.
    few = code(f"min(rows(raw), {_SHOWN_ROWS})")
    head = applied(code("block(x, 1, 1, n, cols(raw))", x=first, n=few), few)
    body += lines("f = a; head = b;", a=applied(first, code("rows(raw)")), b=head)
    return Network(name, layers, inputs if is_scaled else None, body)


def _settings(node: ast.Tilde) -> dict[str, ast.Expression]:
    given: dict[str, ast.Expression] = {}
    for each in node.settings:
        name = each.name
        if name.text not in _SETTINGS:
            hint = did_you_mean(name.text, _SETTINGS) or f"its settings are {', '.join(_SETTINGS)}"
            raise CompileError(f"'{MLP}' has no setting '{name.text}'", name.span, hint)
        if name.text in given:
            raise CompileError(f"'{name.text}' is given twice", name.span)
        given[name.text] = each.value
    if isinstance(outputs := given.get("outputs"), ast.Number | ast.Unary):
        _width(outputs)
    if (prior := given.get("prior")) and (isinstance(prior, ast.Unary | ast.Label) or _literal(prior) == 0):
        raise CompileError("'prior' must be a positive number", prior.span)
    return given


def _literal(node: ast.Expression) -> int | None:
    return int(node.text) if isinstance(node, ast.Number) and node.text.replace("_", "").isdigit() else None


def _width(node: ast.Expression) -> int:
    if not 1 <= (width := _literal(node) or 0) <= _MOST_UNITS:
        raise CompileError(f"the size of a layer must be a whole number from 1 to {_MOST_UNITS}", node.span)
    return width


def _hidden(node: ast.Expression | None) -> tuple[int, ...]:
    if not node:
        return _HIDDEN
    widths = node.elements if isinstance(node, ast.Collection) else (node,)
    if len(widths) > _MOST_LAYERS:
        raise CompileError(f"a network can have at most {_MOST_LAYERS} hidden layers", node.span)
    return tuple(map(_width, widths))


def _activation(node: ast.Expression | None) -> str:
    if not node:
        return next(iter(_ACTIVATIONS))
    if not (isinstance(node, ast.Label | ast.Name) and node.text in _ACTIVATIONS):
        raise CompileError(f"the activation must be one of {', '.join(_ACTIVATIONS)}", node.span)
    return node.text


def _switch(given: dict[str, ast.Expression], name: str) -> bool:
    if name in given and _literal(given[name]) not in (0, 1):
        raise CompileError(f"'{name}' must be 0 or 1", given[name].span)
    return name not in given or bool(_literal(given[name]))
