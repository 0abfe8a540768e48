// Two overlapping groups, with no label to say which point is in which.
// Data: simulated with 30% from normal(-2, 0.7) and 70% from normal(2, 1).
data {
  int<lower=0> N;
  vector[N] y;
}
parameters {
  ordered[2] centre;  // ordered, so that the groups cannot swap names
  vector<lower=0>[2] width;
  real<lower=0, upper=1> share;
}
model {
  centre ~ normal(0, 3);
  width ~ lognormal(0, 0.5);
  share ~ beta(2, 2);
  for (n in 1:N) {
    target += log_mix(share,
                      normal_lpdf(y[n] | centre[1], width[1]),
                      normal_lpdf(y[n] | centre[2], width[2]));
  }
}
