import pytest

from bmod.grammar import ast
from bmod.grammar.errors import CompileError
from bmod.grammar.parser import is_short_form, parse, parse_short
from bmod.grammar.source import Source

# Short form, and the same statements as Stan would have them.
SAME = [
    ("a ~ f(1)\nb = 2; c = 3\n", "a ~ f(1); b = 2; c = 3;"),
    ("a ~ f(1) # why; not\n# b = 1\nb = 2 // so", "a ~ f(1); b = 2;"),
    ("a ~ f(1,\n2)\nb = 1 +\n2\n  - 3\n  * 4", "a ~ f(1, 2); b = 1 + 2 - 3 * 4;"),
    ("a = b\n-log(y) ~ f(1) T[0, ]\n(y) ~ f(v')", "a = b; -log(y) ~ f(1) T[0, ]; (y) ~ f(v');"),
    ("a = b\n[1, 2] ~ f({1,\n2})\nc = {1}\nd = 2", "a = b; [1, 2] ~ f({1, 2}); c = {1}; d = 2;"),
    ("for (i in 1:3)\n  a[i] = 1\nb = 2", "for (i in 1:3) a[i] = 1; b = 2;"),
    ("if (a) b = 1 else if (c)\n{ b = 2 }\nelse\nbreak", "if (a) b = 1; else if (c) { b = 2; } else break;"),
    ("real f(real x)\n{\n return x\n}\nreal y\n{ }", "real f(real x) { return x; } real y; { }"),
    ("functions {\n void f() { return }\n}\nf()", "void f() { return; } f();"),
    ('print("a", 1, "b")\ntarget += 1', 'print("a", 1, "b"); target += 1;'),
]


@pytest.mark.parametrize(("short", "block"), SAME)
def test_a_statement_ends_where_a_reader_would_end_it(short, block):
    assert parse_short(Source("m", short)).body == parse(Source("m", f"model {{ {block} }}")).blocks[0].body


def test_the_data_line_and_declared_unknowns():
    text = 'data int n, r in {"a", "b"},\n  X = [u, v]\nvector[2] b[g] ~ f(c["k"])'
    n, r, matrix, prior = parse_short(Source("m", text)).body
    assert (n.type.base, r.type, r.levels.elements[1].text, matrix.value.kind) == ("int", None, "b", "row")
    assert (prior.type.span.text, prior.outcome.span.text) == ("vector[2]", "b[g]")
    assert isinstance(prior.arguments[0].indices[0], ast.Label)


@pytest.mark.parametrize(
    ("text", "is_short"),
    [
        ("x ~ normal(0, 1)", True),
        ("# the model {of it}\ndata y", True),
        ("functions { real f() { return 1; } }\ntarget += f()", True),
        ("functions { void f_lp(real y) { y ~ normal(0, 1); } }", False),
        ("// y ~ f()\n", False),
        ("modle { y ~ f(); }", False),
        ("#include a.stan\nmodel { y ~ f(); }", False),
    ],
)
def test_the_form_is_told_from_the_text(text, is_short):
    assert is_short_form(Source("m", text)) == is_short


@pytest.mark.parametrize(
    ("marked", "words"),
    [
        ("a ~ normal(0, 1\n@b ~ normal(0, 1)", "the '(' on line 1 is still open"),
        ("a ~ @normal\nb ~ normal(0, 1)", "expected '(', but found the end of the line"),
        ("a ~ f(1) @b ~ f(2)", "found 'b'"),
        ("data x @y", "expected"),
        ("data x, @model\n", "'model' is a reserved word"),
        ("data x, @target\n", "'target' is a reserved word"),
        ('data @"Body mass"', 'data x = "Body mass"'),
        ("data x\nmu @<- 2", "write '='"),
        ("data x\n@y\nb = 1", "not a statement"),
    ],
)
def test_a_mistake_is_located_and_named(marked, words):
    with pytest.raises(CompileError) as caught:
        parse_short(Source("m", marked.replace("@", "")))
    assert words in f"{caught.value.message} {caught.value.hint}"
    assert caught.value.span.start == marked.index("@")
