import random
import re

import pytest
from fuzzing import check_formatting
from mangling import own_cases, respaced

from bmod.grammar.errors import BmodError, CompileError
from bmod.grammar.formatting import formatted
from bmod.grammar.source import Source

TIDY_BLOCKS = """\
// A heading.

functions {
  /* What it does,
   * on two lines.
   */
  real f(data array[,] real x, tuple(real, ) t);
  void g(
    vector a_first_argument, vector a_second_argument, matrix a_third_argument, real a_fourth_one
  ) {
    return;  // at once
    // The end.
  }
}
data {
  int<lower=0> N;                    // rows
  array[N, 2] vector<upper=1>[3] v;  // more
}
model {
  matrix[2, 2] m = [
    [1, -2],
    [3, 4]
  ];
  for (i in 1:N) y[i, :, 2:] ~ normal(-a ^ 2, /* wide */ b') T[, 3];
  for (i in v)
    if (!i)
      break;
    else if (i > 1) {
      print("i  is ", i ? t.1 : (1, 2).2);
    } else continue;

  mu = intercept + first_slope * first_predictor[n] + second_slope * second_predictor[n]
      + third_slope * third_predictor[n];
  target += a_density_with_a_long_name_lpdf(
    the_outcome_of_the_experiment |
    its_first_parameter + and_something_else,
    exp(its_second_parameter),
    {1, 2}
  );
  k = {
    1000, 2000, 3000, 4000, 5000, 6000, 7000, 8000, 9000, 10000, 11000, 12000, 13000, 14000, 15000,
    16000
  };
  z = a_condition_that_is_long > another_quantity
      ? the_value_if_it_holds
      : the_value_if_it_does_not_hold;
}
"""
TIDY_SHORT = """\
# A heading
data x, real<lower=0> y, grade in {"low", "high"}, X = [a, b]

vector[2] b[g] ~ normal(0, 1)  # a prior
f = a_first_term_with_a_long_name + a_second_term_with_a_long_name + a_third_term_with_a_long_name
    - a_fourth
-log(a_first_term_with_a_long_name + a_second_term_with_a_long_name + a_third_term_with_a_long_name) ~
    normal(f, 1)
net ~ mlp(X, hidden=[50, 20], activation="relu")
if (x == "a  b") target += 1;
else {
  y ~ normal(b["u"], 1)
}
"""


def fmt(text, name="m"):
    return formatted(Source(str(name), text))


@pytest.mark.parametrize(
    "text", [TIDY_BLOCKS, TIDY_SHORT, "", "// Nothing.\n", "real f() {\n  return 1;\n}\n"]
)
def test_a_tidy_program_stays_as_it_is(text):
    assert fmt(text) == text


def test_spaces_and_indentation_are_made_afresh():
    cramped = re.sub(r"(?<=[,=~]) |(?<=\)) (?=[{y])|^ +(?![ *])(?!/\*)", "", TIDY_BLOCKS, flags=re.MULTILINE)
    assert fmt(cramped) == TIDY_BLOCKS
    assert fmt("model{\n\n\ta=f (\n1,b);;\n\n\n\n{}\n\n}") == "model {\n  a = f(1, b);\n  ;\n\n  {\n  }\n}\n"


def test_a_long_outcome_stays_one_statement():
    outcome = " + ".join(["a_long_name"] * 10)
    assert fmt(f"{outcome} ~ f()") == f"{outcome} ~\n    f()\n"


def test_a_comment_of_several_lines_moves_as_a_whole():
    assert fmt("model {\n\t/* a\n\t   b */\n}") == "model {\n  /* a\n     b */\n}\n"


def test_includes_stay_and_their_files_are_not_copied_in(tmp_path):
    (tmp_path / "f.stan").write_text("real f() { return 1; }")
    (tmp_path / "d.stan").write_text("data { int N; }")
    (tmp_path / "v.stan").write_text("1 + 2")
    text = 'functions{#include f.stan\n}\n#include "d.stan" // data\n\nmodel{a=\n#include <v.stan>\n;b=1;}'
    tidy = 'functions {\n  #include f.stan\n}\n#include "d.stan"  // data\n\n'
    tidy += "model {\n  a =\n      #include <v.stan>\n      ;\n  b = 1;\n}\n"
    assert fmt(text, tmp_path / "m.stan") == fmt(tidy, tmp_path / "m.stan") == tidy


def test_a_program_that_does_not_parse_is_refused():
    with pytest.raises(CompileError, match="m:1:12"):
        fmt("model { a +; }")


def test_a_space_that_parts_two_words_is_never_dropped():
    with pytest.raises(BmodError, match="would mean something else"):
        fmt("model { a = 1 .2; }")


def test_the_deepest_programs_are_formatted():
    assert fmt("model { a = " + " + ".join(["b"] * 1900) + "; }").count("b") == 1900
    assert fmt("model { a = " + "(" * 1900 + "b" + ")" * 1900 + "; }").count("(") == 1900


def test_wherever_comments_stand_the_tree_is_kept_and_a_second_pass_changes_nothing():
    rng = random.Random(1)
    texts = [case.model for case in own_cases()[::4]] + [TIDY_BLOCKS, TIDY_SHORT] * 6
    assert sum(check_formatting(Source("m", respaced(text, rng))) for text in texts) > 20
