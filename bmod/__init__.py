"""Bayesian inference for Stan programs, compiled to native code."""
