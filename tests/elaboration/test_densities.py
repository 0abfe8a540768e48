"""Short-form models against their log densities written in NumPy. stanc must accept each expansion."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, log_softmax, logsumexp

pytestmark = pytest.mark.filterwarnings("ignore:.*is missing in")

G, H = np.array([2, 0, 1] * 4), np.array([1, 1, 0, 0] * 3)  # The codes of the columns g and h, from 0.
AB = "a ~ normal(0, 1); b ~ normal(0, 1)\n"  # Which the expected values leave out.
CASES = {}


def normal(y, mu=0, sigma=1):
    return np.nansum(stats.norm.logpdf(y, mu, sigma))  # A missing outcome adds nothing.


def case(name, text, expected):
    CASES[name] = text, expected


case(
    "operators work on each element, and division is real",
    f"data x, w, y, K\n{AB}y ~ normal(a * x * w + x / w + 1 / 2 + b / w ^ 2 + K / 2, 2 ^ x)",
    lambda v: normal(v.y, v.a * v.x * v.w + v.x / v.w + 2 + v.b / v.w**2, 2**v.x),
)
case(
    "statements come in any order",
    f"y ~ normal(m, exp(b))\nm = a * z\nz = (x - mean(x)) / sd(x)\n{AB}data x, y",
    lambda v: normal(v.y, v.a * stats.zscore(v.x, ddof=1), np.exp(v.b)),
)
case(
    "a column is both an int and a real",
    f"data count, y\n{AB}count ~ poisson(exp(a))\ny ~ normal(b * log(count + 1) + count / 2, 1)",
    lambda v: (
        stats.poisson.logpmf(v.count, np.exp(v.a)).sum() + normal(v.y, v.b * np.log1p(v.count) + v.count / 2)
    ),
)
case(
    "a prior takes columns that are constant in each group",
    """data g, region, u, y
    top[region] ~ normal(0, 1)
    centred = u - mean(u)
    level[g] ~ normal(top[region] + centred, 1)
    y ~ normal(level[g], 1)""",
    lambda v: (
        normal(v.top)
        + normal(v.level, v.top[[0, 1, 1]] + np.array([1, 2, 5]) - 8 / 3)
        + normal(v.y, v.level[G])
    ),
)
case(
    "a derived quantity has one element for each label",
    f"data g, u, y\n{AB}e[g] ~ std_normal()\nlevel[g] = a * u + b * e[g]\ny ~ normal(level[g], 1)",
    lambda v: normal(v.e) + normal(v.y, v.a * v.u + v.b * v.e[G]),
)
case(
    "two indices make a table",
    "data g, h, u, y\nm[h] ~ normal(0, 1)\nt[g, h] ~ normal(m[h] * u, 1)\ny ~ normal(t[g, h], 1)",
    lambda v: normal(v.m) + normal(v.t, np.outer([1, 2, 5], v.m)) + normal(v.y, v.t[G, H]),
)
case(
    "numbers are labels in numeric order, and still numbers",
    "data dose, y\nm[dose] ~ normal(dose, 1)\ny ~ normal(m[dose] - m[0] + m[2], 1)",
    lambda v: normal(v.m, [0, 2, 10]) + normal(v.y, v.m[[0, 2, 1, 2] * 3] - v.m[0] + v.m[1]),
)
case(
    "labels that occur once are still sorted",
    "data year, w, y\nm[year] ~ normal(0, w)\ny[year] ~ normal(m[year], w[year])",
    lambda v: normal(m := v.m[(v.year - 2000) // 2], 0, v.w) + normal(v.y, m, v.w),
)
case(
    "row has a label for each row",
    "data x, y\ne[row] ~ normal(x, 1)\ny ~ normal(e[row] + e * row, 1)",
    lambda v: normal(v.e, v.x) + normal(v.y, v.e * np.arange(2, 14)),
)
case(
    "columns that index one variable share their labels",
    "data g, rival, y\nskill[g] ~ normal(0, 1)\ny ~ normal(skill[g] - skill[rival], 1)",
    lambda v: normal(v.skill) + normal(v.y, v.skill[G] - v.skill[[0, 1, 3] * 4]),
)
case(
    "a label has a vector",
    """data g, x, y
    vector[2] m ~ normal([1, -1], 1)
    vector[2] c[g] ~ normal(m, 2)
    y ~ normal(c[g, 1] + c[g, 2] * x + [x, x ^ 2] * c[g], 1)""",
    lambda v: (
        normal(v.m, [1, -1])
        + normal(v.c, v.m, 2)
        + normal(v.y, v.c[G, 0] * (1 + v.x) + v.c[G, 1] * (v.x + v.x**2))
    ),
)
case(
    "a matrix times a vector is the matrix product",
    'data X, Z = [x, weight], weight = "w", y\n'
    "vector[cols(X)] c ~ normal(0, 1)\ny ~ normal(X * c * (Z * c), 1)",
    lambda v: normal(v.c) + normal(v.y, (v.X @ v.c) * (v.x * v.c[0] + v.w * v.c[1])),
)
case(
    "sizes in the types of data follow from its shape",
    "data matrix[N, P] X, vector[N] y\nvector[P] c ~ normal(0, N)\ny ~ normal(X * c, 1)",
    lambda v: normal(v.c, 0, 12) + normal(v.y, v.X @ v.c),
)
case(
    "levels are taken in their declared order",
    """data grade in {low, mid, high}, h in {"v", "u"}, x
    ordered[2] cut ~ normal(0, 1)
    grade ~ ordered_logistic(x + h, cut)
    h ~ bernoulli_logit(cut[1])""",
    lambda v: (
        normal(v.cut)
        + np.log(
            np.diff(expit(np.r_[-np.inf, v.cut, np.inf] - (v.x + 1 - H)[:, None]))[
                range(12), [0, 1, 2, 1] * 3
            ]
        ).sum()
        + stats.bernoulli.logpmf(1 - H, expit(v.cut[0])).sum()
    ),
)
case(
    "a categorical outcome has probabilities by label, or for each row",
    f"data g, grade, x\n{AB}p[g] ~ dirichlet(2)\ng ~ categorical(p)\n"
    "grade ~ categorical_logit([0, a * x, b])",
    lambda v: (
        stats.dirichlet.logpdf(v.p, [2] * 3)
        + np.log(v.p[G]).sum()
        + log_softmax(np.c_[0 * v.x, v.a * v.x, v.b + 0 * v.x], 1)[range(12), [1, 2, 0, 2] * 3].sum()
    ),
)
case(
    "conditions and functions of scalars apply to each row",
    f"""data x, y, g, hit
    real bend(real x, int k) {{ return x + k / 2 }}
    vector squares(vector v) {{ return v * v }}
    {AB}m = (x > 0 ? bend(x, 1) : softplus(a)) + b * (g == "b") + mean(squares(x * a) > 0.1)
    if (hit) target += normal_lccdf(y | m, 1)
    else y ~ normal(m, 1)""",
    lambda v: np.where(
        v.hit,
        stats.norm.logsf(
            v.y,
            m := np.where(v.x > 0, v.x + 0.5, np.logaddexp(0, v.a))
            + v.b * (G == 1)
            + np.mean((v.x * v.a) ** 2 > 0.1),
        ),
        stats.norm.logpdf(v.y, m),
    ).sum(),
)
case(
    "loops set elements one by one, and a sum keeps its order",
    """data y, K
    vector[K] s
    total = 0
    for (k in 1:K) { s[k] ~ exponential(k); total += s[k] }
    before = total
    total *= 2
    for (n in 2:size(y)) {
      m = y[n - 1] * before
      y[n] ~ normal(m, total)
    }""",
    lambda v: (
        stats.expon.logpdf(v.s, scale=1 / np.arange(1, 4)).sum()
        + normal(v.y[1:], v.y[:-1] * v.s.sum(), 2 * v.s.sum())
    ),
)
case(
    "columns become the arrays and vectors that Stan asks for",
    f"""data x, y, count
    {AB}y ~ multi_normal(a, add_diag(gp_exp_quad_cov(x, 1, exp(b)), 1))
    (count > 0) + 1 ~ ordered_logistic(a, [b])""",
    lambda v: (
        stats.multivariate_normal.logpdf(
            v.y - v.a, cov=np.exp(-0.5 * ((v.x - v.x[:, None]) / np.exp(v.b)) ** 2) + np.eye(12)
        )
        + stats.bernoulli.logpmf(v.count > 0, expit(v.a - v.b)).sum()
    ),
)
case(
    "a number is assigned to every element",
    f"data x, y\n{AB}m[row] = a\nm *= 2\nm += x\nm /= b\ny ~ normal(m, 1)",
    lambda v: normal(v.y, (2 * v.a + v.x) / v.b),
)
case(
    "truncation may differ by row",
    f"data w\n{AB}log(w) ~ normal(a, exp(b)) T[log(w) - w, ]",
    lambda v: (
        normal(np.log(v.w), v.a, np.exp(v.b)) - stats.norm.logsf(np.log(v.w) - v.w, v.a, np.exp(v.b)).sum()
    ),
)
case(
    "the extra distributions take vectors and truncation",
    "data w\ns ~ half_student_t(3, 2)\nw ~ half_normal(s)\nw ~ half_cauchy(s) T[, 20]\n"
    "r = half_normal_rng(w)",
    lambda v: (
        stats.t.logpdf(v.s, 3, scale=2)
        + np.log(2)
        + stats.halfnorm.logpdf(v.w, scale=v.s).sum()
        + (stats.halfcauchy.logpdf(v.w, scale=v.s) - stats.halfcauchy.logcdf(20, scale=v.s)).sum()
    ),
)
case(
    "a missing outcome is left out, however it is observed",
    f"""data gappy, x
    {AB}logged = log(gappy)
    logged ~ normal(a * x, 1)
    target += normal_lpdf(gappy | b + mean(gappy), 1)
    for (n in 1:size(gappy)) gappy[n] ~ normal(x[n], 2)""",
    lambda v: (
        normal(np.log(v.gappy), v.a * v.x)
        + normal(v.gappy, v.b + np.nanmean(v.gappy))
        + normal(v.gappy, v.x, 2)
    ),
)
case(
    "a missing predictor is an unknown in the support of its distribution",
    f"data gappy, y\n{AB}gappy ~ lognormal(a, 1)\ny ~ normal(b * gappy, 1)",
    lambda v: (
        stats.lognorm.logpdf(x := filled(v.gappy, v.gappy_imputed), 1, scale=np.exp(v.a)).sum()
        + normal(v.y, v.b * x)
    ),
)
case(
    "a label for each row is summed out",
    "data y\np ~ dirichlet([1, 1, 1, 1, 1])\nvector[5] m ~ normal(0, 1)\n"
    "z[row] ~ categorical(p)\ny ~ normal(m[z], 1)",
    lambda v: np.log(24) + normal(v.m) + np.log(stats.norm.pdf(v.y[:, None], v.m) @ v.p).sum(),
)
case(
    "zero inflation has a gradient, and may miss outcomes",
    f"data gappy_count, x\n{AB}z ~ bernoulli_logit(a * x)\nrate = z * exp(b)\ngappy_count ~ poisson(rate)",
    lambda v: np.nansum(
        np.log(
            expit(v.a * v.x) * stats.poisson.pmf(y := v.gappy_count.astype(float), np.exp(v.b))
            + expit(-v.a * v.x) * (y == 0)
        )
    ),
)
case(
    "a label is summed out of a loop with branches",
    f"""data y
    {AB}z[row] ~ bernoulli(0.3)
    for (i in 1:size(y))
      if (z[i]) y[i] ~ normal(a, 1) T[-1, 9]
      else y[i] ~ normal(b, 2)""",
    lambda v: np.log(
        0.3 * stats.truncnorm.pdf(v.y, -1 - v.a, 9 - v.a, v.a) + 0.7 * stats.norm.pdf(v.y, v.b, 2)
    ).sum(),
)
case(
    "a label for each group is summed out",
    f"data g, y\n{AB}z[g] ~ bernoulli(0.3)\ne[g] ~ normal(z[g] * b, 1)\ny ~ normal(z[g] ? a : e[g], 1)",
    lambda v: logsumexp(
        [
            stats.bernoulli.logpmf(z, 0.3).sum()
            + normal(v.e, z * v.b)
            + normal(v.y, np.where(z, v.a, v.e)[G])
            for z in map(np.array, itertools.product([0, 1], repeat=3))
        ]
    ),
)
case(
    "a truncated count is summed out",
    f"data y\n{AB}k ~ poisson(exp(a)) T[1, 6]\ny ~ normal(b * k, 1)",
    lambda v: logsumexp(
        log_softmax(stats.poisson.logpmf(range(1, 7), np.exp(v.a)))
        + [normal(v.y, v.b * k) for k in range(1, 7)]
    ),
)
for test in ("t < s", "t <= s", "s < t", "t >= s", "t / 2 + 1001.2 > s", "t < s - 1", "t < s && t + 3 > s"):
    case(
        f"a change point at {test} is summed out",
        f'data t = "year", y\n{AB}s ~ discrete_range(2003, 2030)\ny ~ normal({test} ? a : b, 1)',
        lambda v, test=test: (
            logsumexp(
                [
                    normal(
                        v.y,
                        [v.a if eval(test.replace("&&", "and"), {"t": t, "s": s}) else v.b for t in v.year],
                    )
                    for s in range(2003, 2031)
                ]
            )
            - np.log(28)
        ),
    )

for way, text in {
    "a product": "target += w * normal_lpdf(log(w) | a * x, 1)",
    "a sum": "target += sum(normal_lpdf(log(w) | a * x, 1) * w)",
    "a name": "each = normal_lpdf(log(w) | a * x, 1)\ntarget += w * each",
    "a name under a condition": "each = normal_lpdf(log(w) | a * x, 1)\nif (w > 0) target += w * each",
    "a name for each row": "each[row] = normal_lpdf(log(w) | a * x, 1)\ntarget += w * each",
}.items():
    case(
        f"weights go with each row's own density, in {way}",
        f"data w, x\n{AB}{text}",
        lambda v: v.w @ stats.norm.logpdf(np.log(v.w), v.a * v.x),
    )
FIRST, SECOND = "normal_lpdf(y | a, 1)", "normal_lpdf(y | b, 1)"
for text in (
    f"log_mix(0.3, {FIRST}, {SECOND})",
    f"log_sum_exp([log(0.3) + {FIRST}, log(0.7) + {SECOND}])",
    f"log_sum_exp({{log(0.3) + {FIRST}, log(0.7) + {SECOND}}})",
):
    case(
        f"each row is mixed in {text}",
        f"data y\n{AB}target += {text}",
        lambda v: np.log(0.3 * stats.norm.pdf(v.y, v.a) + 0.7 * stats.norm.pdf(v.y, v.b)).sum(),
    )
case(
    "all rows are mixed at once if they are summed, and a sum stays one when added and scaled",
    f"data y\n{AB}target += log_sum_exp(sum({FIRST}), sum({SECOND}))\ntarget += {FIRST} / 2 - b",
    lambda v: np.logaddexp(normal(v.y, v.a), normal(v.y, v.b)) + normal(v.y, v.a) / 2 - v.b,
)
case(
    "a prior that is added to a term for each row counts once",
    f"data w, y\n{AB}target += normal_lpdf(b | 1, 2) - (w * {FIRST} - 2 * normal_lpdf(a | 0, 3))",
    lambda v: normal(v.b, 1, 2) - v.w @ stats.norm.logpdf(v.y, v.a) + 2 * normal(v.a, 0, 3),
)
case(
    "so does a total over the rows, while a mean or any other number counts for each",
    f"data w, y\n{AB}target += {FIRST} - size(y) * b - log(w) + sum(a * w) / 2 + sum(w) / size(w) + a",
    lambda v: normal(v.y, v.a) - 12 * v.b - np.log(v.w).sum() + v.w.sum() * (v.a / 2 + 1) + 12 * v.a,
)
case(
    "a loop's counter makes one unit of a part of a column, but not of the whole",
    f"""data w, y\n{AB}m = [a, b]\nfor (k in 1:2) {{
        target += w * normal_lpdf(y - m[k] | 0, 1)
        target += log_sum_exp(normal_lpdf(segment(y, 6 * k - 5, 6) | a, 9), -20)
    }}""",
    lambda v: sum(
        v.w @ stats.norm.logpdf(v.y, m) + np.logaddexp(normal(part, v.a, 9), -20)
        for m, part in zip((v.a, v.b), v.y.reshape(2, 6), strict=True)
    ),
)
case(
    "a plain vector is mixed whole if it is summed, or its density is of the whole",
    """vector[2] e\nwhole = multi_normal_lpdf(e | [1, 1], [[1, 0], [0, 1]])
    target += log_sum_exp(sum(normal_lpdf(e | 0, 2)), whole)""",
    lambda v: np.logaddexp(normal(v.e, 0, 2), normal(v.e, 1)),
)
case(
    "a vector for each group is moved and scaled whole, even with as many groups as elements",
    """data g, x, y\narray[g] vector[3] z; vector[3] m; matrix[3, 3] L
    b[g] = m + m * (L * z[g])\ny ~ normal(b[g, 1] + b[g, 3] * x, 1)""",
    lambda v: normal(v.y, ((v.m + v.m * (v.z @ v.L.T))[G] * np.c_[v.x**0, 0 * v.x, v.x]).sum(axis=1)),
)
case(
    "a series goes on while its label stays the same",
    f"data h, y\n{AB}for (t in 2:size(y)) if (h[t] == h[t - 1]) y[t] ~ normal(a * y[t - 1], 1)",
    lambda v: normal(v.y[1::2], v.a * v.y[::2]),
)
case(
    "labels need no order to sum to zero",
    "data g, y\nvector[2] free; vector[g] e\ne[2:] = free\ne[1] = -sum(e[2:])\ny ~ normal(e[g], 1)",
    lambda v: normal(v.y, np.r_[-v.free.sum(), v.free][G]),
)
case(
    "in a loop, the values of one unit are mixed together",
    f"""data X\n{AB}for (n in 1:rows(X))
    target += log_sum_exp(normal_lpdf(X[n] | a, 1), normal_lpdf(X[n] | b, 1))""",
    lambda v: sum(np.logaddexp(normal(row, v.a), normal(row, v.b)) for row in v.X),
)
case(
    "a CDF is that of each row, as a link and for an interval",
    f"""data x, w, hit\n{AB}hit ~ bernoulli(normal_cdf(a * x | 0, 1))
    target += log_diff_exp(normal_lcdf(x + w | b, 1), normal_lcdf(x | b, 1))""",
    lambda v: (
        stats.bernoulli.logpmf(v.hit, stats.norm.cdf(v.a * v.x))
        + np.log(stats.norm.cdf(v.x + v.w, v.b) - stats.norm.cdf(v.x, v.b))
    ).sum(),
)
case(
    "a density of a function of a group's parameter counts each group once",
    "data g, y\nvector[g] e\ntarget += normal_lpdf(exp(e[g]) | 0, 1)\ny ~ normal(e[g], 1)",
    lambda v: normal(np.exp(v.e)) + normal(v.y, v.e[G]),
)
case(
    "a quantity for each row is set under a condition on an ordered level",
    f'data grade in {{low, mid, high}}, y\n{AB}m[row] = a\nif (grade >= "mid") m += b\ny ~ normal(m, 1)',
    lambda v: normal(v.y, v.a + v.b * (v.grade != "low")),
)
case(
    "a missing outcome is left out of censored and weighted terms too",
    f"""data gappy, hit, w\n{AB}if (hit) target += normal_lccdf(gappy | a, 1) else gappy ~ normal(a, 1)
    target += w * normal_lpdf(gappy | b, 1)""",
    lambda v: np.nansum(
        np.where(v.hit, stats.norm.logsf(v.gappy, v.a), stats.norm.logpdf(v.gappy, v.a))
        + v.w * stats.norm.logpdf(v.gappy, v.b)
    ),
)


def filled(column, values):
    column = column.copy()
    column[np.isnan(column)] = values
    return column


@pytest.mark.parametrize("name", CASES)
def test_the_density_is_what_the_model_says(name, log_density, table):
    text, expected = CASES[name]
    values, found = log_density(text)
    v = SimpleNamespace(**{key: np.array(value) for key, value in table.items()}, **values)
    assert found == pytest.approx(expected(v) + (normal([v.a, v.b]) if AB in text else 0), rel=1e-10)
