data { int N; vector[N] hours, score; }
parameters { real intercept, slope; real<lower=0> noise; }
model {
  intercept ~ normal(50, 20);
  slope ~ normal(0, 10);
  noise ~ normal(0, 10) T[0, ];
  for (n in 1:N) score[n] ~ normal(intercept + slope * hours[n], noise);
}
