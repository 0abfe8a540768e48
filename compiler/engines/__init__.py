"""The two ways to run IR: as machine code, and as NumPy calls that autograd can trace."""
