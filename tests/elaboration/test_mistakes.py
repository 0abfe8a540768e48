import pytest

import bmod

A = "a ~ normal(0, 1)\n"

# The error must point just after the "@", and say the given words in its message or its hint.
IN_THE_TEXT = [
    (f"data x, count\n{A}@cuont ~ poisson(exp(a * x))", "did you mean 'count'?"),
    (f"data @x, y\n{A}y ~ normal(a, 1)", "the data 'x' is never used"),
    (f"data y\n{A}y ~ normal(a * @x, 1)", "name it on the data line"),
    (f"data y\n{A}for (n in 1:@N) y[n] ~ normal(a, 1)", "size(y)"),
    (f"data y\n{A}if (a > 0) m = 1 else m = 2\ny ~ normal(@m, 1)", "declare it before"),
    ("data g\nb[g] ~ normal(0, 1)\nd = b[@north]", 'a label has quotes: "north"'),
    (f"{A}log(@a) ~ normal(0, 1)", "'a' is a parameter"),
    (f"data y\n{A}e = y - a\n@e ~ normal(0, 1)", "'e' depends on parameters"),
    (f"data y\n{A}for (n in 1:3) {{ e = y[n] - a; @e ~ normal(0, 1) }}", "'e' depends on parameters"),
    (f"data y\n{A}@y = a", "which is data"),
    ("b ~ @nromal(0, 1)", "did you mean 'normal'?"),
    ('data g in @{"a", "a"}\nb[g] ~ normal(0, 1)', "different levels"),
]
WITH_THE_DATA = [
    (f"data x\n{A}@y ~ normal(a * x, 1)", "add 'y' to the data line"),
    (f"data x\n{A}@grdae ~ normal(a * x, 1)", "the data has 'grade'"),
    ("data x, gappy\na ~ normal(mean(gappy), 1)\n@Gappy ~ normal(a * x, 1)", "the data has 'gappy'"),
    (f"data @h, y\n{A}y ~ normal(a * h, 1)", 'h == "v"'),
    ("data K\nfor (k in 1:K) @b[k] ~ normal(0, 1)", "needs a declaration"),
    ("data K\n@b[K] ~ normal(0, 1)", "needs a declaration"),
    ("b ~ normal(c, 1)\nc ~ normal(@b, 1)", "'b' needs 'c' needs 'b'"),
    ("vector[2] b\nb[1] ~ normal(0, 1)\n@b[2] ~ gamma(1, 1)", "do not all have the same support"),
    ("vector[2] b\n@b[1] ~ gamma(1, 1)", "the same support"),
    ("vector[2] b ~ normal(0, 1)\n@b[1] ~ normal(0, 1) T[0, ]", "the same support"),
    ("vector[2] b\nb[1] ~ gamma(1, 1)\n@target += normal_lpdf(b[2] | 0, 1)", "the same support"),
    (
        "data gappy\ngappy[1] ~ gamma(1, 1)\nfor (t in 2:12) @gappy[t] ~ normal(gappy[t - 1], 1)",
        "bounds for its missing cells",
    ),
    ("vector[2] m ~ normal(0, 1)\nmatrix[2, 2] B ~ normal(@m, 1)", "its rows or its columns"),
    ("row_vector[2] m ~ normal(0, 1)\nmatrix[2, 2] B ~ normal(0, 1)\nd = B - @m", "its rows or its columns"),
    ("data h, region\nvector[2] b ~ normal(0, 1)\nd = b[h] - b[@region]", "whose labels differ"),
    (
        'data h in {"u", "v"}, region in {"north", "south"}\na ~ normal(sum(h == @region), 1)',
        "the same levels",
    ),
    ("data g\nb ~ normal(@row[g], 1)", "has an element for each row"),
    ("@R ~ lkj_corr(2)", "corr_matrix[3] R"),
    ("data g, x\nb[g] ~ normal(@x, 1)", "must be constant within each g"),
    ("data g, h\nc[h] ~ normal(0, 1)\nb[g] ~ normal(c[@h], 1)", "'h' must be constant"),
    ("data g, y\nb[g] ~ normal(0, 1)\ny ~ normal(@b, 1)", "write 'b[g]'"),
    ("data year, y\nb[year] ~ normal(0, 1)\ny ~ normal(@b, 1)", "write 'b[year]'"),
    ("data g, h, y\nb[g] ~ normal(0, 1)\ny ~ normal(b[@h], 1)", "one element for each g"),
    ("data g, y\nvector[2] b ~ normal(0, 1)\ny ~ normal(b[@g], 1)", "'g' has 3 labels"),
    (f"data g, y\n{A}y ~ normal(@a[g], 1)", "'a' is a single number"),
    ('data g\nb[g] ~ normal(0, 1)\nd = b[@"z"]', "the labels are a, b, c"),
    (f"data X, y\n{A}y ~ normal(@X * a, 1)", "vector[cols(X)]"),
    ("data X, y\nvector[3] b ~ normal(0, 1)\ny ~ normal(@X * b, 1)", "'X' has 2 columns"),
    (f"data @g, y\n{A}y ~ normal(a * g, 1)", "not a number"),
    (f"data @w\n{A}w ~ poisson(exp(a))", "not a whole number"),
    (f"data @y\n{A}y ~ lognormal(a, 1)", "y[1] in the data is -"),
    (f"data h\n{A}@h ~ bernoulli_logit(a)", 'data h in {"u", "v"}'),
    ("data grade\nordered[2] c ~ normal(0, 1)\n@grade ~ ordered_logistic(0, c)", "from lowest to highest"),
    ("data g in {a, b, c}\nordered[3] c ~ normal(0, 1)\ng ~ ordered_logistic(0, @c)", "levels(g) - 1"),
    ("data K\nvector[@K / 2] b ~ normal(0, 1)", "'%/%'"),
    (f"data @gappy, y\n{A}y ~ normal(a * gappy, 1)", "gappy[2] in the data is missing; so are rows 7, 12"),
    (f"data @gappy_count, y\n{A}gappy_count ~ poisson(1)\ny ~ normal(gappy_count, 1)", "nothing but"),
    ("data @gappy_count\nb[gappy_count] ~ normal(0, 1)", "each row needs a label"),
    ("@k ~ poisson(3)", "infinitely many values"),
    ("data y\nz[row] ~ bernoulli(0.5)\n@y ~ normal(sum(z), 1)", "links several of its elements"),
    ("array[3] int z\nfor (t in 2:3) @z[t] ~ bernoulli(z[t - 1] ? 0.9 : 0.1)", "hmm_marginal"),
    ("data y\nk ~ bernoulli(0.5)\nz ~ bernoulli(0.5)\n@y ~ normal(k + z, 1)", "also depends on 'z'"),
    ("data y\nz ~ bernoulli(0.5)\nm = 1\nm += z\ny ~ normal(@m, 1)", "cannot be summed out through 'm'"),
    (f"data x, y\n{A}s = 1\nif (x > 0) @s = 2\ny ~ normal(a, s)", "'s[row] = ...'"),
    (f"data hit, y\n{A}real m = a\nif (hit) @m += 1\ny ~ normal(m, 1)", "same for all rows"),
    (f"data hit, y\n{A}for (k in 1:2) {{ m = a; if (hit) @m = 0; y ~ normal(m, 1) }}", "same for all rows"),
    (f"data x, w, y\n{A}y ~ normal(a * @mean([x, w]), 1)", "to_vector([x, w])"),
    ("data g, y\nb[g] ~ normal(0, 1)\ntarget += @-0.5 * b[g] ^ 2\ny ~ normal(b[g], 1)", "leave out '[g]'"),
    ("data g\nvector<lower=0>[g] s\ntarget += normal_lpdf(log(s[g]) | 0, 1) - @log(s[g])", "for each row"),
    ("vector[3] e\ntarget += log_mix(0.5, 0, @normal_lpdf(e | 0, 2))", "one by one or all together"),
    (
        f"data y\n{A}vector[2] lp\nfor (k in 1:2) lp[k] = @normal_lpdf(y | a, k)\ntarget += log_sum_exp(lp)",
        "one by one or all together",
    ),
    (f"data y\n{A}p = normal_lpdf(a | 0, 2)\ntarget += 0.5 * (a * y + @p)", "once for each row"),
    (f"data y\n{A}if (y > 0) target += a * y + @normal_lpdf(a | 0, 2)", "once for each row"),
    ("data grade\nvector[grade] z\nwalk = @cumulative_sum(z)", "alphabet: high, low, mid"),
    (
        "data grade, y\nvector[3] e\nfor (t in 2:3) e[t] ~ normal(@e[t - 1], 1)\ny ~ normal(e[grade], 1)",
        "from first to last",
    ),
    (f'data grade, y\n{A}y ~ normal(a * (@grade > "low"), 1)', "have no order"),
    (f"data g, x, y\n{A}m[g] = @mean(x)\ny ~ normal(a * m[g], 1)", "the same for each g"),
    ("functions { vector f(vector x) { if (x > 0) @return x; return -x; } }\n" + A, "condition on each row"),
    (f"data hit, y\n{A}for (k in 1:2) {{ if (hit) @continue; y ~ normal(a, 1) }}", "condition on each row"),
    (f"data hit, y\n{A}for (n in 1:size(y)) if (@hit) y[n] ~ normal(a, 1)", "put '[n]' after"),
    (f"data x, y\n{A}for (n in 1:size(y)) @y ~ normal(a * x[n], 1)", "put '[n]' after"),
    ("data g\nvector[g] b\nfor (n in 1:size(g)) @b[g[n]] ~ normal(0, 1)", "'b[g] ~ ...' outside"),
    ('data g\nvector[g] b\nif (g == "a") target += @normal_lpdf(b[g] | 0, 1)', "once for each of its rows"),
    (f"data w, y\n{A}real all = normal_lpdf(y | a, 1)\ntarget += w * @all", "a sum over all rows"),
    (
        "functions { real f(vector y, vector w) { return sum(w * @normal_lpdf(y | 0, 1)); } }\n" + A,
        "over all rows",
    ),
    ("data hit\nb[hit] ~ normal(0, 1)\neffect = b[@2] - b[1]", "write 'b[1]' for the element"),
]
DOUBTFUL = [
    (f"data x\n{A}@response ~ normal(a * x, 1)", "the result is the prior"),
    (f"data x, y\n{A}y ~ normal(a, 1)\n@grdae ~ normal(a * x, 1)", "the data has 'grade'"),
    ("data g, each, y\nb[g] ~ normal(@each, 1)\ny ~ normal(b[g], 1)", "in the order a, b, c"),
    (f"data g, each, y\n{A}y ~ normal(a * @each[g], 1)", "in the order a, b, c"),
    (
        f"data gappy, hit\n{A}if (hit) target += -gappy\nelse @gappy ~ normal(a, 1)",
        "only in some branches",
    ),
]


