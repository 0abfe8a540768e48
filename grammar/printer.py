"""From an AST back to the words of a Stan program, which the formatter then lays out."""

from collections.abc import Iterable

from . import ast
from .formatting import formatted
from .source import Source

_LEVELS = ("?", "||", "&&", "== !=", "< <= > >=", "+ -", "* / % .* ./", "%/% \\", "prefix", "^ .^", "postfix")
_BINDING = {operator: level for level, operators in enumerate(_LEVELS) for operator in operators.split()}
_BRACKETS = {"array": ("{", "}"), "row": ("[", "]"), "tuple": ("(", ")")}


def program_text(program: ast.Program) -> str:
    return formatted(Source("program", " ".join(_braced(block.name, block.body) for block in program.blocks)))


def expression_text(node: ast.Expression | ast.Slice | ast.Text | None, binding: int = 0) -> str:
    """In parentheses, if it binds less tightly than `binding`."""
    text, own = _expression(node)
    return f"({text})" if own < binding else text


def _expression(node: ast.Node | None) -> tuple[str, int]:
    tightest = _BINDING["postfix"]
    match node:
        case ast.Binary(operator=operator):
            level = _BINDING[operator]
            left, right = (tightest, _BINDING["prefix"]) if "^" in operator else (level, level + 1)
            return (
                f"{expression_text(node.left, left)} {operator} {expression_text(node.right, right)}",
                level,
            )
        case ast.Conditional():
            condition, then = expression_text(node.condition, 1), expression_text(node.then, 1)
            return f"{condition} ? {then} : {expression_text(node.otherwise)}", 0
        case ast.Unary(operator="'"):
            text = expression_text(node.operand, tightest) + "'"
        case ast.Unary():
            return node.operator + expression_text(node.operand, _BINDING["^"]), _BINDING["prefix"]
        case ast.Name() | ast.Number():
            text = node.text
        case ast.Text():
            text = f'"{node.value}"'
        case ast.Parenthesized():
            text = f"({expression_text(node.inner)})"
        case ast.Call(has_bar=True):
            text = f"{node.function.text}({_listed(node.arguments[:1])} | {_listed(node.arguments[1:])})"
        case ast.Call():
            text = f"{node.function.text}({_listed(node.arguments)})"
        case ast.Indexed():
            text = f"{expression_text(node.operand, tightest)}[{_listed(node.indices)}]"
        case ast.Slice():
            text = f"{expression_text(node.first, 1)}:{expression_text(node.last, 1)}"
        case ast.Collection():
            opening, closing = _BRACKETS[node.kind]
            comma = "," * (node.kind == "tuple" and len(node.elements) == 1)
            text = opening + _listed(node.elements) + comma + closing
        case ast.Projection():
            text = f"{expression_text(node.operand, tightest)}.{node.slot}"
        case ast.TargetValue():
            text = "target()"
        case _:
            assert node is None, node
            text = ""
    return text, tightest


def _listed(nodes: Iterable[ast.Expression | ast.Slice | ast.Text | None]) -> str:
    return ", ".join(map(expression_text, nodes))


def type_text(node: ast.Type) -> str:
    bounds = ", ".join(f"{b.name.text}={expression_text(b.value, _BINDING['+'])}" for b in node.bounds)
    return (
        f"array[{_listed(node.dims)}] " * bool(node.dims)
        + node.base
        + f"({', '.join(map(type_text, node.members))}{',' * (len(node.members) == 1)})" * bool(node.members)
        + f"<{bounds}>" * bool(bounds)
        + f"[{_listed(node.sizes)}]" * bool(node.sizes)
    )


def signature_text(node: ast.Function) -> str:
    parameters = (f"{'data ' * p.data_only}{type_text(p.type)} {p.name.text}" for p in node.parameters)
    return f"{type_text(node.result)} {node.name.text}({', '.join(parameters)})"


def _braced(head: str, body: Iterable[ast.Statement]) -> str:
    return f"{head} {{ {' '.join([_statement(each) for each in body])} }}"


def _under(head: str, body: ast.Statement) -> str:
    return _braced(head, body.body if isinstance(body, ast.Scope) and not body.profile else [body])


def _statement(node: ast.Statement) -> str:
    text = expression_text
    match node:
        case ast.Function():
            return _under(signature_text(node), node.body) if node.body else f"{signature_text(node)};"
        case ast.Scope():
            return _braced(f"profile({text(node.profile)})" if node.profile else "", node.body)
        case ast.If(otherwise=other):
            first = _under(f"if ({text(node.condition)})", node.then)
            if other is None:
                return first
            return f"{first} else {_statement(other) if isinstance(other, ast.If) else _under('', other)}"
        case ast.While():
            return _under(f"while ({text(node.condition)})", node.body)
        case ast.For():
            return _under(f"for ({node.name.text} in {text(node.first, 1)}:{text(node.last, 1)})", node.body)
        case ast.ForEach():
            return _under(f"for ({node.name.text} in {text(node.container)})", node.body)
    return f"{_simple_statement(node)};"


def _simple_statement(node: ast.Statement) -> str:
    text = expression_text
    match node:
        case ast.Declaration():
            variables = (v.name.text + f" = {text(v.value)}" * bool(v.value) for v in node.variables)
            return f"{type_text(node.type)} {', '.join(variables)}"
        case ast.Assignment():
            return f"{text(node.place)} {node.operator} {text(node.value)}"
        case ast.Increment():
            return f"{node.total} += {text(node.value)}"
        case ast.Tilde(truncation=cut):
            limits = f" T[{text(cut.lower)}, {text(cut.upper)}]" if cut else ""
            return f"{text(node.outcome)} ~ {node.family.text}({_listed(node.arguments)}){limits}"
        case ast.CallStatement():
            return text(node.call)
        case ast.Message():
            return f"{node.kind}({_listed(node.parts)})"
        case ast.Jump():
            return f"{node.kind} {text(node.value)}".rstrip()
    assert isinstance(node, ast.Skip), node
    return ""
