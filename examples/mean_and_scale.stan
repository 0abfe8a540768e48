// The mean and scale of 200 normal draws, by variational inference:
//   bmod sample examples/mean_and_scale.stan --backend advi
// Data: simulated with mean 3 and scale 2.
data {
  int<lower=0> N;
  vector[N] y;
}
parameters {
  real mu;
  real<lower=0> sigma;
}
model {
  mu ~ normal(0, 10);
  sigma ~ exponential(0.2);
  y ~ normal(mu, sigma);
}