def test_a_cell_outside_its_bounds_is_named_by_its_row(folder):
    (folder / "d.csv").write_text("x\n1\n-2\n")
    with pytest.raises(bmod.BmodError, match=r"row 3, column 'x' of d\.csv"):
        bmod.compile("data real<lower=0> x\na ~ normal(x, 1)", "d.csv")


def assert_names(caught, marked, words):
    assert words in f"{caught.value.message} {caught.value.hint}"
    assert caught.value.span.start == marked.index("@")


@pytest.mark.parametrize(("marked", "words"), IN_THE_TEXT)
def test_a_mistake_in_the_names_needs_no_data(marked, words, tmp_path):
    (tmp_path / "m.bmod").write_text(marked.replace("@", ""))
    with pytest.raises(bmod.BmodError) as caught:
        bmod.check(tmp_path / "m.bmod")
    assert_names(caught, marked, words)


@pytest.mark.parametrize(("marked", "words"), WITH_THE_DATA)
def test_a_mistake_is_located_and_named(marked, words, table):
    with pytest.raises(bmod.BmodError) as caught:
        bmod.compile(marked.replace("@", ""), table)
    assert_names(caught, marked, words)


@pytest.mark.parametrize(("marked", "words"), DOUBTFUL)
def test_what_is_legal_but_hardly_meant_brings_a_warning(marked, words, table):
    with pytest.warns(bmod.BmodWarning) as caught:
        bmod.compile(marked.replace("@", ""), table | {"each": [3.0, 1.0, 2.0]})
    before = marked[: marked.index("@")].split("\n")
    (warning,) = [str(each.message) for each in caught if words in str(each.message)]
    assert warning.startswith(f"model:{len(before)}:{len(before[-1]) + 1}:")
