// Two modes of equal mass, at -2 and 2, with a deep valley between them. It needs no data.
// Sample it with `--backend mh`: the chains of `nuts` each stay in one mode, and R-hat says so.
parameters {
  real x;
}
model {
  target += log_sum_exp(-square(x - 2) / 0.5, -square(x + 2) / 0.5);
}
