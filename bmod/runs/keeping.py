"""Keeps a run's draws safe on disk: while it runs, when it is stopped, and when it ends."""

import logging
import shlex
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from bmod.grammar.errors import EvaluationError
from bmod.results import Fit, FitFileError
from bmod.sampling import Chains, Draws

from .place import Place
from .signals import undisturbed, unwinding

CHECKPOINT_SECONDS = 10.0
# Bytes. A larger file takes its new draws at its end, until they outweigh the rest.
_ALWAYS_REWRITTEN = 2**26

_log = logging.getLogger("bmod")


class Keeper:
    def __init__(self, place: Place, had: int = 0) -> None:
        """A run that is resumed `had` some draws, and never replaces them with fewer."""
        self._place, self._had, self._due = place, had, time.monotonic() + CHECKPOINT_SECONDS
        self._chains: Chains | None = None
        self._saved: list[int] = []  # The draws of each chain that are in the file.
        self._whole_size = 0  # Of the file, without what has been added at its end.
        self._told: set[str] = set()

    def expect(self, size: int, checkpoints: bool) -> None:
        self._place.expect(size, checkpoints)

    @contextmanager
    def guarding(self, unfinished: Callable[[Draws], Fit]) -> Iterator[None]:
        """Whatever stops the run, its draws are saved first."""
        self._unfinished = unfinished
        with unwinding():
            try:
                yield
            except BaseException as cause:
                self._rescue(cause)
                raise
            finally:
                self._chains = None

    def watch(self, chains: Chains) -> None:
        self._chains = chains
        if time.monotonic() < self._due:
            return
        self._due = time.monotonic() + CHECKPOINT_SECONDS
        if fault := chains.fault:
            self._tell("fault", f"The generated quantities fail, but the run goes on without them:\n{fault}")
        try:
            if path := self._save(chains):
                self._tell(str(path), f"Keeping a checkpoint in {path}", logging.INFO)
        except FitFileError as error:
            self._tell("disk", f"The run goes on, but without a new checkpoint: {error.message}")

    def finish(self, fit: Fit, at_risk: bool) -> None:
        self._place.finish(fit, at_risk)

    @undisturbed()
    def _save(self, chains: Chains, whole: bool = False) -> Path | None:
        counts, own = chains.counts, self._place.own
        if not (self._place.is_allowed and chains.has_begun) or min(counts) < self._had:
            return None
        if own and self._saved:
            # In warm-up, only the file still has the earlier stages.
            is_large = self._whole_size > max(_ALWAYS_REWRITTEN, own.stat().st_size / 2)
            if (warming_up := not any(counts)) or is_large or whole:
                parts, counts = chains.news(self._saved)
                self._place.append(own, parts)
                self._saved = counts
                if warming_up or not whole:
                    return own
        draws, counts = chains.so_far()
        path = self._place.write(self._unfinished(draws))
        self._saved, self._whole_size = counts, path.stat().st_size
        return path

    def _rescue(self, cause: BaseException) -> None:
        place, chains, is_fault = self._place, self._chains, isinstance(cause, Exception)
        if not (chains and place.is_allowed) or (
            is_fault and not (place.own or (place.is_wanted and any(chains.counts)))
        ):
            return
        try:
            self._save(chains, whole=True)
        except FitFileError as error:
            _log.warning("The latest draws could not all be saved: %s", error.message)
        if not (self._saved and (path := place.own)):
            return
        least, most = min(self._saved), max(self._saved)
        saved = f"{least:,}{f' to {most:,}' * (most > least)} draws of each chain" if most else "the warm-up"
        elsewhere = ["--output", str(place.output)] * (place.output not in (None, path))
        advice = f" To go on: {shlex.join(['bmod', 'resume', str(path), *elsewhere])}"
        _log.warning("Saved %s as %s.%s", saved, path, advice * (not isinstance(cause, EvaluationError)))

    def _tell(self, subject: str, message: str, level: int = logging.WARNING) -> None:
        if subject not in self._told:
            self._told.add(subject)
            _log.log(level, message)
