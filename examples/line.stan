// A straight line through noisy points.
// Data: simulated with intercept 1, slope 2.5 and noise 0.5.
data {
  int<lower=0> N;
  vector[N] x;
  vector[N] y;
}
parameters {
  real intercept;
  real slope;
  real<lower=0> noise;
}
model {
  intercept ~ normal(0, 10);
  slope ~ normal(0, 10);
  noise ~ exponential(1);
  y ~ normal(intercept + slope * x, noise);
}
