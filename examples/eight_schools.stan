// Does coaching raise test scores? Eight schools each ran a trial, and share what they learned.
// Data: Rubin (1981), "Estimation in parallel randomized experiments".
data {
  int<lower=1> J;
  vector[J] y;               // estimated effect in each school
  vector<lower=0>[J] sigma;  // its standard error
}
parameters {
  real mu;
  real<lower=0> tau;
  vector<offset=mu, multiplier=tau>[J] theta;  // sampled in units of tau, which avoids a funnel
}
model {
  mu ~ normal(0, 5);
  tau ~ normal(0, 5);
  theta ~ normal(mu, tau);
  y ~ normal(theta, sigma);
}
