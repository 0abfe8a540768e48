"""The native engine's own functions, against mpmath, at every vector width that this machine can run."""

import llvmlite.binding as llvm
import mpmath
import numpy as np
import pytest
from compiling import BASELINE, compiled, processors
from scipy import special

from bmod.compiler.engines.native import jit
from bmod.grammar.processor import Processor, host

RNG = np.random.default_rng(0)
TINY = 5e-324
SPECIAL = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    2.0,
    np.inf,
    -np.inf,
    np.nan,
    TINY,
    -TINY,
    1e-310,
    1.7e308,
    -1.7e308,
    709.78,
    709.79,
    -745.0,
    -746.0,
]


def spread(low, high, count=400):
    return np.concatenate([RNG.uniform(low, high, count), [low, high]])


MAGNITUDES = 10 ** spread(-320, 308)
SIGNED = np.concatenate([spread(-746, 709.7), spread(-2, 2), 10 ** spread(-300, 0), -(10 ** spread(-300, 0))])

FUNCTIONS = {
    "exp(x)": (mpmath.exp, np.exp, SIGNED),
    "expm1(x)": (mpmath.expm1, np.expm1, SIGNED),
    "tanh(x)": (mpmath.tanh, np.tanh, SIGNED),
    "log(x)": (mpmath.log, np.log, np.concatenate([MAGNITUDES, spread(0.5, 2), 1 + spread(-1e-9, 1e-9)])),
    "log1p(x)": (
        mpmath.log1p,
        np.log1p,
        np.concatenate([MAGNITUDES, spread(-0.999, 2), -(10 ** spread(-300, -1))]),
    ),
    "log1p_exp(x)": (lambda x: mpmath.log1p(mpmath.exp(x)), lambda x: np.logaddexp(0, x), SIGNED),
    "pow(x, 7.3)": (
        lambda x: x**7.3,
        lambda x: x**7.3,
        np.concatenate([10 ** spread(-40, 40), spread(0.01, 200)]),
    ),
    "pow(1.37, x)": (
        lambda x: mpmath.mpf(1.37) ** x,
        lambda x: 1.37**x,
        np.concatenate([SIGNED, spread(-127, 127)]),
    ),
    "lgamma(x)": (
        lambda x: mpmath.loggamma(x).real,
        lambda x: np.where(
            (x != 0) & (abs(x) < 1e-300),
            -np.log(abs(x)),
            np.where(x == -np.inf, np.inf, special.gammaln(x)),
        ),
        np.concatenate([10 ** spread(-300, 300), spread(0.01, 3), spread(3, 30), 1 + spread(-1e-6, 1e-6)]),
    ),
}


@pytest.fixture(autouse=True)
def always_optimise(monkeypatch):
    monkeypatch.setattr("bmod.compiler.ir.cost._WORTH_OPTIMISING", 0)


def evaluate(call, x, processor):
    text = (
        f"data {{ int N; }} parameters {{ vector[N] x; }} transformed parameters {{ vector[N] y = {call}; }}"
    )
    return compiled(text, processor, N=len(x)).generate(x[None], None).values["y"][0]


@pytest.mark.parametrize("call", FUNCTIONS)
def test_within_four_ulp_and_right_at_the_edges(call):
    exact, ordinary, x = FUNCTIONS[call]
    with mpmath.workdps(40):
        expected = [exact(mpmath.mpf(each)) for each in x]
        for processor in processors():
            found = evaluate(call, np.concatenate([x, SPECIAL]), processor)
            ulps = [
                abs(f - e) / np.spacing(abs(float(e)))
                for f, e in zip(found[: len(x)].tolist(), expected, strict=True)
            ]
            assert max(ulps) <= 4, x[np.argmax(ulps)]
            with np.errstate(all="ignore"):
                np.testing.assert_allclose(
                    found[len(x) :], ordinary(np.array(SPECIAL)), rtol=1e-15, atol=TINY
                )


@pytest.mark.parametrize(("call", "order"), [("digamma(x)", 0), ("trigamma(x)", 1)])
def test_polygamma(call, order):
    x = np.concatenate([10 ** spread(-100, 100, 50), spread(0.1, 20, 50), spread(-20.3, -0.1, 50)])
    expected = [float(mpmath.polygamma(order, each)) for each in x]
    np.testing.assert_allclose(evaluate(call, x, None), expected, rtol=1e-13, atol=1e-14)


def test_the_code_compiles_for_aarch64(monkeypatch):
    texts, optimised = [], jit.optimised
    monkeypatch.setattr(jit, "optimised", lambda text, *rest: texts.append(text) or optimised(text, *rest))
    model = """
        data { int N; array[N] int g; array[N] int y; } parameters { vector[N] a; real<lower=0> phi; }
        model { y ~ neg_binomial_2_log(a[g] + pow(phi, a), phi);
                for (n in 1:N) if (a[n] > 0) a[n] ~ normal(0, 1); }"""
    compiled(
        model, BASELINE if host().width > 2 else None, N=50, g=np.arange(50) // 2 + 1, y=np.arange(50)
    ).native()

    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    machine = Processor("aarch64-unknown-linux-gnu", "generic", "+neon").machine(2)
    assert "fmla\tv" in machine.emit_assembly(optimised(texts[-1], machine, True))
