// A series that drifts back to its level, and a forecast that carries all the uncertainty.
// Data: simulated with level 10, persistence 0.7 and noise 1.
functions {
  real expected_next(real last, real level, real persistence) {
    return level + persistence * (last - level);
  }
}
data {
  int<lower=1> N;
  vector[N] y;
  int<lower=0> horizon;
}
parameters {
  real level;
  real<lower=-1, upper=1> persistence;
  real<lower=0> noise;
}
model {
  level ~ normal(0, 20);
  noise ~ exponential(1);
  for (t in 2:N) {
    y[t] ~ normal(expected_next(y[t - 1], level, persistence), noise);
  }
}
generated quantities {
  vector[horizon] forecast;
  {
    real last = y[N];
    for (t in 1:horizon) {
      last = normal_rng(expected_next(last, level, persistence), noise);
      forecast[t] = last;
    }
  }
}
