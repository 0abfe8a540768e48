"""`f ~ mlp(X, hidden=[50], outputs=2)` as the plain short-form statements that it stands for."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeGuard

from bmod.grammar import ast
from bmod.grammar.errors import CompileError, did_you_mean

from .output_units import units
from .trees import Body, Namer, expression, mentions, statements

MLP = "mlp"

_ACTIVATIONS = {"silu": "x .* inv_logit(x)", "relu": "relu(x)", "tanh": "tanh(x)"}
_SETTINGS = ("hidden", "outputs", "activation", "prior", "scale_inputs")
_HIDDEN = (50, 50)
_MOST_LAYERS, _MOST_UNITS = 16, 4096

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

    def check(self, varying: Collection[str], writers: Mapping[str, Body]) -> None:
        for other in writers[self.name.text][1:]:
            raise CompileError(f"'{self.name.text}' is a network, so it can be defined only once", other.span)
        for name in mentions(self.scaled):
            if name.text in varying:
                hint = "give inputs that are near zero, and add 'scale_inputs=0'"
                raise CompileError(
                    f"'{name.text}' depends on parameters, so it cannot be scaled", name.span, hint
                )


def is_network(node: ast.Node) -> TypeGuard[ast.Tilde]:
    return isinstance(node, ast.Tilde) and node.family.text == MLP


def network(node: ast.Tilde, program: Sequence[ast.Statement], namer: Namer) -> Network:
    span, name, given = node.span, node.outcome, _settings(node)
    if not isinstance(name, ast.Name) or node.type or node.truncation or not node.arguments:
        raise CompileError("a network takes a plain name and its inputs", span, "write 'f ~ mlp(X)'")

    def own(part: str) -> str:
        return namer[f"{name.text}_{part}"]

    inputs, *others = node.arguments
    if others:
        inputs = ast.Collection(span, "row", node.arguments)
    is_scaled = _switch(given, "scale_inputs")
    raw = expression(inputs.span, "to_matrix(x)", x=inputs)
    body: Body = []
    if is_scaled:
        parts = {part: own(part) for part in ("raw", "center", "spread", "scaled")}
        body += statements(span, f"raw = x; {_SCALING}", x=raw, j=namer["j"], **parts)
    value = ast.Name(span, own("scaled")) if is_scaled else raw

    hidden, outputs = _hidden(given.get("hidden")), given.get("outputs")
    activation = _ACTIVATIONS[_activation(given.get("activation"))]
    activate = own("activation")
    if hidden:
        body += statements(
            span, f"matrix g(matrix x) {{ return {activation}; }}", g=activate, x=namer["units"]
        )
    sizes: list[ast.Expression | int] = [expression(span, "cols(x)", x=value), *hidden, outputs or 1]
    rows = expression(span, "rows(x)", x=value)
    layers = tuple((own(f"w{k}"), own(f"b{k}")) for k in range(1, len(sizes)))
    for k, (w, b) in enumerate(layers):
        body += statements(
            span, _LAYER, w=w, b=b, fan_in=sizes[k], fan_out=sizes[k + 1], prior=given.get("prior", 1)
        )
        value = expression(span, "g(x)", g=activate, x=value) if k else value
        if k < len(hidden):
            value = expression(span, "x * w + rep_matrix(b, n)", x=value, w=w, b=b, n=rows)

    w, b = (ast.Name(span, each) for each in layers[-1])
    width = _literal(outputs) if outputs else 1
    result = "x * w + rep_matrix(b, n)"
    if width and (found := units(name, width, program)):
        shift, scale = (ast.Collection(span, "row", each) for each in zip(*found, strict=True))
        names = {"shift": own("shift"), "scale": own("scale")}
        body += statements(span, "shift = a; scale = b;", a=shift, b=scale, **names)
        w, b = (
            expression(span, form, w=w, b=b, **names)
            for form in ("diag_post_multiply(w, scale)", "shift + scale .* b")
        )
    result = "x * col(w, 1) + b[1]" if width == 1 else result
    body += statements(span, f"f = {result};", f=name, x=value, w=w, b=b, n=rows)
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
