"""From text to an AST, with source spans and the error family."""
