// The years are consecutive, so the change is at one of the rows.
data { int N; array[N] int accidents; }
parameters { real<lower=0> before, after; }
model {
  vector[N] lp;
  lp[1] = poisson_lpmf(accidents | after) - log(N);
  for (n in 2:N) {
    lp[n] = lp[n - 1] + poisson_lpmf(accidents[n - 1] | before) - poisson_lpmf(accidents[n - 1] | after);
  }
  before ~ exponential(0.2);
  after ~ exponential(0.2);
  target += log_sum_exp(lp);
}
