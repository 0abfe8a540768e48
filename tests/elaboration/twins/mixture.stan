data { int N; vector[N] length; }
parameters { simplex[2] share; ordered[2] centre; vector<lower=0>[2] width; }
model {
  share[1] ~ beta(2, 2);
  centre ~ normal(25, 10);
  width ~ lognormal(1, 0.5);
  for (y in length) {
    target += log_mix(share[1], normal_lpdf(y | centre[1], width[1]), normal_lpdf(y | centre[2], width[2]));
  }
}
