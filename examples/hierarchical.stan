// Failure rates of machines, each watched for a different time. Those with little data lean on the rest.
// Data: simulated with a typical rate of 0.5 a week and a spread of 0.7 on the log scale.
data {
  int<lower=1> M;
  int<lower=0> N;
  array[N] int<lower=1, upper=M> machine;
  vector<lower=0>[N] weeks;
  array[N] int<lower=0> failures;
}
parameters {
  real<lower=0> typical_rate;
  real<lower=0> spread;
  vector[M] deviation;  // in units of the spread, which avoids a funnel
}
transformed parameters {
  vector[M] rate = typical_rate * exp(spread * deviation);
}
model {
  typical_rate ~ lognormal(0, 2);
  spread ~ normal(0, 1);
  deviation ~ normal(0, 1);
  failures ~ poisson(rate[machine] .* weeks);
}
generated quantities {
  real new_machine_rate = lognormal_rng(log(typical_rate), spread);
}
