"""Draws from the prior, against the laws that they must follow."""

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats

import bmod
from bmod.cli import cli

DRAWS = 4000


def simulated(source, **data):
    return bmod.compile(source, data).simulate(DRAWS, seed=1)


def follows(draws, law):
    return stats.kstest(draws, law.cdf).pvalue > 1e-5


def test_parents_come_first_whatever_the_order_of_the_statements():
    found = simulated(
        """data { int N; vector[N] y; } parameters { vector[N] a; real mu; }
        transformed parameters { vector[N] b = 2 * a; }
        model { y ~ normal(b, 1); for (n in 1:N) a[n] ~ normal(mu, 3); target += normal_lpdf(mu | 1, 4); }""",
        y=[100, 100],
    )
    assert found.outcomes == ("y",)
    assert follows(found["mu"], stats.norm(1, 4))
    assert follows(found["a"][:, 1] - found["mu"], stats.norm(0, 3))
    assert follows(found["y"][:, 0] - 2 * found["a"][:, 0], stats.norm())
    assert np.array_equal(found["b"], 2 * found["a"])


def test_constraints():
    found = simulated(
        """parameters {
          real<lower=0> s; vector<lower=0>[40] many; real<lower=2, upper=5> flat; real<lower=1> cut;
          ordered[3] c; simplex[3] w; corr_matrix[2] R; matrix[2, 3] M;
        }
        model {
          s ~ normal(0, 2); many ~ normal(0, s); cut ~ exponential(s + 1) T[1, ];
          c ~ uniform(0, 1); R ~ lkj_corr(3); to_vector(M) ~ normal([1, 2, 3, 4, 5, 6], 0.01);
        }"""
    )
    assert follows(found["s"], stats.halfnorm(scale=2))
    assert follows(found["many"][:, 7] / found["s"], stats.halfnorm())
    assert follows(found["flat"], stats.uniform(2, 3))
    assert follows((found["cut"] - 1) * (found["s"] + 1), stats.expon())
    assert follows(found["c"][:, 0], stats.beta(1, 3))
    assert follows(found["w"][:, 1], stats.beta(1, 2))
    assert follows(found["R"][:, 0, 1], stats.beta(3, 3, -1, 2))
    assert found["M"].mean(axis=0) == pytest.approx(np.array([[1, 3, 5], [2, 4, 6]]), abs=0.01)


@pytest.mark.parametrize(("bound", "statement"), [("<lower=0>", ""), ("", 'if (x < 0) reject("negative");')])
def test_a_bound_without_a_normaliser_weighs_the_parent(bound, statement):
    source = (
        f"parameters {{ real m; real{bound} x; }} model {{ m ~ normal(0, 1); x ~ normal(m, 1); {statement} }}"
    )
    assert follows(simulated(source)["m"], stats.skewnorm(1))


def test_a_series_goes_on_from_its_own_draws():
    found = simulated(
        """data { int N; vector[N] y; } parameters { vector[N] x; }
        model { x[1] ~ normal(0, 1); x[2:] ~ normal(x[:N - 1], 1);
                for (t in 2:N) y[t] ~ normal(y[t - 1], 1); }""",
        y=[7, 0, 0, 0, 0],
    )
    assert follows(found["x"][:, 3], stats.norm(0, 2))
    assert follows(found["y"][:, 4], stats.norm(7, 2))


def test_a_series_may_state_its_start_last_and_be_one_of_logarithms():
    found = simulated(
        """data { int N; vector[N] y; } parameters { vector[N] x; }
        model { x[2:] ~ normal(x[:N - 1], 1); x[1] ~ normal(50, 1);
                for (t in 2:N) log(y[t]) ~ normal(log(y[t - 1]), 1); log(y[1]) ~ normal(-9, 1); }""",
        y=[1, 1, 1, 1],
    )
    assert follows(found["x"][:, 3], stats.norm(50, 2))
    assert follows(found["log(y)"][:, 3], stats.norm(-9, 2))


