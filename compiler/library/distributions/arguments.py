"""What distributions of vectors and matrices share: arrays of their arguments, and checks that name one."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from ...ir import Expr, Scalar, cell, log, loops, total
from ...ir.builder import at_site, quoted, site
from ...ir.values import Index
from ..algebra import cholesky_decompose
from ..arrays import Array, require_equal


def cases(*arguments: Array) -> Index:
    """The shape of those arguments that are arrays of vectors, which must agree; a vector serves for all."""
    sizes = [each.shape[0] for each in arguments if each.type.dims]
    for size in sizes[1:]:
        require_equal(sizes[0], size, "its arrays must have the same size")
    return tuple(sizes[:1])


def case(x: Array, index: Index) -> Array:
    return x.part(*index) if x.type.dims else x


def sum_over(shape: Index, terms: Callable[[Index], Iterable[Scalar]]) -> Expr:
    result = cell(0.0, "sum")
    for index in loops(shape):
        for term in terms(index):
            result.add(term)
    return result[()]


def validated[Result](position: int, test: Callable[..., Result], x: Array, *index: Expr) -> Result:
    """Apply the test of a constrained type to an argument, or to the part of it that is at `index`."""
    here = site()
    span = here.arguments[position]
    subject = f"{here.function}: {'element {} of ' * len(index)}{quoted(span)}"
    with at_site(replace(here, span=span)):
        return test(x, subject, *(i + 1 for i in index))


def checked_vectors(position: int, test: Callable[..., None], x: Array) -> Array:
    """A vector, or an array of them, each of which has passed the test."""
    x = x.stored()
    for index in loops(cases(x)):
        validated(position, test, case(x, index), *index)
    return x


# From an argument's position and value, the Cholesky factor of the matrix that it stands for.
Factoring = Callable[[int, Array], Array]


def factor_of_matrix(position: int, x: Array) -> Array:
    return validated(position, cholesky_decompose, x)


def log_diagonal(factor: Array, weight: Callable[[Expr], Scalar] = lambda i: 1.0) -> Expr:
    """Unweighted, this is the factor's log determinant, which is half that of its matrix."""
    return total(factor.shape[0], lambda i: weight(i) * log(factor[i, i]))
