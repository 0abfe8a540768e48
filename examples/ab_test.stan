// Which of two pages turns more visitors into buyers, and how sure can we be?
// Data: made up.
data {
  array[2] int<lower=0> visitors;
  array[2] int<lower=0> buyers;
}
parameters {
  vector<lower=0, upper=1>[2] rate;
}
model {
  rate ~ beta(1, 1);
  buyers ~ binomial(visitors, rate);
}
generated quantities {
  real gain = rate[2] - rate[1];
  int second_is_better = gain > 0;  // its mean is a probability
}
