"""What the approximations share: normal distributions, L-BFGS, and the check by importance weights."""
