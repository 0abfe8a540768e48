"""Random well-typed programs, thick with what a compiler gets wrong: aliasing, loops, branches and jumps.

All their functions are smooth and grow slowly, so any two right implementations agree to rounding.
"""

from contextlib import contextmanager

import numpy as np

FUNCTIONS = """
functions {
  real first_above(vector v, real bar) {
    for (i in 1:rows(v)) if (v[i] > bar) return v[i] * bar;
    return -bar;
  }
  vector turned(vector v, real by) {
    if (by > 0.1) return v * by;
    vector[rows(v)] w = v;
    for (i in 2:rows(v)) w[i] += by * tanh(w[i - 1]);
    return w;
  }
  void pull_lp(real x, real to) { target += -square(x - to) / 4; }
  %s
}
"""
RECURSIVE = "real nest(real x, int depth) { return depth == 0 ? x : sin(x + nest(x / 2, depth - 1)); }"

DECLARATIONS = """
data {
  int N; int M; real c;
  array[N] int<lower=1, upper=M> group; array[N] int<lower=1, upper=N> other;
  array[N] int<lower=0, upper=1> hit;
  vector[N] y; vector[N] level; vector[M] z; matrix[N, M] X;
}
parameters { real a; real<lower=0> b; vector[N] v; vector<upper=1>[M] w; }
model {
  real s = a; real t = c; vector[N] p = y; vector[N] q = v; vector[M] r = w; matrix[N, M] A = X;
"""


