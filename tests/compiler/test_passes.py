"""Each pass, by the IR that it prints. That none changes a result is for the random programs to show."""

import math
from textwrap import dedent

import pytest

from bmod.compiler import passes
from bmod.compiler.autodiff import differentiate
from bmod.compiler.ir import (
    Buffer,
    Const,
    allocate,
    cell,
    check,
    exp,
    log,
    loop,
    primitives,
    require,
    sin,
    total,
    when,
)
from bmod.compiler.ir.analysis import is_independent
from bmod.compiler.ir.builder import building
from bmod.compiler.ir.printer import show
from bmod.compiler.ir.values import Var

N = Var(int, "N", 100, 2**31)
X, Y, DX = (Buffer(name, float, (N,)) for name in ("x", "y", "dx"))
GROUP = Buffer("group", int, (N,))
TARGET = Buffer("target", float)


def built(build):
    with building() as block:
        build()
    return tuple(block)


def assert_prints(block, expected):
    assert show(passes.prune(block, [TARGET, DX])) == dedent(expected).strip()


def test_the_builder_proves_an_index_in_range_only_if_it_is():
    @built
    def block():
        for i in loop(N - 1):
            require((i + 2 >= 1) & (i + 2 <= N), "")
            require(i + 3 <= N, "")

    assert show(block).count("fatal unless") == 1


@pytest.mark.parametrize(
    ("body", "independent"),
    [
        (lambda i: Y.__setitem__(i, Y[i] * X[N - 1 - i]), True),
        (lambda i: Y.add(X[i], GROUP[i]), True),
        (lambda i: Y.__setitem__(i + 1, Y[i]), False),
        (lambda i: Y.__setitem__(GROUP[i], X[i]), False),
        (lambda i: TARGET.add(TARGET[()]), False),
    ],
)
def test_dependence(body, independent):
    assert is_independent(built(lambda: [body(i) for i in loop(N)])[-1]) is independent


def test_simplify_unrolls_and_forwards_but_not_past_a_store_that_may_alias():
    @built
    def block():
        small = allocate("small", float, (2,))
        for k in loop(2):
            small[k] = X[k]
        TARGET.add(small[0] * small[1])
        small[GROUP[0]] = 1.0
        TARGET.add(small[0])

    assert_prints(
        passes.simplify(block),
        """
        new float small[2]
        %1 = x[0]
        small[0] = %1
        %2 = x[1]
        small[1] = %2
        %3 = %1 * %2
        target += %3
        %4 = group[0]
        small[%4] = 1.0
        %5 = small[0]
        target += %5
        """,
    )


def test_split_makes_cells_of_a_buffer_with_constant_indices():
    @built
    def block():
        pair = allocate("pair", float, (2,), fill=0)
        for i in loop(N):
            pair.add(X[i], 1)
        TARGET.add(pair[1])

    assert_prints(
        passes.split_buffers(block),
        """
        new float pair = 0.0
        for i < N:
          %1 = x[i]
          pair += %1
        %2 = pair
        target += %2
        """,
    )


def test_a_sum_goes_straight_to_the_target():
    block = built(lambda: TARGET.add(X[0] - total(N, lambda i: X[i] + Y[i])))
    assert_prints(
        passes.redirect_sums(block, TARGET),
        """
        %1 = x[0]
        for i < N:
          %2 = x[i]
          %3 = y[i]
          %4 = negative(%2)
          target += %4
          %5 = negative(%3)
          target += %5
        target += %1
        """,
    )


def test_a_tempered_sum_goes_there_too():
    block = built(lambda: TARGET.add(0.5 * total(N, lambda i: X[i])))
    assert_prints(
        passes.redirect_sums(block, TARGET),
        """
        for i < N:
          %1 = x[i]
          %2 = 0.5 * %1
          target += %2
        """,
    )


def test_hoist_guards_a_loop_that_may_be_empty():
    @built
    def block():
        for i in loop(Var(int, "count")):
            check(X[0] > 0, "")
            TARGET.add(log(X[0]))
            TARGET.add(Y[i] * exp(X[1]))

    assert_prints(
        passes.hoist(block),
        """
        %1 = 0 < count
        if %1:
          %2 = x[0]
          %3 = 0.0 < %2
          reject unless %3
          %4 = x[0]
          %5 = log(%4)
          %6 = x[1]
          %7 = exp(%6)
          %8 = real(count)
          %9 = %5 * %8
          target += %9
          for i < count:
            %10 = y[i]
            %11 = %10 * %7
            target += %11
        """,
    )


