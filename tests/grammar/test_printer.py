import random

from bmod.grammar import ast
from bmod.grammar.parser import parse, read_source
from bmod.grammar.printer import expression_text, program_text
from bmod.grammar.source import Source, Span

TIDY = """\
functions {
  real f(data array[,] real x, int n);
  void g() {
    return;
  }
}
model {
  array[2] vector<lower=(a > b), upper=c + 1>[N] v = {x', [1, 2.5e3]'}, w;
  for (i in 1:N) {
    if (i == 1) {
      y[i, :, 2:] ~ normal(0, 1) T[, 3];
    } else if (!b) {
      target += f_lpdf(y | a, b) - target();
    } else {
      print("i is ", i);
      break;
    }
  }
  profile("p") {
    while (a) {
      x .*= g(y);
    }
  }
}
"""


def test_a_tidy_program_is_printed_as_it_was_written():
    assert program_text(parse(Source("m", TIDY))) == TIDY


def test_printing_an_example_again_changes_nothing(examples):
    for path in examples.glob("*.stan"):
        once = program_text(parse(read_source(path)))
        assert program_text(parse(Source("m", once))) == once


def test_parentheses_are_added_wherever_the_tree_needs_them():
    rng, span = random.Random(1), Span(Source("m", ""), 0, 0)

    def tree(depth):
        kind = rng.choice("bbbuci") if depth else "n"
        if kind == "b":
            operator = rng.choice(["||", "&&", "==", "<", "+", "-", "*", "./", "%/%", "\\", "^", ".^"])
            return ast.Binary(span, operator, tree(depth - 1), tree(depth - 1))
        if kind == "u":
            return ast.Unary(span, rng.choice("-!'"), tree(depth - 1))
        if kind == "c":
            return ast.Conditional(span, *(tree(depth - 1) for _ in range(3)))
        if kind == "i":
            return ast.Indexed(span, tree(depth - 1), (ast.Slice(span, tree(depth - 1), None),))
        return ast.Name(span, rng.choice("abc"))

    def shape(node):
        if isinstance(node, ast.Parenthesized):
            return shape(node.inner)
        return [
            type(node),
            getattr(node, "operator", getattr(node, "text", "")),
            *map(shape, node.children()),
        ]

    for original in (tree(3) for _ in range(200)):
        read = parse(Source("m", f"model {{ x = {expression_text(original)}; }}")).blocks[0].body[0].value
        assert shape(read) == shape(original)
