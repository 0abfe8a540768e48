data { int N; array[N] int site, failures; vector[N] hours; }
parameters { real typical; real<lower=0> spread; vector<lower=0>[max(site)] rate; }
model {
  typical ~ normal(0, 2);
  spread ~ std_normal() T[0, ];
  rate ~ lognormal(typical, spread);
  failures ~ poisson_log(log(rate)[site] + log(hours / 1000));
}
