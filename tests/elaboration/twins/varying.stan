data { int N; array[N] int orchard; vector[N] water, growth; }
parameters {
  vector[2] typical;
  vector<lower=0>[2] spread;
  cholesky_factor_corr[2] L;
  array[max(orchard)] vector[2] line;
  real<lower=0> noise;
}
model {
  typical[1] ~ normal(10, 5);
  typical[2] ~ normal(0, 5);
  spread ~ normal(0, 2) T[0, ];
  L ~ lkj_corr_cholesky(2);
  line ~ multi_normal_cholesky(typical, diag_pre_multiply(spread, L));
  noise ~ normal(0, 2) T[0, ];
  for (n in 1:N) growth[n] ~ normal(line[orchard[n], 1] + line[orchard[n], 2] * water[n], noise);
}