def test_hoist_keeps_a_load_behind_the_check_of_its_index():
    @built
    def block():
        for i in loop(N):
            require(GROUP[i] < N, "")
            TARGET.add(X[5] * Y[i])

    assert show(passes.hoist(block)) == show(block)


def test_staging_moves_checks_terms_and_costly_values_of_the_data():
    @built
    def block():
        for i in loop(N):
            check((y := Y[i]) > 0, "")
            TARGET.add(-log(y))
            TARGET.add(log(y) * X[i])

    early, late = passes.stage(block, X, TARGET)
    assert show(early).splitlines()[2:-1] == [
        "for i < N:",
        "  %1 = y[i]",
        "  %2 = 0.0 < %1",
        "  reject unless %2",
        "  %3 = log(%1)",
        "  table[i] = %3",
        "  %4 = negative(%3)",
        "  constant += %4",
    ]
    assert_prints(
        late,
        """
        target += %1
        for i < N:
          %2 = table[i]
          %3 = x[i]
          %4 = %2 * %3
          target += %4
        """,
    )


def test_fusion_removes_the_buffer_between_two_loops():
    @built
    def block():
        mu = allocate("mu", float, (N,))
        for i in loop(N):
            mu[i] = exp(X[i])
        for i in loop(N):
            TARGET.add(mu[i] * Y[i])

    assert_prints(
        passes.fuse(block),
        """
        for i < N:
          %1 = x[i]
          %2 = exp(%1)
          %3 = y[i]
          %4 = %2 * %3
          target += %4
        """,
    )


def test_fusion_leaves_a_buffer_that_is_read_at_another_position():
    @built
    def block():
        mu = allocate("mu", float, (N,))
        for i in loop(N):
            mu[i] = exp(X[i])
        for i in loop(N):
            TARGET.add(mu[N - 1 - i])

    assert passes.fuse(block)[0] is block[0]


def late_rows(term):
    block = built(lambda: [TARGET.add(term(i)) for i in loop(N)])
    return passes.stage(passes.compress_rows(block, X, TARGET), X, TARGET)[1]


def test_equal_rows_merge_and_a_plain_factor_becomes_their_weight():
    assert_prints(
        late_rows(lambda i: Y[i] * sin(X[GROUP[i]])),
        """
        target += %1
        if %2:
          for i < %3:
            %4 = rows[0, i]
            %5 = rows.2[0, i]
            %6 = x[%4]
            %7 = sin(%6)
            %8 = %5 * %7
            target += %8
        else:
          for i.2 < N:
            %9 = y[i.2]
            %10 = group[i.2]
            %11 = x[%10]
            %12 = sin(%11)
            %13 = %9 * %12
            target += %13
        """,
    )


def test_a_sum_of_squares_becomes_group_means_and_deviations():
    assert_prints(
        late_rows(lambda i: (Y[i] - X[GROUP[i]]) ** 2),
        """
        target += %1
        if %2:
          for i < %3:
            %4 = rows[0, i]
            %5 = rows.2[0, i]
            %6 = rows.3[0, i]
            %7 = rows.3[1, i]
            %8 = x[%4]
            %9 = %6 - %8
            %10 = %7 + %9
            %11 = %10 * %10
            %12 = %5 * %11
            target += %12
        else:
          for i.2 < N:
            %13 = y[i.2]
            %14 = group[i.2]
            %15 = x[%14]
            %16 = %13 - %15
            %17 = %16 * %16
            target += %17
        """,
    )


def test_rows_with_a_parameter_each_are_left_alone():
    assert "rows" not in show(late_rows(lambda i: (Y[i] - X[i]) ** 2))


