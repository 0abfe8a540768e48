data { int N; vector[N] tenure, complaints, discount; array[N] int renewed; }
transformed data { matrix[N, 3] X = [tenure', complaints', discount']'; }
parameters { real intercept; vector[3] effect; }
model {
  intercept ~ normal(0, 2.5);
  effect ~ std_normal();
  renewed ~ bernoulli_logit_glm(X, intercept, effect);
}
