"""How far each chain has come, and its display on standard error."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import rich.progress


_FIRST_LINE_SECONDS = 2.0
_LONGEST_SILENCE_SECONDS = 60.0


@dataclass
class Row:
    label: str
    total: int | None  # None where the work cannot be measured.
    done: int = 0


class Progress:
    """Written by the workers, and read by the thread that displays it."""

    def __init__(self) -> None:
        self.rows: list[Row] = []
        self.phase = ""
        self._warmup = self._draws = 0

    def begin_chains(self, chains: int, warmup: int, draws: int) -> None:
        self.phase, self._warmup, self._draws = "warm-up", warmup, draws
        self.rows = [Row(f"chain {chain + 1}", warmup + draws) for chain in range(chains)]

    def begin_fitting(self) -> None:
        self.phase, self.rows = "fitting", [Row("approximation", None)]

    def through[T](self, count: int, results: Iterable[T]) -> list[T]:
        """Gathers `count` results, and shows them as more steps of a fit that has no chains."""
        row = self.rows[0] if self.phase == "fitting" else Row("", None)
        row.total, gathered = row.done + count, []
        for result in results:
            gathered.append(result)
            row.done += 1
        return gathered

    def advance(self, chain: int, iterations: int) -> None:
        row = self.rows[chain]
        row.done += iterations
        if row.total and self.phase == "warm-up":
            row.total = max(row.total, row.done + self._draws)  # It may go on for longer than planned.

    def extend(self, draws: int) -> None:
        for row in self.rows:
            row.total = self._warmup + draws

    def end_warmup(self, done: Sequence[int]) -> None:
        """Chains that are resumed have `done` some iterations since."""
        self.phase = "sampling"
        self.extend(self._draws)
        for row, count in zip(self.rows, done, strict=True):
            row.done = self._warmup + count  # Warm-up may take fewer iterations than it was offered, or more.


@contextmanager
def display(progress: Progress, shown: bool) -> Iterator[Callable[[], None]]:
    """Gives the function that redraws. Nothing is drawn or imported before its first call."""
    if not shown or sys.stderr is None:
        yield lambda: None
    elif not (_in_notebook() or sys.stderr.isatty()):
        yield _Lines(progress).refresh
    else:
        bars = _NotebookBars(progress) if _in_notebook() else _Bars(progress)
        try:
            yield bars.refresh
        finally:
            bars.close()


def _in_notebook() -> bool:
    return "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


class _NotebookBars:
    """For Jupyter: plain HTML that replaces itself, which needs no widgets."""

    def __init__(self, progress: Progress) -> None:
        self._progress, self._output = progress, sys.modules["IPython"].display.DisplayHandle()
        self._show = self._output.display

    def refresh(self) -> None:
        if rows := self._progress.rows:
            bars = "<br>".join(f"{self._bar(row)} {row.label}, {self._progress.phase}" for row in rows)
            self._show({"text/html": bars}, raw=True)
            self._show = self._output.update

    def close(self) -> None:
        self._output.update({"text/html": ""}, raw=True)

    @staticmethod
    def _bar(row: Row) -> str:
        if not row.total:
            return "<progress></progress>"
        return f'<progress value="{row.done}" max="{row.total}"></progress> {row.done}/{row.total}'


class _Lines:
    """For a log file: plain lines, further and further apart."""

    def __init__(self, progress: Progress) -> None:
        self._progress, self._began = progress, time.monotonic()
        self._due = _FIRST_LINE_SECONDS

    def refresh(self) -> None:
        elapsed, rows = time.monotonic() - self._began, self._progress.rows
        if rows and elapsed >= self._due:
            self._due = elapsed + min(elapsed, _LONGEST_SILENCE_SECONDS)
            counts = ", ".join(
                f"{row.label} {row.done}/{row.total}" if row.total else row.label for row in rows
            )
            print(f"{self._progress.phase} after {elapsed:.0f} s: {counts}", file=sys.stderr, flush=True)


class _Bars:
    """For a terminal: one bar for each chain, erased at the end."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._bars: rich.progress.Progress | None = None

    def refresh(self) -> None:
        if not (rows := self._progress.rows):
            return
        if self._bars is None:
            self._bars = _make_bars(rows)
            self._bars.start()
        for task, row in zip(self._bars.task_ids, rows, strict=True):
            self._bars.update(task, completed=row.done, total=row.total, phase=self._progress.phase)
        self._bars.refresh()

    def close(self) -> None:
        if self._bars is not None:
            self._bars.stop()


def _make_bars(rows: list[Row]) -> rich.progress.Progress:
    import rich.console
    import rich.progress

    bars = rich.progress.Progress(
        "{task.description}",
        rich.progress.BarColumn(),
        rich.progress.MofNCompleteColumn(),
        "{task.fields[phase]}",
        rich.progress.TimeRemainingColumn(),
        console=rich.console.Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
    )
    for row in rows:
        bars.add_task(row.label, total=row.total, phase="")
    return bars
