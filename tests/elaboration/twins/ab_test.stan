data { int N; array[N] int page, visitors, buyers; }
parameters { array[2] real<lower=0, upper=1> rate; }
model { buyers ~ binomial(visitors, rate[page]); }
