"""One notebook, run once by a real kernel."""

import base64

import nbformat
import pytest
from nbclient import NotebookClient

CELLS = {
    "setup": """
%load_ext bmod
import pandas
table = pandas.DataFrame({"g": ["<i>a</i>", "$b$"] * 5, "y": [1.0, 5, 2, 6, 1, 4, 2, 5, 1, 6]})
""",
    "model": "%%bmod pair --data table\ndata g, y\nm[g] ~ normal(0, 10)\ny ~ normal(m[g], 1)",
    "fault": "%%bmod --data table\ndata y\nm ~ normal(0, 10)\ny ~ norml(m, 1)",
    "usage": "%%bmod 3rd\nm ~ normal(0, 1)",
    # This backend waits until its progress has been shown twice, however fast or slow the machine is.
    "sample": """
import threading
from dataclasses import make_dataclass
from bmod.plugins import Backend, Batch

seen = threading.Semaphore(0)
get_ipython().display_pub.register_hook(lambda message: seen.release() or message)

class Waiting:
    def init(self, start, rng):
        return [seen.acquire(timeout=120) for _ in range(2)]
    def advance(self, state, n, rng):
        return Batch(rng.normal([5.2, 1.4], 0.45, (n, 2)))

backend = Backend("waiting", "", make_dataclass("Options", []), lambda *_: Waiting(), gradient=False)
fit = pair.sample(backend, chains=1, draws=2000, warmup=10, seed=1)
""",
    "fit": "fit",
    "plot": "fit.plot('intervals')",
    "plot in passing": "fit.plot('chains');",
}


class Recording(NotebookClient):
    def process_message(self, message, cell, index):
        cell.metadata.setdefault("shown", []).append(message["content"].get("data", {}).get("text/html"))
        return super().process_message(message, cell, index)


@pytest.fixture(scope="module")
def cells(tmp_path_factory):
    home = tmp_path_factory.mktemp("notebook")
    notebook = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, CELLS.values())])
    with pytest.MonkeyPatch.context() as patch:
        for variable in ("IPYTHONDIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"):
            patch.setenv(variable, str(home))
        patch.chdir(home)
        patch.delenv("MPLBACKEND", raising=False)
        client = Recording(notebook, kernel_name="python3", allow_errors=True, startup_timeout=600)
        manager = client.create_kernel_manager()
        manager.transport, manager.ip = "ipc", "kernel"  # No port to lose to another test.
        client.execute()
    return dict(zip(CELLS, notebook.cells, strict=True))


def test_a_cell_is_a_model_of_the_notebooks_data(cells):
    assert cells["setup"].outputs == []
    [output] = cells["model"].outputs
    assert "dim=2" in output.data["text/plain"]


def test_a_fault_has_the_cells_line_and_no_traceback(cells):
    [error] = cells["fault"].outputs
    [text] = error.traceback
    assert text.startswith("CompileError: model:4:5")
    assert "did you mean 'normal'" in text
    assert "%%bmod [NAME]" in cells["usage"].outputs[0].traceback[0]


def test_a_bar_replaces_itself_and_goes_away(cells):
    shown = [html for html in cells["sample"].metadata.shown if html]
    assert sum('max="2010"' in html and "chain 1" in html for html in shown) >= 2
    assert [output.data for output in cells["sample"].outputs] == [{"text/html": ""}]


def test_a_fit_shows_its_verdict_and_labels_as_text(cells):
    html = cells["fit"].outputs[0].data["text/html"]
    assert html.index("Trust this fit") < html.index("<td>m[&lt;i&gt;a&lt;/i&gt;]")


@pytest.mark.parametrize("name", ["plot", "plot in passing"])
def test_a_plot_appears_once(cells, name):
    [output] = cells[name].outputs
    assert base64.b64decode(output.data["image/png"]).startswith(b"\x89PNG")
