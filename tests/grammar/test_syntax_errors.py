import pytest

from bmod.grammar.errors import CompileError
from bmod.grammar.parser import parse
from bmod.grammar.source import Source

# The error must point just after the "@", and say the given words in its message or its hint.
MISTAKES = [
    ("model { x = 1@\n\n y = 2; }", "expected ';' after '1'"),
    ("model { y ~ normal(0, 1)@ // why\n z[1] = 2; }", "expected ';' after ')'"),
    ("data { real x@ }", "expected ';' after 'x'"),
    ("model { x = 1 + @* 2; }", "expected an expression, but found '*'"),
    ("model { x = f(1, 2@; }", "the '(' on line 1 is still open"),
    ("model { x = a[1@); }", "the '[' on line 1 is still open"),
    ("data { real x;\n@model { }", "the '{' on line 1 is never closed"),
    ("model { x = 1@;\n\n", "expected '}' before the end of the file"),
    ("model { } @}", "no '{' for it to close"),
    ("@paramters { }", "did you mean 'parameters'?"),
    ("@real x;", "expected the name of a block"),
    ("transformed @{ }", "expected 'data' or 'parameters'"),
    ("model { } @data { }", "must come before 'model'"),
    ("model { } @model { }", "a second 'model' block"),
    ("data { @vectr[3] x; }", "did you mean 'vector'?"),
    ("data { @double x; }", "did you mean 'real'?"),
    ("functions { real f(@float x); }", "did you mean 'real'?"),
    ("data { real @model; }", "'model' is a reserved word"),
    ("model { for (@in in 1:3) ; }", "'in' is a reserved word"),
    ("data { real@; }", "expected a name"),
    ("data { real<lower=0> y@[N, n[1]]; }", "write 'array[N, n[1]] real<lower=0> y'"),
    ("data { vector[K] y@[N]; }", "write 'array[N] vector[K] y'"),
    ("data { vector y@[N]; }", "write 'vector[N] y'"),
    ("model { x[1] @<- 2; }", "'<-' was removed"),
    ("model { real x @<- 2; }", "'<-' was removed"),
    ("model { @x == 2; }", "to assign, write '='"),
    ("model { if (x @= 2) ; }", "to compare, write '=='"),
    ("model { if (a @| b) ; }", "'or' is written '||'"),
    ("model { if (a @& b) ; }", "'and' is written '&&'"),
    ("model { x = a *@* 2; }", "written with '^'"),
    ("model { i++@; }", "write '+= 1'"),
    ("model { target @= 1; }", "'target +='"),
    ("model { if (a) f(); g(); @else h(); }", "follows no 'if'"),
    ('model { x = @"a"; }', "strings appear only in print"),
    ("model { @# why\n }", "begin it with '//'"),
    ("model { x = 1 @/* why\n; }", "comment is never closed"),
    ('model { print(@"why);\n }', "string is never closed"),
    ("model { print(@\u201cwhy\u201d); }", "left double quotation mark"),
    ("model { x =@\u00a01; }", "no-break space"),
    ("model { x = @\u22121; }", "type a plain - instead"),
    ("model { x@\u200b = 1; }", "it is invisible"),
    ("data { real @\u03c3; }", "written in ASCII"),
    ("data { real log@.y; }", "cannot contain a dot"),
    ("@#include", "needs the name of a file"),
]


@pytest.mark.parametrize(("marked", "words"), MISTAKES)
def test_a_mistake_is_located_and_named(marked, words):
    with pytest.raises(CompileError) as caught:
        parse(Source("model.stan", marked.replace("@", "")))
    assert words in f"{caught.value.message} {caught.value.hint}"
    assert caught.value.span.start == marked.index("@")
