"""Discrete Fourier transforms, in O(n log n) for every n."""

import math
from collections.abc import Callable
from functools import partial

from ...ir import Expr, apply, cell, integer, lift, loop, maximum, real, repeat, select, when
from ...types import MATRIX, VECTOR
from .elementary import polar
from .numbers import Complex, Complexes, complex_function, complex_vector, either, tabulated


def _power_of_two(size: Expr) -> Expr:
    """The least that is at least the size."""
    return integer(lift(2.0) ** apply("ceil", apply("log2", maximum(size, 1))))


class _Plan:
    """The transform of signals of length n. Its tables depend on n alone, so they move to `prepare`.

    A power of two takes Stockham's algorithm. Any other length takes Bluestein's: as 2jk is
    j^2 + k^2 - (k - j)^2, the transform is a convolution with a chirp, which a longer transform does.
    """

    def __init__(self, n: Expr) -> None:
        self.n, self.is_padded = n, (n > 0) & _power_of_two(n).ne(n)
        size = self.size = _power_of_two(select(self.is_padded, 2 * n - 1, n))
        self.half = apply("quotient", size, 2)
        self.twiddles = complex_vector(self.half, lambda k: polar(lift(1.0), -2 * math.pi * k / size))
        self.chirp, self.kernel = Complexes.new(VECTOR, n), Complexes.new(VECTOR, size)
        with when(self.is_padded):
            self.chirp.fill(lambda k: polar(lift(1.0), -math.pi * _remainder(k * k, 2 * n) / n))
        with when(self.is_padded):
            both_ways = Complexes.new(VECTOR, size)
            for k in loop(n):
                both_ways.add(self.chirp[k].conj(), k)
            for k in loop(n - 1):
                both_ways.add(self.chirp[k + 1].conj(), size - 1 - k)
            self._in_place(both_ways)
            self.kernel.fill(lambda k: both_ways[k] / size)

    def __call__(self, signal: Callable[[Expr], Complex]) -> Complexes:
        """The first n elements are the spectrum."""
        x = Complexes.new(VECTOR, self.size)
        for k in loop(self.n):
            value = signal(k)
            x[k] = either(self.is_padded, value * self.chirp[k], value)
        self._in_place(x)
        with when(self.is_padded):
            self._in_place(x.fill(lambda k: (x[k] * self.kernel[k]).conj()))
            for k in loop(self.n):
                x[k] = x[k].conj() * self.chirp[k]
        return x

    def _in_place(self, x: Complexes) -> None:
        reach = cell(1, "span")
        with when(self.half > 0), repeat() as going:  # A counted loop would be unrolled, at great length.
            span, mixed = reach[()], Complexes.new(VECTOR, self.size)
            reach[()], going[()] = 2 * span, span < self.half
            # Runs of sums and of differences take turns. Added, so that the iterations are independent.
            for run in loop(apply("quotient", self.half, span)):
                twiddle = self.twiddles[start := run * span]
                for k in loop(span):
                    a, b = x[start + k], x[start + k + self.half]
                    mixed.add(a + b, 2 * start + k)
                    mixed.add((a - b) * twiddle, 2 * start + span + k)
            x.fill(mixed.__getitem__)


def _remainder(a: Expr, b: Expr) -> Expr:
    return a - apply("quotient", a, b) * b


def _of_columns(x: Complexes) -> Complexes:
    """The transform of each column, as a row."""
    (n, count), result = x.shape, Complexes.new(MATRIX, *x.shape[::-1])
    plan = _Plan(n)
    for j in loop(count):
        spectrum = plan(lambda k: x[k, j])  # noqa: B023
        for k in loop(n):
            result[j, k] = spectrum[k]
    return result


@complex_function("complex_vector -> complex_vector")
def fft(x: Complexes) -> Complexes:
    return complex_vector(x.shape[0], _Plan(x.shape[0])(x.__getitem__).__getitem__)


@complex_function("complex_matrix -> complex_matrix")
def fft2(x: Complexes) -> Complexes:
    return _of_columns(_of_columns(x))


def _inverse(forward: Callable[[Complexes], Complexes], x: Complexes) -> Complexes:
    """To swap the real and imaginary parts, before and after, reverses the direction."""
    swapped, scale = forward(Complexes(x.im, x.re)), 1 / real(x.re.size)
    return tabulated(x.re.type, x.shape, lambda *at: Complex(swapped.im[at], swapped.re[at]) * scale)


complex_function("complex_vector -> complex_vector", name="inv_fft")(partial(_inverse, fft))
complex_function("complex_matrix -> complex_matrix", name="inv_fft2")(partial(_inverse, fft2))
