"""What the checker makes of valid programs."""

import pytest

from bmod.compiler.checking import typed
from bmod.compiler.types import INT, REAL, VECTOR
from bmod.grammar.nesting import MAX_DEPTH


@pytest.fixture
def expression(checked):
    def in_model(text, functions=""):
        return checked(f"functions {{ {functions} }} DATA model {{ print({text}); }}").model[0].parts[0]

    return in_model


@pytest.mark.parametrize(
    ("text", "type"),
    [
        ("2147483647", "int"),
        ("1e3", "real"),
        ("n / 2", "int"),
        ("n / x", "real"),
        ("n ^ 2", "real"),
        ("v .^ 2", "vector"),
        ("-n", "int"),
        ("x < n", "int"),
        ("x && n", "int"),
        ("r * v", "real"),
        ("v * r", "matrix"),
        ("m * v", "vector"),
        ("v'", "row_vector"),
        ("n ? n : x", "real"),
        ("n ? xs : ns", "array[] real"),
        ("{1, 2}", "array[] int"),
        ("{ns, xs}", "array[,] real"),
        ("[1, 2]", "row_vector"),
        ("[]", "row_vector"),
        ("[r, [1, 2, 3]]", "matrix"),
        ("ns[1]", "int"),
        ("ns[ns]", "array[] int"),
        ("v[2:]", "vector"),
        ("r[1]", "real"),
        ("m[1]", "row_vector"),
        ("m[ns]", "matrix"),
        ("m[:, 1]", "vector"),
        ("m[1, ns]", "row_vector"),
        ("m[1][2]", "real"),
        ("vs[1]", "array[] vector"),
        ("vs[:, 1, 2]", "array[] real"),
        ("ms[:, 1]", "array[] row_vector"),
        ("ms[1, :, 2]", "vector"),
        ("normal_lupdf(v | 0, 1)", "real"),
        ("target()", "real"),
    ],
)
def test_the_type_of_an_expression(expression, text, type):
    assert str(expression(text).type) == type


@pytest.mark.parametrize(
    "text",
    [
        "",
        "data { real beta; } model { 0.5 ~ beta(beta, 1); }",
        "data { int T; array[T] real y;; }",
        "model { real a; } generated quantities { real a; }",
        "model { { int a; } { real a; } for (a in 1:2) ; if (1) real a; real a; }",
        "DATA parameters { vector<lower=v, upper=1>[3] a; real<upper=a[1]> b; real<multiplier=b> c; }",
        "DATA transformed data { int k = bernoulli_rng(0.5); } parameters { vector[k + n] a; }",
        "parameters { real a; } transformed parameters { jacobian += a; { int k; } }",
        "parameters { real a; } model { vector[a > 0 ? 1 : 2] b; }",
        "functions { real f(real a) { return g(a); } real g(real a) { return f(a); } }",
        "functions { real f(real a); real f(real a) { return a; } }",
        "functions { real f(int a) { while (1) { if (a) return 1; } } }",
        'functions { real f(int a) { if (a) return 1; else reject("no"); } }',
        "functions { void f_lp() { 1 ~ normal(0, 1); return; } } model { f_lp(); }",
        "functions { real f_rng() { return normal_rng(0, 1); } } generated quantities { real a = f_rng(); }",
        "functions { real f_lpdf(real y) { return normal_lupdf(y | 0, 1); } } model { 1 ~ f(); }",
        "functions { real f_lpdf(real y) { return 0; } } model { target += f_lpdf(1) + f_lupdf(1 |); }",
        "functions { void f(data real a) { f(2 * a); } } DATA model { f(x + v[1]); int k = 1; f(k); }",
        "functions { void f(data real a) { } } parameters { real p; } generated quantities { f(p); }",
        'model { profile("part") { while (1) { if (1) break; continue; } } }',
    ],
)
def test_a_valid_program_is_accepted(checked, text):
    assert isinstance(checked(text), typed.Program)


def test_promotions_are_explicit(checked):
    declaration, increment = checked("DATA model { array[3] real a = ns; target += n; }").model
    for value, type in [(declaration.value, REAL.array()), (increment.value, REAL)]:
        assert isinstance(value, typed.Promotion)
        assert (value.type, value.operand.type.base) == (type, "int")


def test_a_real_under_a_logical_operator_is_compared_with_zero(expression):
    logical = expression("x || n")
    assert (logical.left.overload.name, logical.left.arguments[1].value) == ("logical_neq", 0)
    assert logical.right.symbol.name == "n"


@pytest.mark.parametrize(
    ("type", "sizes", "structure"),
    [
        ("array[2, 3] matrix[4, 5]", [2, 3, 4, 5], None),
        ("array[2] cov_matrix[3]", [2, 3, 3], "cov_matrix"),
        ("cholesky_factor_cov[3]", [3, 3], "cholesky_factor_cov"),
        ("cholesky_factor_cov[4, 3]", [4, 3], "cholesky_factor_cov"),
        ("simplex[3]", [3], "simplex"),
    ],
)
def test_a_declaration_has_one_size_for_each_axis(checked, type, sizes, structure):
    declaration = checked(f"parameters {{ {type} a; }}").parameters[0]
    assert ([size.value for size in declaration.sizes], declaration.structure) == (sizes, structure)