def test_a_moving_average_follows_its_own_errors():
    source = """data { int N; vector[N] y; } parameters { real m; }
    model { real e = 0; m ~ normal(0, 1); for (t in 1:N) { y[t] ~ normal(m + e, 1); e = y[t] - m - e; } }"""
    assert follows(simulated(source, y=[9, 9, 9])["y"][:, 2], stats.norm(0, 3**0.5))


@pytest.mark.parametrize(
    ("statements", "cause"),
    [
        ("y ~ normal(x, 0.1); x ~ normal(m, 1)", lambda found: found["x"]),
        (
            "c = mean(x); z = x - c; y ~ normal(z, 0.1); x ~ normal(m, 1)",
            lambda found: found["x"] - found["x"].mean(axis=1, keepdims=True),
        ),
        ("y ~ normal(log(x), 0.1); log(x) ~ normal(m, 1)", lambda found: found["log(x)"]),
        ("mu = m * x; y ~ normal(mu, 0.1); x ~ normal(m, 1)", lambda found: found["mu"]),
    ],
)
def test_an_outcome_that_predicts_another_is_simulated_first(statements, cause):
    found = simulated(f"data x, y; m ~ normal(5, 1); {statements}", x=[1, 3], y=[0, 0])
    assert follows((found["y"] - cause(found))[:, 0], stats.norm(0, 0.1))


def test_an_outcome_is_not_read_from_the_data_as_labels_while_it_is_drawn_as_numbers():
    source = 'data x in {"u", "v"}, y; a[x] ~ normal(0, 1); x ~ bernoulli(0.5); y ~ normal(a[x], 1)'
    with pytest.raises(bmod.BmodError, match="'x' is both labels and numbers"):
        simulated(source, x=["u", "v", "v"], y=[0, 0, 0])


@pytest.mark.parametrize(
    "model",
    [
        "vector[N] mu = rep_vector(m + a, N); y ~ normal(mu, 4);",
        "for (n in 1:N) y[n] ~ normal(mean(y) + a, 4);",
    ],
)
def test_a_statistic_of_the_outcome_is_a_constant(model):
    source = f"""data {{ int N; vector[N] y; }} transformed data {{ real m = mean(y); }}
    parameters {{ real a; }} model {{ a ~ normal(0, 3); {model} }}"""
    assert follows(simulated(source, y=[10, 30])["y"][:, 1], stats.norm(20, 5))


def test_discrete_unknowns_are_drawn():
    found = simulated("data y; p ~ beta(1, 3); z[row] ~ bernoulli(p); y ~ normal(100 * z, 1)", y=[0, 0, 0])
    assert found["z"].dtype == np.int64
    assert found["z"].mean() == pytest.approx(0.25, abs=0.03)
    assert follows(found["y"][:, 1] - 100 * found["z"][:, 1], stats.norm())


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("a ~ normal(0, 1);", "'b' has no prior"),
        ("a ~ normal(b, 1); b ~ normal(a, 1);", "depends on"),
        ("a ~ normal(0, 1); a ~ normal(1, 1); b ~ normal(0, 1);", "2 priors"),
        ("a ~ normal(0, 1); b ~ normal(0, 1); target += -(a - b)^2;", "not a distribution"),
        ("a ~ normal(0, 1); log(b) ~ normal(0, 1);", "not a distribution"),
        ("a ~ normal(0, 1); b ~ normal(0, 1); target += normal_lccdf(y | a, 1);", "censored"),
        ("a ~ normal(0, 1); b ~ normal(0, 1); vector[3] m = a * y; y[2:] ~ normal(m[:2], 1);", "through 'm'"),
        ("a ~ normal(0, 1); b ~ normal(0, 1); y[:2] ~ normal(y[2:], 1);", "used before"),
        ("a ~ normal(0, 1); b ~ normal(0, 1); exp(y[2:]) ~ normal(y[:2], 1);", "it needs 'y'"),
        (
            "real e = 0; a ~ normal(0, 1); b ~ normal(0, 1); "
            "for (t in 1:3) { real m = a + e; e = y[t] - m; y[t] ~ normal(m, 1); }",
            "used before",
        ),
    ],
)
@pytest.mark.filterwarnings("ignore::bmod.BmodWarning")
def test_what_cannot_be_drawn_is_refused_at_its_line(model, message):
    with pytest.raises(bmod.BmodError, match=message) as caught:
        simulated(
            f"data {{ vector[3] y; }}\nparameters {{ real a; real b; }} model {{ {model} }}", y=[1, 2, 3]
        )
    assert caught.value.span.line == 2


