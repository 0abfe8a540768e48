"""How a command ends: what it prints, and its exit status."""

import json
import logging
import math
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bmod import BmodError, BmodWarning

if TYPE_CHECKING:
    from bmod import Fit


class Status(IntEnum):
    DONE = 0
    FAULT = 1
    USAGE = 2
    UNTRUSTED = 3
    INTERRUPTED = 130


class Commands(click.Group):
    """Turns every failure that a user can cause into a message and an exit status."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with _notes_on_stderr():
                return super().invoke(ctx)
        except BmodError as error:
            from bmod.plugins import OptionError

            tell("error", error)
            ctx.exit(Status.USAGE if isinstance(error, OptionError) else Status.FAULT)
        except MemoryError as error:
            tell(
                "error",
                BmodError(f"out of memory. {error}", hint="keep less with --keep or --thin"),
            )
            ctx.exit(Status.FAULT)
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(Status.INTERRUPTED)


def tell(kind: str, message: object) -> None:
    label = click.style(f"{kind}:", fg="red" if kind == "error" else "yellow", bold=True)
    click.echo(f"{label} {message}", err=True)


def show(fit: Fit, all_rows: bool) -> None:
    table = fit.summary().table() if all_rows else fit.summary()
    opening, newline, doubts = fit.verdict().partition("\n")
    colour = "green" if not fit.doubts else "yellow" if fit.trustworthy else "red"
    click.echo(f"{fit.run}\n\n{table}\n\n{click.style(opening, fg=colour, bold=True)}{newline}{doubts}")


def show_json(fit: Fit, path: Path | None, model_warnings: Sequence[str] = ()) -> None:
    summary = {
        name: {key: value if math.isfinite(value) else None for key, value in figures.items()}
        for name, figures in fit.summary().items()
    }
    result = {
        "backend": fit.run.backend,
        "seed": fit.run.seed,
        "trustworthy": fit.trustworthy,
        "summary": summary,
        "warnings": list(dict.fromkeys([*fit.warnings, *fit.run.notes, *model_warnings, *_warnings_told()])),
        "output": path and str(path),
    }
    if fit.run.by:
        result |= {"failed": fit.run.failed, "doubted": fit.run.doubted}
    click.echo(json.dumps(result, allow_nan=False))


def refuse_replacing(output: Path | None, *inputs: Path | None, flag: str = "--output") -> None:
    if (
        output
        and output.exists()
        and any(path and path.exists() and path.samefile(output) for path in inputs)
    ):
        raise click.BadParameter(f"it would replace {output}, which is an input", param_hint=flag)


def exit_by_verdict(fit: Fit) -> None:
    click.get_current_context().exit(Status.DONE if fit.trustworthy else Status.UNTRUSTED)


def _warnings_told() -> list[str]:
    told: list[str] = click.get_current_context().meta.setdefault("bmod.warnings", [])
    return told


def _tell_warning(message: object, *_: object, **__: object) -> None:
    tell("warning", message)
    _warnings_told().append(str(message))


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # The terminal may be gone.
            print(record.getMessage(), file=sys.stderr)  # Progress bars swap that stream, to stay below it.


@contextmanager
def _notes_on_stderr() -> Iterator[None]:
    log, handler = logging.getLogger("bmod"), _Notes()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        with warnings.catch_warnings(action="always", category=BmodWarning):
            warnings.showwarning = _tell_warning
            yield
    finally:
        log.removeHandler(handler)