def test_bounds_are_real_unless_the_variable_is_int(checked):
    count, scale = checked("data { int<lower=0> a; real<lower=0> b; }").data
    assert (count.bounds["lower"].type, scale.bounds["lower"].type) == (INT, REAL)


def test_symbols_know_their_origin_and_whether_they_change(checked):
    program = checked("transformed data { real a = 1, b; b = a; { real c; } }")
    a, b, _, scope = program.transformed_data
    found = [(each.symbol.origin, each.symbol.reassigned) for each in (a, b, scope.body[0])]
    assert found == [("transformed data", False), ("transformed data", True), ("local", False)]


def test_a_compound_assignment_is_spelt_out(checked):
    assignment = checked("model { vector[2] a; a[1] -= 2; }").model[1]
    assert assignment.value.overload.name == "subtract"
    assert assignment.value.arguments[0] == assignment.place


def test_a_compound_assignment_draws_its_index_once(checked):
    program = checked("generated quantities { vector[2] a; a[1 + bernoulli_rng(0.5)] += 1; }")
    binding, assignment = program.generated_quantities[1].body
    assert assignment.place.indices[0].symbol is binding.symbol
    assert assignment.value.arguments[0] == assignment.place


def test_a_loop_over_a_container_takes_its_elements(checked):
    loops = checked("DATA model { for (a in ns) ; for (a in m) ; for (a in vs) ; }").model
    assert [loop.symbol.type for loop in loops] == [INT, REAL, VECTOR.array()]


def test_the_overload_with_fewest_promotions_wins(expression):
    functions = "real f(real a, real b) { return a; } int f(int a, real b) { return a; }"
    assert [expression(call, functions).type for call in ("f(1, 2)", "f(1., 2)")] == [INT, REAL]


def test_a_built_in_name_takes_a_new_signature(expression):
    functions = "real exp(real a, real b) { return exp(a + b); }"
    call = expression("exp(1, 2)", functions)
    assert isinstance(call.function.body[0].value, typed.LibraryCall)


def test_a_definition_of_an_extra_wins_entirely(expression):
    assert isinstance(expression("softplus(1)", "real softplus(real a) { return a; }"), typed.UserCall)


def test_a_mass_function_wins_over_a_density(checked):
    functions = "real f_lpdf(real y, int a) { return 0; } real f_lpmf(int y, real a) { return 0; }"
    model = checked(f"functions {{ {functions} }} model {{ 1 ~ f(1); 1. ~ f(1); }}").model
    assert [tilde.density.function.name for tilde in model] == ["f_lpmf", "f_lpdf"]


def test_a_function_argument_is_resolved_against_what_it_will_be_given(expression):
    functions = "real f(real a) { return a; } real f(real a, real b) { return a; }"
    name, _, further = expression("apply_to(f, 1, 2)", functions).arguments
    assert len(name.function.parameters) == 2
    assert further.type == REAL


def test_truncation_has_scalar_bounds_and_its_cdfs(checked):
    program = checked("DATA model { v ~ spread(v) T[0, 1]; ns ~ count(x) T[1, ]; x ~ normal(0, 1) T[, ]; }")
    both, lower, neither = (tilde.truncation for tilde in program.model)
    assert (both.lower.type, both.lcdf.name, both.lccdf.name) == (REAL, "spread_lcdf", "spread_lccdf")
    assert (lower.lower.type, lower.upper, lower.lccdf.name) == (INT, None, "count_lccdf")
    assert neither is None


def test_a_users_family_is_truncated_by_the_users_cdfs(checked):
    functions = " ".join(
        f"real f_{kind}(real y, vector a) {{ return 0; }}" for kind in ("lpdf", "lcdf", "lccdf")
    )
    truncation = (
        checked(f"functions {{ {functions} }} DATA model {{ x ~ f(v) T[0, 1]; }}").model[0].truncation
    )
    assert (truncation.lcdf.name, truncation.lccdf.name) == ("f_lcdf", "f_lccdf")


@pytest.mark.parametrize(
    ("opening", "closing"), [("x + ", ""), ("exp(", ")"), ("n ? x : ", ""), ("xs[n > ", "]")]
)
def test_an_expression_may_nest_up_to_the_limit(expression, opening, closing):
    depth = (MAX_DEPTH - 10) // (2 if "[" in opening else 1)
    assert expression(opening * depth + "x" + closing * depth).type == REAL


def test_statements_may_nest_up_to_the_limit(checked):
    branches = "if (a) return 1; else " * (MAX_DEPTH - 10)
    assert checked(f"functions {{ int f(int a) {{ {branches} return 0; }} }} model {{ print(f(1)); }}").model
