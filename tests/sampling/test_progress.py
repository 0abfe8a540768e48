import io

import pytest
from toy_targets import ToyTarget, sample, standard_normal


@pytest.fixture
def shown(monkeypatch):
    """What a slow run writes on standard error."""
    monkeypatch.setattr("bmod.sampling.workers._REFRESH_SECONDS", 0.005)
    monkeypatch.setattr("bmod.sampling.progress._FIRST_LINE_SECONDS", 0)
    monkeypatch.setenv("TERM", "xterm")

    def shown(terminal, progress=True):
        target, stream = ToyTarget(standard_normal, 1), io.StringIO()
        target.seconds_per_call, stream.isatty = 0.001, lambda: terminal
        sample(target, chains=1, warmup=0, draws=1)  # Any notice of compilation comes here.
        monkeypatch.setattr("sys.stderr", stream)
        sample(target, chains=2, warmup=10, draws=15, progress=progress)
        return stream.getvalue()

    return shown


def test_a_terminal_gets_a_bar_for_each_chain(shown):
    text = shown(terminal=True)

    assert all(part in text for part in ("chain 1", "chain 2", "/25", "━"))
    assert "\x1b[?25h" in text  # The cursor is shown again.


def test_a_log_gets_a_few_plain_lines(shown):
    text = shown(terminal=False)

    assert "chain 2 " in text
    assert "\x1b" not in text
    assert text.count("\n") < 20


def test_progress_can_be_turned_off(shown):
    assert shown(terminal=True, progress=False) == ""