def test_only_independent_loops_get_lanes():
    @built
    def block():
        for i in loop(N):
            TARGET.add(X[i])
        for i in loop(N - 1):
            DX[i + 1] = DX[i]

    assert_prints(
        passes.vectorise(block, 4),
        """
        for i < N in 8 lanes:
          %1 = x[i]
          target += %1
        %2 = N - 1
        for i.2 < %2:
          %3 = dx[i.2]
          %4 = i.2 + 1
          dx[%4] = %3
        """,
    )


def test_a_sum_of_logarithms_becomes_a_product():
    block = passes.vectorise(built(lambda: [TARGET.add(log(X[i])) for i in loop(N)]), 4)
    assert_prints(
        passes.multiply_logarithms(block, TARGET),
        """
        %1 = N + 511
        %2 = quotient(%1, 512)
        for i < %2:
          new float product = 1.0
          new int exponent = 0
          %3 = N - 512 * i
          %4 = 512 < %3
          %5 = select(%4, 512, %3)
          for i.2 < %5 in 8 lanes:
            %6 = 512 * i + i.2
            %7 = x[%6]
            %8 = 2.2250738585072014e-308 <= %7
            %9 = %7 < inf
            %10 = %8 & %9
            %11 = select(%10, %7, 1.0)
            %12 = bits(%11)
            %13 = shift_right(%12, 52)
            %14 = %13 - 1023
            exponent += %14
            %15 = bit_and(%12, 4503599627370495)
            %16 = %15 + 4607182418800017408
            %17 = from_bits(%16)
            product *= %17
            %18 = not(%10)
            if %18:
              %19 = rare_log(%7)
              target += %19
          %20 = product
          %21 = log(%20)
          %22 = exponent
          %23 = real(%22)
          %24 = 0.6931471805599453 * %23
          %25 = %21 + %24
          target += %25
        """,
    )


def test_a_loop_that_only_adds_to_the_target_is_its_own_reverse():
    block = built(lambda: [TARGET.add(exp(X[i])) for i in loop(N)])
    assert_prints(
        differentiate(block, X, TARGET, DX),
        """
        for i < N:
          %1 = x[i]
          %2 = exp(%1)
          target += %2
          dx[i] += %2
        """,
    )


def test_a_recurrence_tapes_only_what_it_cannot_read_again():
    @built
    def block():
        state = cell(Const(1.0), "state")
        for i in loop(N):
            state[()] = state[()] * X[i]
        with when(Y[0] < math.inf):
            TARGET.add(state[()])

    assert_prints(
        differentiate(block, X, TARGET, DX),
        """
        new float state = 1.0
        new float d_state = 0.0
        for i < N:
          %1 = state
          %2 = x[i]
          %3 = %1 * %2
          state = %3
          push tape %1
        %4 = y[0]
        %5 = %4 < inf
        if %5:
          %6 = state
          target += %6
          d_state += 1.0
        for i < N backward:
          %1 = pop tape
          %2 = x[i]
          %7 = d_state
          d_state = 0.0
          %8 = %2 * %7
          %9 = %1 * %7
          dx[i] += %9
          d_state += %8
        """,
    )


def test_a_row_of_either_size_gets_a_body_of_its_own():
    block = built(lambda: [TARGET.add(X[k]) for i in loop(N) for k in loop(GROUP[i])])
    assert_prints(
        passes.specialise_sizes(block, lambda buffer: range(1, 3)),
        """
        for i < N:
          %1 = group[i]
          %2 = %1 == 1
          if %2:
            %3 = x[0]
            target += %3
          %4 = %1 == 2
          if %4:
            %5 = x[0]
            target += %5
            %6 = x[1]
            target += %6
        """,
    )


def test_a_loop_that_only_moves_scattered_elements_stays_scalar():
    assert "lanes" not in show(
        passes.vectorise(built(lambda: [DX.add(X[GROUP[i]], GROUP[i]) for i in loop(N)]), 4)
    )


@pytest.mark.parametrize(("changed", "factorings"), [(False, 1), (True, 2)])
def test_a_primitive_is_shared_unless_its_input_has_changed(changed, factorings):
    @built
    def block():
        matrix = Buffer("matrix", float, (N, N))
        primitives.cholesky(matrix)
        if changed:
            matrix[0, 0] = 1.0
        primitives.cholesky(matrix)

    assert show(passes.share_primitives(block)).count("cholesky(matrix)") == factorings
