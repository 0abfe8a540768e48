"""The axes of a function's result, from those of its arguments."""

from collections.abc import Sequence

from bmod.grammar import ast

from ..types import INT, Type
from .trees import expression
from .values import Axes, Axis, Value, counted

# For each axis of the result: "1" is the size that argument 1 gives, and "1.0" is axis 0 of argument 1.
_RULES = {
    "rep_vector rep_row_vector head tail": "1",
    "zeros_vector ones_vector zeros_row_vector ones_row_vector zeros_array ones_array zeros_int_array "
    "ones_int_array one_hot_vector one_hot_row_vector one_hot_array one_hot_int_array uniform_simplex "
    "linspaced_vector linspaced_row_vector linspaced_array linspaced_int_array": "0",
    "identity_matrix lkj_corr_rng lkj_corr_cholesky_rng": "0 0",
    "segment": "2",
    "sub_col sub_row": "3",
    "block": "3 4",
    "col diagonal rows_dot_product rows_dot_self eigenvalues_sym dirichlet_rng multinomial_rng "
    "multi_normal_rng multi_normal_cholesky_rng": "0.0",
    "row columns_dot_product columns_dot_self": "0.1",
    "diag_matrix tcrossprod multiply_lower_tri_self_transpose": "0.0 0.0",
    "crossprod": "0.1 0.1",
    "diag_pre_multiply": "1.0 1.1",
    "quad_form quad_form_sym": "1.1 1.1",
    "transpose": "0.1 0.0",
}
_AXES = {name: rule.split() for group, rule in _RULES.items() for name in group.split()}
_LIKE_THE_FIRST = frozenset(
    "to_vector to_row_vector to_array_1d to_array_2d to_matrix to_int cumulative_sum softmax log_softmax "  # noqa: SIM905
    "cholesky_decompose inverse inverse_spd chol2inv add_diag quad_form_diag diag_post_multiply matrix_exp "
    "matrix_power symmetrize_from_lower_tri transpose".split()
)
_REORDERING = ("reverse", "sort_asc", "sort_desc", "sort_indices_asc", "sort_indices_desc")


def result_axes(name: str, arguments: Sequence[Value], result: Type) -> Axes | None:
    """None where no rule is known."""
    axes = _by_name(name, arguments, result)
    return tuple(axes) if axes is not None and len(axes) == result.rank else None


def _by_name(name: str, arguments: Sequence[Value], result: Type) -> Sequence[Axis] | None:
    first, sizes = arguments[0], [counted(each) for each in arguments[1:] if each.type == INT]
    if name in ("to_matrix", "rep_matrix") and first.rank == 1 and len(sizes) < 2:
        other = sizes or [Axis(ast.Number(first.span, "1"), 1)]
        return [*other, *first.axes] if first.type.base == "row_vector" else [*first.axes, *other]
    if name in ("to_matrix", "rep_matrix") and sizes:
        return sizes[:2]
    if name.startswith(("rows_dot", "columns_dot")) and first.rank == 1:
        is_along = name.startswith("rows") == first.type.base.removeprefix("complex_").startswith("vector")
        return first.axes if is_along else [Axis(ast.Number(first.span, "1"), 1)]
    if name == "rep_array":
        return [*sizes, *first.axes]
    if name in ("to_vector", "to_row_vector", "to_array_1d") and first.rank == 2:
        return [_combined("*", *first.axes)]
    if name in ("append_row", "append_col", "append_array"):
        return _appended(name, arguments, result)
    if name in _REORDERING:
        return [_combined("+", first.axes[0], Axis(ast.Number(first.span, "0"), 0)), *first.axes[1:]]
    if (
        name in _LIKE_THE_FIRST
        and first.rank == result.rank
        and not (name == "transpose" and first.rank == 2)
    ):
        return first.axes
    if name.startswith("gp_"):
        return [first.axes[0], (arguments[1] if arguments[1].type.dims else first).axes[0]]
    if name.startswith(("ode_", "integrate_ode")):
        return [*arguments[3].axes, *arguments[1].axes]
    if name in _AXES and len(_AXES[name]) == result.rank:
        places = [[int(part) for part in word.split(".")] for word in _AXES[name]]
        return [arguments[k].axes[axis[0]] if axis else counted(arguments[k]) for k, *axis in places]
    return None


def _appended(name: str, parts: Sequence[Value], result: Type) -> list[Axis]:
    one = Axis(ast.Number(parts[0].span, "1"), 1)
    along = int(name == "append_col" and result.rank == 2)
    first, second = (
        [*part.axes] if part.rank == result.rank else [*part.axes, one] if along else [one, *part.axes]
        for part in parts
    )
    first[along] = _combined("+", first[along], second[along])
    return first


def _combined(operator: str, left: Axis, right: Axis) -> Axis:
    size = expression(left.size.span, f"a {operator} b", a=left.size, b=right.size)
    if left.length is None or right.length is None:
        return Axis(size)
    return Axis(size, left.length + right.length if operator == "+" else left.length * right.length)
