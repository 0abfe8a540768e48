"""What to write for the functions and distributions of R, BUGS, brms, NumPy and PyMC."""


def _each(groups: dict[str, str]) -> dict[str, str]:
    return {name: hint for group, hint in groups.items() for name in group.split()}


_FUNCTIONS = _each(
    {
        "scale standardize zscore": "write '(x - mean(x)) / sd(x)'; new rows then keep the fit's mean and sd",
        "std stdev": "write 'sd'",
        "var": "write 'variance'",
        "median": "write 'quantile(x, 0.5)'",
        "len length nrow": "write 'size'",
        "ncol": "write 'cols'",
        "ln": "write 'log'",
        "power": "write 'x ^ p'",
        "sigmoid expit plogis invlogit ilogit": "write 'inv_logit'",
        "qlogis": "write 'logit'",
        "pnorm": "write 'Phi'",
        "ifelse where switch": "write 'condition ? a : b'",
        "pmax maximum": "write 'fmax'",
        "pmin minimum": "write 'fmin'",
        "cumsum": "write 'cumulative_sum'",
        "dot inprod matmul": "write '*' for a matrix product, and 'dot_product' for two vectors",
        "c cbind": "write '[a, b]'",
        "factor": "a column in brackets gives a parameter for each label: 'b[group] ~ normal(0, 1)'",
        "lag shift diff": "index the series in a loop: 'for (t in 2:size(y)) y[t] ~ normal(y[t - 1], s)'",
        "offset i": "an expression needs no wrapper: add it as it is",
        "poly": "write each power with its coefficient: 'b1 * x + b2 * x^2'",
    }
)
_DISTRIBUTIONS = _each(
    {
        "dnorm norm gaussian n": "write 'normal(mean, sd)'; it takes the sd, not the precision or variance",
        "dlnorm": "write 'lognormal'",
        "dt t student studentt": "write 'student_t(nu, location, scale)'",
        "dexp exp expon": "write 'exponential(rate)'",
        "dunif unif": "write 'uniform'",
        "dbeta": "write 'beta'",
        "dgamma": "write 'gamma(shape, rate)'",
        "dpois": "write 'poisson', or 'poisson_log' for a rate on the log scale",
        "dbern": "write 'bernoulli', or 'bernoulli_logit' for log odds",
        "dbin dbinom binom": "write 'binomial(trials, p)', or 'binomial_logit' for log odds",
        "dcat": "write 'categorical'",
        "dnbinom dnegbin negbinomial negativebinomial": (
            "write 'neg_binomial_2(mean, dispersion)', or 'neg_binomial_2_log' for a mean on the log scale"
        ),
        "cumulative": "write 'ordered_logistic(location, cuts)'",
        "dmnorm mvnormal": "write 'multi_normal(mean, covariance)'",
        "laplace": "write 'double_exponential'",
        "truncatednormal truncnorm": "write 'normal(mean, sd) T[low, high]'",
        "flat dflat": "a parameter that is only declared, as in 'real b', has a flat prior",
    }
)


def function_hint(name: str) -> str | None:
    return _FUNCTIONS.get(name.lower())


def distribution_hint(name: str) -> str | None:
    return _DISTRIBUTIONS.get(name.lower().replace("_", ""))
