"""Each limit in docs/limits.md that the text of a model can pass, and the end of an endless loop."""

import signal
import subprocess
import sys

import numpy as np
import pytest

import bmod
from bmod.compiler.checking.limits import MAX_DIMENSIONS
from bmod.grammar.tokens import MAX_INCLUDES, MAX_SIZE


def refusal(folder, text):
    (folder / "m.stan").write_text(text)
    with pytest.raises(bmod.BmodError) as caught:
        bmod.check("m.stan")
    return caught.value.message


def calling(count, body):
    functions = (f"real f{k + 1}(real x) {{ return {body.replace('f', f'f{k}')}; }}" for k in range(count))
    first = "real f0(real x) { return x; }"
    return f"functions {{ {first} {' '.join(functions)} }} model {{ target += f{count}(1); }}"


def test_the_size_of_a_model_counts_what_it_includes(folder):
    (folder / "half.stan").write_text(" " * (MAX_SIZE // 2))
    assert "limit of 2 MB" in refusal(folder, " " * MAX_SIZE + "model {}")
    assert "limit of 2 MB" in refusal(folder, "#include half.stan\n" * 2)
    with pytest.raises(bmod.BmodError, match="limit of 2 MB"):
        bmod.compile("model {}" + " " * MAX_SIZE)
    (folder / "m.stan").write_text("#include half.stan\nmodel {}")
    bmod.check("m.stan")


def test_many_comments_that_never_end_are_refused_at_the_first(folder):
    assert "comment" in refusal(folder, "/* " * 300_000)


def test_files_that_each_include_the_next_twice_are_refused(folder):
    for k in range(40):
        (folder / f"{k}.stan").write_text(f"#include {k + 1}.stan\n" * 2 * (k < 39))
    assert f"at most {MAX_INCLUDES} files" in refusal(folder, "#include 0.stan")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (calling(40, "f(x) + f(x + 1)"), "1,000,000 operations"),
        (calling(30, "-" * 80 + "f(x)"), "more than 2000 levels"),
        (f"data {{ array[{'1, ' * 22}1] matrix[1, 1] x; }}", "24 dimensions"),
        (f"data {{ {'tuple(int, ' * 25}int{')' * 25} x; }}", "24 dimensions"),
        (f"model {{ print({'{' * 500}1{'}' * 500}); }}", "24 dimensions"),
        (f"model {{ print({'(1, ' * 500}1{')' * 500}); }}", "24 dimensions"),
    ],
    ids=range(6),
)
def test_a_program_whose_code_would_have_no_end_is_refused(folder, text, words):
    assert words in refusal(folder, text)


def test_a_long_sum_in_the_short_form_is_within_the_limit(folder):
    (folder / "m.bmod").write_text("x ~ normal(0, 1)\nz = q" + " + x" * 800)
    with pytest.raises(bmod.BmodError, match="'q'"):
        bmod.check("m.bmod")


def test_a_variable_with_the_most_dimensions_is_saved(folder):
    ones = ", ".join("1" * MAX_DIMENSIONS)
    model = bmod.compile(f"generated quantities {{ array[{ones}] real x; x[{ones}] = 7; }}")
    model.sample(chains=1, draws=2, seed=1, progress=False).save("fit.nc")
    np.testing.assert_array_equal(bmod.open_fit("fit.nc")["x"], np.full((1, 2) + (1,) * MAX_DIMENSIONS, 7))


ENDLESS = 'real y = 1; print("looping"); while (y < 9) y = sin(y);'
FORKING = "functions { real f(int n) { return n ? f(n - 1) + f(n - 1) : 1; } }"


@pytest.mark.parametrize(
    "text",
    [
        f"transformed data {{ {ENDLESS} }} parameters {{ real x; }} model {{ x ~ normal(y, 1); }}",
        f"parameters {{ real x; }} model {{ x ~ normal(0, 1); }} generated quantities {{ {ENDLESS} }}",
        f'{FORKING} generated quantities {{ print("looping"); real y = f(900); }}',
    ],
    ids=["transformed data", "generated quantities", "recursion"],
)
def test_ctrl_c_ends_an_endless_loop_outside_the_model_block(folder, text):
    (folder / "m.stan").write_text(text)
    with subprocess.Popen(
        [sys.executable, "-m", "bmod", "sample", "m.stan", "--seed", "1", "--draws", "20"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            assert any(line == "looping\n" for line in process.stderr)
            process.send_signal(signal.SIGINT)
            assert "Traceback" not in process.communicate(timeout=120)[1]
            assert process.returncode == 130
        finally:
            process.kill()
