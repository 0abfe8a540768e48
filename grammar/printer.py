"""From an AST back to the text of a Stan program."""

import textwrap
from collections.abc import Iterable, Iterator

from . import ast

_LEVELS = ("?", "||", "&&", "== !=", "< <= > >=", "+ -", "* / % .* ./", "%/% \\", "prefix", "^ .^", "postfix")
_BINDING = {operator: level for level, operators in enumerate(_LEVELS) for operator in operators.split()}
_BRACKETS = {"array": ("{", "}"), "row": ("[", "]"), "tuple": ("(", ")")}


_wrap = textwrap.TextWrapper(
    100, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False
).wrap


def program_text(program: ast.Program) -> str:
    return "".join(f"{line}\n" for block in program.blocks for line in _braced(block.name, block.body))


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
            text = opening + _listed(node.elements) + closing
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


def _type(node: ast.Type) -> str:
    bounds = ", ".join(f"{b.name.text}={expression_text(b.value, _BINDING['+'])}" for b in node.bounds)
    return (
        f"array[{_listed(node.dims)}] " * bool(node.dims)
        + node.base
        + f"({', '.join(map(_type, node.members))})" * bool(node.members)
        + f"<{bounds}>" * bool(bounds)
        + f"[{_listed(node.sizes)}]" * bool(node.sizes)
    )


def _braced(head: str, body: Iterable[ast.Statement]) -> list[str]:
    return [f"{head} {{".lstrip(), *(f"  {line}" for each in body for line in _statement(each)), "}"]


def _under(head: str, body: ast.Statement) -> list[str]:
    return _braced(head, body.body if isinstance(body, ast.Scope) and not body.profile else [body])


def _statement(node: ast.Statement) -> Iterator[str]:
    text = expression_text
    match node:
        case ast.Function():
            parameters = (f"{'data ' * p.data_only}{_type(p.type)} {p.name.text}" for p in node.parameters)
            head = f"{_type(node.result)} {node.name.text}({', '.join(parameters)})"
            yield from _under(head, node.body) if node.body else [f"{head};"]
        case ast.Scope():
            yield from _braced(f"profile({text(node.profile)})" if node.profile else "", node.body)
        case ast.If():
            lines = _under(f"if ({text(node.condition)})", node.then)
            if other := node.otherwise:
                first, *rest = _statement(other) if isinstance(other, ast.If) else _under("", other)
                lines[-1:] = [f"}} else {first}", *rest]
            yield from lines
        case ast.While():
            yield from _under(f"while ({text(node.condition)})", node.body)
        case ast.For():
            yield from _under(
                f"for ({node.name.text} in {text(node.first, 1)}:{text(node.last, 1)})", node.body
            )
        case ast.ForEach():
            yield from _under(f"for ({node.name.text} in {text(node.container)})", node.body)
        case _:
            line = f"{_simple_statement(node)};"
            yield from [line] if '"' in line else _wrap(line)


def _simple_statement(node: ast.Statement) -> str:
    text = expression_text
    match node:
        case ast.Declaration():
            variables = (v.name.text + f" = {text(v.value)}" * bool(v.value) for v in node.variables)
            return f"{_type(node.type)} {', '.join(variables)}"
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
