"""The commands that serve an editor."""
