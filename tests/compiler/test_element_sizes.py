import numpy as np
import pytest
from compiling import compiled, engines

from bmod.grammar.errors import BmodError

SPLINE = """
data { int N; array[2] int knots; matrix[N, knots[2]] Z; vector[N] y; }
parameters { vector[knots[2]] s; }
model { y ~ normal(Z * s, 1); for (k in 1:2) target += knots[k]; }"""


def spline(rows, knots, text=SPLINE):
    rng = np.random.default_rng(0)
    Z, y = rng.normal(size=(rows, knots)), rng.normal(size=rows)
    return compiled(text, N=rows, knots=[100, knots], Z=Z, y=y), Z, y


@pytest.mark.parametrize("knots", [6, 40])
def test_a_size_may_be_an_element_of_the_data(knots):
    model, Z, y = spline(200, knots)
    residuals = y - Z @ (s := np.linspace(-1, 1, knots))
    for engine in engines(model):
        value, gradient = engine(s)
        assert value == pytest.approx(100 + knots - residuals @ residuals / 2 - 100 * np.log(2 * np.pi))
        assert gradient == pytest.approx(residuals @ Z)


def test_a_small_one_is_compiled_in_so_that_the_rows_are_summed_up_once():
    assert spline(5000, 6)[0].native().operations < 5000


def test_its_index_is_still_checked():
    with pytest.raises(BmodError, match="index 3 is out of range"):
        spline(5, 2, SPLINE.replace("vector[knots[2]] s", "vector[knots[3]] s"))
