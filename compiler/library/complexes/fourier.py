"""Discrete Fourier transforms, in O(n log n) for every n."""

import math
from collections.abc import Callable
from functools import partial

from ...ir import Expr, apply, branch, floor, integer, lift, loop, maximum, minimum, real, select, when
from ...types import MATRIX
from .elementary import polar
from .numbers import Complex, Complexes, complex_function, complex_vector, either, tabulated

Signal = Callable[[Expr], Complex]


def _whole_times(k: Expr, span: Expr) -> Expr:
    """`k` over a power of two, rounded down. Reals do this in SIMD, which cannot divide integers."""
    return integer(floor(real(k) * (1 / real(span))))


def _power_of_two(exponent: Expr) -> Expr:
    return integer(lift(2.0) ** exponent)


class _Radix2:
    """Stockham's transform, of the least power of two that is at least a given size."""

    def __init__(self, size: Expr) -> None:
        self.stages = integer(apply("ceil", apply("log2", maximum(size, 1))))
        self.size = _power_of_two(self.stages)
        self.half = apply("quotient", self.size, 2)
        self.twiddles = complex_vector(self.half, lambda k: polar(lift(1.0), -2 * math.pi * k / self.size))

    def __call__(self, signal: Signal) -> Complexes:
        x = complex_vector(self.size, signal)
        for stage in loop(self.stages):
            self._butterflies(x, _power_of_two(stage))
        return x

    def _butterflies(self, x: Complexes, span: Expr) -> None:
        mixed = Complexes.new(MATRIX, self.half, 2)
        for k in loop(self.half):
            a, b = x[k], x[k + self.half]
            mixed[k, 0], mixed[k, 1] = a + b, (a - b) * self.twiddles[_whole_times(k, span) * span]
        # Runs of sums and of differences take turns.
        for k in loop(self.size):
            run, pair = _whole_times(k, span), _whole_times(k, 2 * span)
            x[k] = mixed[k - (run - pair) * span, run - 2 * pair]


def _transform(n: Expr, count: Expr, read: Callable[[Expr, Expr], Complex]) -> Complexes:
    """A matrix whose row j is the transform of `read(j, .)`, for `count` signals of length n."""
    result = Complexes.new(MATRIX, count, n)

    def directly() -> None:
        for j in loop(count):
            spectrum = direct(partial(read, j))
            for k in loop(n):
                result[j, k] = spectrum[k]

    def by_convolution() -> None:
        """Bluestein's: since 2jk = j^2 + k^2 - (k - j)^2, it is a convolution with a chirp."""
        padded = _Radix2(2 * n - 1)
        size = padded.size
        chirp = complex_vector(n, lambda k: polar(lift(1.0), -math.pi * _remainder(k * k, 2 * n) / n))
        kernel = padded(_padded(n, lambda k: chirp[k].conj(), lambda k: minimum(k, size - k)))
        for j in loop(count):
            spectrum = padded(_padded(n, lambda k: read(j, k) * chirp[k], lambda k: k))  # noqa: B023
            convolved = padded(lambda k: (spectrum[k] * kernel[k]).conj())  # noqa: B023
            for k in loop(n):
                result[j, k] = convolved[k].conj() * (chirp[k] / size)

    with when(n > 0):
        direct = _Radix2(n)
        branch(direct.size.eq(n), directly, by_convolution)
    return result


def _remainder(a: Expr, b: Expr) -> Expr:
    return a - apply("quotient", a, b) * b


def _padded(n: Expr, signal: Signal, place: Callable[[Expr], Expr]) -> Signal:
    """The signal at each place, and zero at one beyond its end."""
    return lambda k: either(place(k) < n, signal(select(place(k) < n, place(k), 0)), Complex(0.0))


@complex_function("complex_vector -> complex_vector")
def fft(x: Complexes) -> Complexes:
    spectrum = _transform(x.shape[0], lift(1), lambda _, k: x[k])
    return complex_vector(x.shape[0], lambda k: spectrum[0, k])


@complex_function("complex_matrix -> complex_matrix")
def fft2(x: Complexes) -> Complexes:
    for _ in range(2):  # Each round transforms the columns, and transposes.
        x = _transform(*x.shape, lambda j, k, x=x: x[k, j])  # type: ignore[misc]
    return x


def _inverse(forward: Callable[[Complexes], Complexes], x: Complexes) -> Complexes:
    """To swap the real and imaginary parts, before and after, reverses the direction."""
    swapped, scale = forward(Complexes(x.im, x.re)), 1 / real(x.re.size)
    return tabulated(x.re.type, x.shape, lambda *at: Complex(swapped.im[at], swapped.re[at]) * scale)


complex_function("complex_vector -> complex_vector", name="inv_fft")(partial(_inverse, fft))
complex_function("complex_matrix -> complex_matrix", name="inv_fft2")(partial(_inverse, fft2))