@pytest.mark.parametrize(
    ("line", "family", "old"),
    [
        ("y", "y ~ poisson(exp(a))", [1, None, 2]),
        ("y", "log(y) ~ normal(a, 1)", [1, 2, 3]),
        ('y in {"u", "v"}', "y ~ bernoulli_logit(a)", ["u", "v", "v"]),
        ("y in {1, 2}", "y ~ bernoulli_logit(a)", [1, 2, 2]),
        ("y in {0, 5, 20}", "y ~ ordered_logistic(a, [0, 1])", [0, 0, 0, 0, 0]),
        ("y", "y ~ categorical_logit([0, a, 1])", ["u", "v", "w"]),
    ],
)
@pytest.mark.filterwarnings("ignore::bmod.BmodWarning")
def test_a_model_takes_simulated_outcomes_as_its_data(line, family, old):
    model = bmod.compile(f"data {line}; a ~ normal(0, 1); {family}", {"y": old})
    found = model.simulate(5, seed=3)
    (name,) = found.outcomes
    fit = model.with_outcomes({name: found[name][4]}).sample(chains=1, draws=10, seed=1, progress=False)
    assert fit.observed()[name] == pytest.approx(found[name][4], nan_ok=True)


@pytest.mark.parametrize(
    "source",
    [
        'data x, y in {"no", "yes"}; b ~ normal(9, 0.1); y ~ bernoulli_logit(b * x)',
        """data { int N; vector[N] x; array[N] int<lower=0, upper=1> y; } parameters { real b; }
        model { b ~ normal(9, 0.1); y ~ bernoulli_logit(b * x); }""",
    ],
)
def test_the_data_may_lack_the_outcome_unless_the_model_computes_with_it(folder, source):
    (folder / "m.bmod").write_text(source)
    assert bmod.simulate("m.bmod", {"x": [-9, 9]}, draws=3, seed=1)["y"].tolist() == [[0, 1]] * 3
    (folder / "m.bmod").write_text(source.replace("normal(9,", "normal(sum(y),"))
    with pytest.raises(bmod.BmodError, match="'y' is missing"):
        bmod.simulate("m.bmod", {"x": [-9, 9]})


def test_a_simulation_is_saved_whatever_its_outcome_is_called(folder):
    (folder / "m.bmod").write_text("data y, n; a ~ normal(0, 1); -y / n ~ normal(a, 1)")
    (folder / "m.csv").write_text("y,n\n1,2\n3,4\n")
    for name in ("s.nc", "s.csv"):
        assert CliRunner().invoke(cli, f"simulate m.bmod --seed 1 --output {name}").exit_code == 0
    np.testing.assert_array_equal(
        bmod.open_fit("s.nc")["-y / n"][0], bmod.simulate("m.bmod", seed=1)["-y / n"]
    )
    assert "1,1,'-y / n,1," in (folder / "s.csv").read_text()


def test_draws_that_cannot_fit_in_memory_are_refused():
    model = bmod.compile("data y\nmu ~ normal(0, 1)\ny ~ normal(mu, 1)", {"y": np.linspace(0, 1, 100_000)})
    with pytest.raises(bmod.BmodError, match=r"of 100,001 values take 800,008\.0 GB, and there is room"):
        model.simulate(10**9)


@pytest.mark.filterwarnings("ignore::bmod.BmodWarning")
def test_more_variables_than_a_c_function_can_take():
    declared = "".join(f"real<lower={k}, upper={k + 1}> p{k};" for k in range(1100))
    simulated = bmod.compile(f"parameters {{ {declared} }}").simulate(5, seed=1)
    assert all((np.floor(simulated[f"p{k}"]) == k).all() for k in range(1100))
