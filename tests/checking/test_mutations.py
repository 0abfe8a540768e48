"""However a program is mangled, the front end accepts it or gives an error that can be shown."""

import random
import re

from bmod.grammar.errors import CompileError

PROGRAM = """
functions {
  real f_lpdf(real y, data array[] int k) { if (y > 0 && k[1]) return -y ^ 2; else reject("y", y); }
  real g(real a) { while (1) { break; } return a; }
}
data { int<lower=0> N; array[N] int k; matrix[N, 2] X; }
parameters { real<lower=0> s; vector[2] b; cov_matrix[2] S; }
model {
  vector[N] mu = X * b;
  for (n in 1:N) mu[n] += X[n, :] * [1, 2.5]' + (n ? 1 : s);
  for (a in {1, 2}) target += f_lpdf(s | k) + apply_to(g, a);
  s ~ spread(mu[1:2]) T[0, ];
}
"""


def test_mangled_programs_never_crash(checked):
    checked(PROGRAM)
    tokens = re.findall(r'"\w"|[\w.]+|&&|\+=|\S', PROGRAM)
    generator = random.Random(1)
    refused = 0
    for _ in range(500):
        mangled = tokens.copy()
        start = generator.randrange(len(tokens))
        mangled[start : start + generator.randrange(3)] = generator.sample(tokens, generator.randrange(3))
        try:
            checked(" ".join(mangled))
        except CompileError as error:
            assert "^" in str(error)
            refused += 1
    assert 250 < refused < 500