class Writer:
    def __init__(self, random):
        self.random, self.pick = random, random.choice
        self.counters = []  # The name, size and first value of each enclosing loop's index.
        self.scalars, self.names, self.recursive = ["s", "t"], 0, False

    def one_of(self, *options):
        return self.pick(options)()

    def fresh(self, stem):
        self.names += 1
        return f"{stem}{self.names}"

    def index(self, size):
        options = ["1", size, f"(a > 0 ? 1 : {size})"]
        for name, its_size, first in self.counters:
            if its_size == size:
                options += [name] * 6 + [f"{size} + 1 - {name}"] + [f"{name} - 1"] * 3 * (first > 1)
            if its_size == "N":
                options += [f"{'group' if size == 'M' else 'other'}[{name}]"] * 2
        return self.pick(options)

    def variable(self, size, mutable=False):
        own, fixed = {"N": (["p", "q"], ["y", "v", "level"]), "M": (["r"], ["z", "w"])}[size]
        return self.pick(own if mutable else own + fixed)

    def element(self, mutable=False):
        size = self.pick("NNM")
        if self.random.random() < 0.2:
            return f"{'A' if mutable else self.pick('AX')}[{self.index('N')}, {self.index('M')}]"
        return f"{self.variable(size, mutable)}[{self.index(size)}]"

    def real(self, depth=2):
        if depth == 0:
            return self.one_of(
                self.element, self.element, lambda: self.pick([*self.scalars, "a", "b", "c", "0.7"])
            )
        x, y, v = (
            self.real(depth - 1),
            self.real(self.random.randrange(depth)),
            lambda: self.vector(self.pick("NM"), depth - 1),
        )
        return self.one_of(
            lambda: x,
            lambda: f"({x} + {y})",
            lambda: f"({x} - {y})",
            lambda: f"({x} * tanh({y}))",
            lambda: f"({x} / (1 + square({y})))",
            lambda: f"{self.pick(['sin', 'log1p_exp', 'inv_logit', 'tanh'])}({x})",
            lambda: f"log(1.5 + sin({x}))",
            lambda: f"({self.condition(depth - 1)} ? {x} : {y})",
            lambda: f"({self.element()} > 0.1 ? sin({x}) : exp(tanh({y})))",
            lambda: f"{self.pick(['mean', 'log_sum_exp'])}({v()})",
            lambda: self.one_of(
                lambda: f"first_above({v()}, 0.13)", lambda: self.nest(x), lambda: "tanh(target() / 99)"
            ),
        )

    def nest(self, x):
        self.recursive = True
        return f"nest({x}, 3)"

    def vector(self, size, depth=2):
        if depth == 0:
            return self.variable(size)
        u, v = self.vector(size, depth - 1), self.vector(size, 0)
        return self.one_of(
            lambda: u,
            lambda: f"({u} + {v})",
            lambda: f"({u} .* tanh({v}))",
            lambda: f"({self.real(depth - 1)} - {u} / 2)",
            lambda: f"({self.real(0)} * {u})",
            lambda: f"({self.condition(0)} ? {u} : turned({v}, {self.real(0)}))",
            lambda: (
                self.pick([f"{u}[other]", f"{self.variable('M')}[group]"])
                if size == "N"
                else f"(X' * {self.variable('N')} / N)"
            ),
            lambda: f"A[:, {self.index('M')}]" if size == "N" else f"(A[{self.index('N')}]')",
            lambda: f"({self.pick('AX')} * {self.variable('M')} / M)" if size == "N" else u,
        )

    def condition(self, depth=1):
        return self.one_of(
            lambda: f"{self.real(depth)} > 0.123",
            lambda: f"hit[{self.index('N')}] == 1",
            lambda: f"({self.real(0)} < 0.234 {self.pick(['&&', '||'])} {self.index('M')} > 1)",
        )

    def simple(self):
        size, sign = self.pick("NNM"), self.pick(["=", "=", "+=", "-="])
        whole, scale = self.variable(size, True), self.pick(["b", "1.3", f"(1 + square({self.real(0)}))"])
        return self.one_of(
            lambda: f"{self.pick(self.scalars)} {sign} tanh({self.real()});",
            lambda: f"{self.element(True)} {sign} tanh({self.real()});",
            lambda: f"{self.element(True)} {sign} {self.real(1)} / 3;",
            lambda: f"{whole} {sign} {self.vector(size)} / 2;",
            lambda: f"{whole}[2:] {sign} {self.vector(size, 1)}[:{size} - 1] / 2;",
            lambda: f"{self.pick(['p[other]', 'r[group]', 'A[:, 1]'])} = {self.vector('N', 1)} / 2;",
            lambda: f"target += {self.real()};",
            lambda: f"target += normal_lpdf({self.real(0)} | {self.real(1)}, {scale});",
            lambda: f"target += normal_lpdf({self.variable(size)} | {self.vector(size)}, {scale});",
            lambda: f"target += bernoulli_logit_lpmf(hit | {self.vector('N')});",
            lambda: f"target += square({self.real()}) * level[{self.index('N')}] / -9;",
            lambda: f"target += log(1.5 + sin({self.real()}));",
            lambda: f"pull_lp({self.real(1)}, {self.real(0)});",
        )

    @contextmanager
    def inside(self, stack, item):
        stack.append(item)
        yield
        stack.pop()

    def body(self, depth):
        return "{ " + "\n".join(self.statement(depth - 1) for _ in range(self.random.randint(1, 3))) + " }"

    def loop(self, depth):
        name, size, first = self.fresh("i"), self.pick("NNM"), self.pick([1, 1, 2])
        last = self.pick([size] * 4 + [outer for outer, its_size, _ in self.counters if its_size == size])
        with self.inside(self.counters, (name, size, first)):
            body = self.body(depth)
        if self.random.random() < 0.85:
            return f"for ({name} in {first}:{last}) {body}"
        return f"{{ int {name} = {first - 1}; while ({name} < {last} && s < 0.9) {{ {name} += 1; {body} }} }}"

    def likelihood(self):
        """A loop that only adds to the target, as those do that are fused, merged and run in SIMD."""
        with self.inside(self.counters, (name := self.fresh("i"), "N", 1)):
            scale = self.pick(["b", f"exp(w[group[{name}]])", f"level[{name}]"])
            mean = self.pick([f"r[group[{name}]] + a * y[{name}]", f"s * level[{name}] - t", self.real()])
            terms = [
                f"normal_lpdf(X[{name}, 1] | {mean}, {scale})",
                f"bernoulli_logit_lpmf(hit[{name}] | {mean})",
            ]
            terms.append(f"sin({self.real()}) * {self.real()}")
            guard = self.pick(["", "", f"if ({self.condition(0)})"])
            weight = self.pick(["1", f"y[{name}]"])
            return f"for ({name} in 1:N) {guard} target += {weight} * {self.pick(terms)};"

    def local(self, depth):
        name, value = self.fresh("u"), self.real(1)
        with self.inside(self.scalars, name):
            return f"{{ real {name} = {value}; {self.body(depth)} }}"

    def statement(self, depth):
        options = [self.simple] * 5
        if self.counters:
            options.append(lambda: f"if ({self.condition()}) {self.pick(['break', 'continue', 'continue'])};")
        if depth > 0:
            options += [lambda: self.loop(depth)] * (5, 1, 0)[len(self.counters)]
            options += [lambda: self.local(depth), lambda: f"if ({self.condition()}) {self.body(depth)}"]
            options.append(lambda: f"if ({self.condition()}) {self.body(depth)} else {self.body(depth)}")
        return self.one_of(*options)


def random_program(random):
    """The text of a program, its data, and a point."""
    writer = Writer(random)
    statements = [writer.statement(3) for _ in range(random.randint(0, 2))]
    statements.append(writer.likelihood())
    ending = random.choice(
        ["s + t", "sum(sin(p)) + sum(q) + sum(r)", "s + sum(p .* q) + sum(r) + sum(tanh(A))", "0"]
    )
    text = (
        FUNCTIONS % (RECURSIVE * writer.recursive)
        + DECLARATIONS
        + "\n".join(statements)
        + f"\ntarget += {ending}; }}"
    )

    rng, n, m = (
        np.random.default_rng(random.randrange(1000)),
        random.choice([1, 3, 8, 11, 19, 37, 70, 70, 130]),
        random.choice([1, 2, 5, 18, 35]),
    )
    data = {"N": n, "M": m, "c": 0.4, "group": rng.integers(1, m + 1, n), "other": rng.integers(1, n + 1, n)}
    data |= {"hit": rng.integers(0, 2, n), "y": rng.normal(size=n), "level": rng.integers(0, 2, n) + 0.5}
    data |= {"z": rng.normal(size=m), "X": rng.normal(size=(n, m))}
    return text, {name: np.asarray(value) for name, value in data.items()}, rng.uniform(-1, 1, 2 + n + m)
