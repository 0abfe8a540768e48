data { int N; vector[N] dose; array[N] int relief; }
parameters { real effect; ordered[3] cut; }
model {
  effect ~ normal(0, 2);
  cut ~ normal(0, 5);
  for (n in 1:N) relief[n] ~ ordered_logistic(effect * dose[n], cut);
}
