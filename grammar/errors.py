"""The error family: every fault that a user can cause is a `BmodError`."""

from collections.abc import Iterable
from difflib import get_close_matches

from .source import Span


class BmodError(Exception):
    """Says what is wrong, where in the model if anywhere, and what to try."""

    def __init__(self, message: str, span: Span | None = None, hint: str | None = None) -> None:
        super().__init__(message, span, hint)
        self.message, self.span, self.hint = message, span, hint

    def __str__(self) -> str:
        lines = [f"{self.span}: {self.message}", self.span.excerpt()] if self.span else [self.message]
        return "\n".join([*lines, f"hint: {self.hint}"] if self.hint else lines)

    def _render_traceback_(self) -> list[str]:
        """What IPython and Jupyter show in place of a traceback."""
        return [f"{type(self).__name__}: {self}"]


class CompileError(BmodError):
    """The text is not a valid program, or uses something that bmod does not have."""


class DataError(BmodError):
    """The data cannot be read, or do not fit the model's declarations."""


class EvaluationError(BmodError):
    """The model failed while it ran."""


def did_you_mean(name: str, known: Iterable[str]) -> str | None:
    """A hint that names the nearest of `known`, if one is near."""
    spellings = {word.lower(): word for word in known}
    close = get_close_matches(name.lower(), list(spellings), n=1)
    return f"did you mean '{spellings[close[0]]}'?" if close else None
