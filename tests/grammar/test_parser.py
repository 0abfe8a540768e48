import sys

import pytest

from bmod.grammar import ast
from bmod.grammar.errors import CompileError
from bmod.grammar.nesting import MAX_DEPTH, room_to_recurse
from bmod.grammar.parser import parse
from bmod.grammar.source import Source


def statements(text):
    return parse(Source("model.stan", f"model {{ {text} }}")).blocks[0].body


def expression(text):
    return statements(f"x = {text};")[0].value


def bracketed(node):
    match node:
        case ast.Binary():
            return f"({bracketed(node.left)} {node.operator} {bracketed(node.right)})"
        case ast.Unary(operator="'"):
            return f"({bracketed(node.operand)}')"
        case ast.Unary():
            return f"({node.operator}{bracketed(node.operand)})"
        case ast.Conditional():
            return "({} ? {} : {})".format(*map(bracketed, node.children()))
    return node.span.text


@pytest.mark.parametrize(
    ("text", "grouping"),
    [
        ("a - b - c", "((a - b) - c)"),
        ("a + b * c", "(a + (b * c))"),
        ("a * b %/% c", "(a * (b %/% c))"),
        ("a * b \\ c", "(a * (b \\ c))"),
        ("a / b .* c % d", "(((a / b) .* c) % d)"),
        ("-a ^ 2", "(-(a ^ 2))"),
        ("a ^ b .^ c", "(a ^ (b .^ c))"),
        ("a ^ -b ^ c", "(a ^ (-(b ^ c)))"),
        ("!a * b", "((!a) * b)"),
        ("-a[1]' * b", "((-(a[1]')) * b)"),
        ("a < b == c > d", "((a < b) == (c > d))"),
        ("a || b && c != d", "(a || (b && (c != d)))"),
        ("a ? b : c ? d : e", "(a ? b : (c ? d : e))"),
        ("a<-b", "(a < (-b))"),
        ("2.*a", "(2. * a)"),
    ],
)
def test_precedence_and_associativity(text, grouping):
    assert bracketed(expression(text)) == grouping


@pytest.mark.parametrize("text", ["7", "1_000", "1.", ".5", "1.5e-3", "2E+4", ".5e1", "3i", ".5i", "1e2i"])
def test_a_number_is_one_token(text):
    assert expression(text).text == text


def test_every_form_of_index():
    indices = expression("a[1, :, , 2:, :3, c ? 4 : 5 : 6]").indices
    ends = [(bool(index.first), bool(index.last)) for index in indices[1:]]
    assert isinstance(indices[0], ast.Number)
    assert ends == [(False, False), (False, False), (True, False), (False, True), (True, True)]


def test_tuples_and_complex_numbers():
    declaration, assignment = statements("array[2] tuple(complex, vector[3]) t; (a, b) = t[1].2.1;")
    assert [member.base for member in declaration.type.members] == ["complex", "vector"]
    assert assignment.place.kind == "tuple"
    assert (assignment.value.operand.slot, assignment.value.slot) == ("2", "1")


def test_a_declaration_keeps_its_parts():
    (declaration,) = statements("array[J, K] matrix<lower=a - 1, upper=(a > b)>[M, N] x = y, z;")
    type = declaration.type
    assert [size.text for size in type.dims + type.sizes] == ["J", "K", "M", "N"]
    assert [bound.span.text for bound in type.bounds] == ["lower=a - 1", "upper=(a > b)"]
    assert [variable.span.text for variable in declaration.variables] == ["x = y", "z"]


def test_a_signature_counts_its_dimensions():
    forward, defined = statements("void f(data array[,] real x, int n); real g() { return 1; }")
    assert [(len(p.type.dims), p.data_only) for p in forward.parameters] == [(2, True), (0, False)]
    assert forward.body is None
    assert len(defined.body.body) == 1


def test_t_is_a_name_except_after_a_distribution():
    (tilde,) = statements("T[1] ~ normal(T[2], 1) T[, T[3]];")
    assert tilde.outcome.operand.text == "T"
    assert (tilde.truncation.lower, tilde.truncation.upper.span.text) == (None, "T[3]")


def test_a_brace_opens_a_scope_or_an_array():
    scope, tilde = statements("{ f(x); } { f(x) } ~ normal(0, 1);")
    assert isinstance(scope, ast.Scope)
    assert tilde.outcome.kind == "array"


def test_else_belongs_to_the_nearest_if():
    (outer,) = statements("if (a) if (b) f(); else g();")
    assert outer.otherwise is None
    assert outer.then.otherwise.call.function.text == "g"


def test_a_name_may_begin_with_a_keyword():
    assert statements("for (index in inx) format = reals;")[0].container.text == "inx"


def test_layout_and_comments_do_not_change_the_tree():
    assert statements("x/* } */=\r\n\t1 // ; \u00e9\r\n;") == statements("x = 1;") != statements("x = 2;")


def test_strings_hide_comments_and_punctuation():
    (message,) = statements('print("// /* #", x, ",");')
    assert [message.parts[0].value, message.parts[2].value] == ["// /* #", ","]


def test_spans_count_lines_past_comments():
    span = statements("/* one\ntwo */\n  y ~ normal(0,\n 1);")[0].span
    assert (span.line, span.column, span.text) == (3, 3, "y ~ normal(0,\n 1);")


def test_an_empty_program_has_no_blocks():
    assert parse(Source("empty.stan", "// Nothing yet.")).blocks == ()


@pytest.mark.parametrize(("opening", "closing"), [("(", ")"), ("-", ""), ("f(", ")"), ("1 + ", "")])
def test_deep_nesting_is_refused_at_the_limit(opening, closing):
    with pytest.raises(CompileError, match=f"more than {MAX_DEPTH} levels"):
        expression(opening * MAX_DEPTH + "1" + closing * MAX_DEPTH)


def test_the_recursion_limit_is_put_back():
    before = sys.getrecursionlimit()
    with pytest.raises(KeyError), room_to_recurse():
        raise KeyError
    assert sys.getrecursionlimit() == before
