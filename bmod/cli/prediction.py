"""The commands that make outcomes: from a fit, and from the prior."""
