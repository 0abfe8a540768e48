"""The functions of complex numbers, over pairs of reals."""

from . import elementary, fourier, lifted, singular, spectra  # noqa: F401  Importing registers.
