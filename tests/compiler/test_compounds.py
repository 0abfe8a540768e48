"""Tuples and complex numbers in every block, against the same mathematics in NumPy."""

import autograd
import autograd.numpy as anp
import numpy as np
import pytest
from compiling import compiled, engines

from bmod.grammar.errors import EvaluationError


def agrees(model, density):
    x = np.random.default_rng(0).normal(size=model.dim)
    for engine in engines(model):
        value, gradient = engine(x)
        assert value == pytest.approx(density(x), rel=1e-12)
        np.testing.assert_allclose(gradient, autograd.grad(density)(x), rtol=1e-9, atol=1e-12)


def printed(capfd, body, functions=""):
    compiled(f"functions {{ {functions} }} transformed data {{ {body} }}")
    return capfd.readouterr().err.splitlines()


@pytest.mark.parametrize("count", [2, 40])  # The larger is a size known only at run time.
def test_leaves_take_turns_in_the_unconstrained_vector(count):
    model = compiled(
        """data { int N; }
        parameters {
          tuple(real, vector[2]) pair;
          complex_matrix[2, 3] m;
          array[N] tuple(real<lower=0>, array[2] tuple(ordered[2], complex), matrix[2, 2]) rows;
          real last;
        }""",
        N=count,
    )
    x = np.random.default_rng(0).normal(size=3 + 12 + 13 * count + 1)
    rows = x[15:-1].reshape(count, 13)
    inner = rows[:, 1:9].reshape(count, 2, 4)
    expected = {
        "pair.1": x[0],
        "pair.2": x[1:3],
        "m.real": x[3:15:2].reshape(3, 2).T,
        "m.imag": x[4:15:2].reshape(3, 2).T,
        "rows[].1": np.exp(rows[:, 0]),
        "rows[].2[].1": np.stack([inner[..., 0], inner[..., 0] + np.exp(inner[..., 1])], -1),
        "rows[].2[].2.real": inner[..., 2],
        "rows[].2[].2.imag": inner[..., 3],
        "rows[].3": rows[:, 9:].reshape(count, 2, 2).swapaxes(1, 2),
        "last": x[-1],
    }
    found = model.constrain(x)
    assert list(found) == list(expected)
    for name, value in expected.items():
        np.testing.assert_allclose(found[name], value, rtol=1e-14, err_msg=name)
    np.testing.assert_allclose(model.unconstrain(expected), x, atol=1e-12)
    agrees(model, lambda x: anp.sum(x[15:-1].reshape(count, 13)[:, [0, 2, 6]]))


def test_functions_take_and_return_compounds():
    model = compiled(
        """functions {
          tuple(complex, int) power(complex z, int n) {
            if (n == 0) return (1, 0);
            tuple(complex, int) rest = power(z, n - 1);
            return (z * rest.1, rest.2 + 1);
          }
          complex_vector above(complex_vector v) { if (get_imag(v[1]) > 0) return v; return conj(v); }
          real near_lpdf(complex z, tuple(complex, real) at) { return -norm(z - at.1) * at.2; }
        }
        parameters { complex_vector[2] v; real w; }
        transformed parameters { complex cube; { int calls; (cube, calls) = power(v[2], 3); cube *= calls; } }
        model {
          for (each in above(v)) target += get_imag(each);
          cube ~ near(w > 0 ? (2i, w) : (1, -w));
        }"""
    )

    def density(x):
        cube, at = 3 * (x[2] + 1j * x[3]) ** 3, 2j if x[4] > 0 else 1
        return np.sign(x[1] > 0 or -1) * (x[1] + x[3]) - anp.abs(cube - at) ** 2 * anp.abs(x[4])

    agrees(model, density)


def test_solvers_pass_compounds_on():
    model = compiled(
        """functions {
          vector decay(real t, vector y, tuple(int, complex) p, real more) {
            return -(p.1 * norm(p.2) + more) * y;
          }
          real part(array[] int some, int first, int last, array[] tuple(real, complex) all, complex scale) {
            real total = 0;
            for (each in all[some]) total += each.1 * get_real(each.2 * scale);
            return total;
          }
        }
        parameters { complex z; array[2] tuple(real, complex) terms; }
        model {
          target += ode_rk45_tol(decay, [1]', 0, {1}, 1e-13, 1e-13, 10000, (2, z), 0.5)[1];
          target += reduce_sum(part, {1, 2}, 1, terms, z);
        }"""
    )
    agrees(
        model,
        lambda x: (
            anp.exp(-2 * anp.sum(x[:2] ** 2) - 0.5) + anp.sum(x[2::3] * (x[3::3] * x[0] - x[4::3] * x[1]))
        ),
    )


def test_the_right_side_sees_the_old_values(capfd):
    body = """
      vector[2] a = [1, 2]', b = [3, 4]';
      (a, b) = (b, a); print(a, b);
      tuple(real, tuple(vector[2], vector[2])) t = (1, (a, b));
      t.2 = (t.2.2, t.2.1); (t.1, (a, b[2:2])) = (t.2.1[2], (-a, a[:1])); print(t, a, b);
      complex_vector[2] z = [1 + 2i, 3]';
      z = z * 1i; z[{2, 1}] = z; z .*= conj(reverse(z)); print(z);
      array[3] tuple(int, array[2] complex) rows = rep_array((0, {1, 2i}), 3);
      rows[2].2[1] += 1i; rows[2].1 = 7; rows[{1, 3}] = rows[2:3]; print(rows[1:2], dims(rows));
      for (row in rows) { rows[1].1 = 9; print(row.1); break; }
    """
    assert printed(capfd, body) == [
        "[3,4][1,2]",
        "(2,([1,2],[3,4]))[-3,-4][1,3]",
        "[(3,-6),(3,6)]",
        "[(7,[(1,1),(0,2)]),(7,[(1,1),(0,2)])][3]",
        "7",
    ]


def test_an_effect_happens_once_for_all_the_leaves(capfd):
    functions = 'int two_rng() { print("drawn"); return 2; }'
    body = """{
      complex_vector[two_rng()] z;
      z[two_rng()] = 1 + 2i;
      print((two_rng(), 5).2, z[two_rng()]);
    }"""
    assert printed(capfd, body, functions) == ["drawn"] * 4 + ["5(1,2)"]


def test_promotion_counts_its_steps(capfd):
    functions = """
      int kind(real x) { return 1; } int kind(complex x) { return 2; }
      int kind(tuple(real, real) x) { return 3; } int kind(tuple(int, complex) x) { return 4; }"""
    body = """print(
      kind(1), kind(1i), kind((1.0, 1)), kind((1, 1i)), {(1, 2.5), (1i, 2)}, [[1, 2], [3i, 4]][2]);"""
    assert printed(capfd, body, functions) == ["1234[((1,0),2.5),((0,1),2)][(0,3),(4,0)]"]


def test_a_fault_names_the_element_of_the_member():
    model = compiled(
        """parameters { real x; }
        transformed parameters {
          array[2] tuple(real, vector<lower=0>[2]) t = {(x, [1, 1]'), (x, [1, x]')};
        }"""
    )
    with pytest.raises(EvaluationError, match=r"'t\[2\]\.2\[2\]'"):
        model.constrain(np.array([-1.0]))


def test_recentring_reads_parents_that_take_turns():
    model = compiled(
        """parameters { array[2] tuple(real, real) top; tuple(real, vector[3]) own; }
        model { own.2 ~ normal(top[1].2, exp(top[2].1)); top[1].1 ~ normal(own.1, 1); }"""
    )
    assert model.hierarchies().variables == {"own.2": range(5, 8)}
