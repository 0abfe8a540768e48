"""From an AST to a log joint that runs."""
