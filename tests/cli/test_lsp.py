"""`bmod lsp` in a process of its own, spoken to as an editor would."""

import json
import subprocess
import sys
from itertools import count

import pytest

BLOCKS = """\
functions {
  #include twice.stan
  // Peaks at *m*.
  real bump_lpdf(real y, real m) { return -square(y - m); }
}
data {
  int<lower=0> N;  // rows
  vector[N] y;
}
parameters { real<lower=0> sigma; }
model {
  real hidden = twice(sigma);
  for (each in y) each ~ bump(hidden);
  /* 😀\f\u2028 */ y ~ normal(y * 2, sigma);
}
generated quantities { real z = 1; }
"""
SHORT = """\
data site, y
y ~ normal(mean_of[site], spread)
mean_of[site] ~ normal(0, 1)  # one for each
spread ~ half_normal(1)
"""


class Editor:
    def __init__(self, process):
        self.process, self.numbers = process, count(1)
        self.capabilities = self.ask("initialize", processId=None, rootUri=None, capabilities={})[
            "capabilities"
        ]
        self.send(method="initialized", params={})

    def send(self, **message):
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
        self.process.stdin.flush()

    def receive(self, is_wanted):
        while True:
            headers = dict(
                line.split(b": ") for line in iter(lambda: self.process.stdout.readline().strip(), b"")
            )
            message = json.loads(self.process.stdout.read(int(headers[b"Content-Length"])))
            assert "error" not in message
            assert message.get("method") != "window/showMessage", message
            if is_wanted(message):
                return message

    def ask(self, method, **params):
        self.send(id=(number := next(self.numbers)), method=method, params=params or None)
        return self.receive(lambda message: message.get("id") == number)["result"]

    def open(self, path, text):
        self.uri = path.as_uri()
        return self.edit(text, "didOpen")

    def edit(self, text, method="didChange"):
        """The diagnostics for the new text."""
        self.text, version = text, next(self.numbers)
        document = {"uri": self.uri, "version": version, "languageId": "stan", "text": text}
        params = {"textDocument": document, "contentChanges": [{"text": text}]}
        self.send(method=f"textDocument/{method}", params=params)
        return self.receive(lambda m: m.get("params", {}).get("version") == version)["params"]["diagnostics"]

    def position(self, marked):
        """Of the `@` in a piece of the text."""
        before = self.text[: self.text.index(marked.replace("@", "")) + marked.index("@")]
        return {"line": before.count("\n"), "character": len(before.split("\n")[-1].encode("utf-16-le")) // 2}

    def at(self, method, marked):
        return self.ask(
            f"textDocument/{method}", textDocument={"uri": self.uri}, position=self.position(marked)
        )

    def hover(self, marked):
        return self.at("hover", marked)["contents"]["value"]

    def words(self, marked):
        return {item["label"] for item in self.at("completion", marked)}

    def format(self):
        options = {"tabSize": 2, "insertSpaces": True}
        return self.ask("textDocument/formatting", textDocument={"uri": self.uri}, options=options)


@pytest.fixture(scope="module")
def editor():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-m", "bmod", "lsp", "--stdio"], **pipes) as process:
        yield (editor := Editor(process))
        editor.ask("shutdown")
        editor.send(method="exit")
    assert process.returncode == 0


@pytest.fixture
def blocks(editor, tmp_path):
    (tmp_path / "twice.stan").write_text("\nreal twice(real x) { return 2 * x; }")
    assert editor.open(tmp_path / "model.stan", BLOCKS) == []
    return editor


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_fault_is_marked_in_utf16_units_until_it_is_mended(blocks, line_end):
    (found,) = blocks.edit(BLOCKS.replace("2, sigma", "2, sigam").replace("\n", line_end))
    assert found["range"] == {"start": blocks.position("@sigam"), "end": blocks.position("sigam@")}
    assert (found["severity"], found["message"].splitlines()[-1]) == (1, "hint: did you mean 'sigma'?")
    assert [each["severity"] for each in blocks.edit(BLOCKS.replace("sigma; }", "sigma, idle; }"))] == [2]
    assert blocks.edit(BLOCKS) == []


def test_a_fault_in_an_included_file_is_marked_at_the_include(blocks, tmp_path):
    (tmp_path / "twice.stan").write_text("real twice(real x) { return w; }")
    (found,) = blocks.edit(BLOCKS)
    assert found["range"]["start"] == blocks.position("@#include")
    assert found["relatedInformation"][0]["location"]["uri"].endswith("/twice.stan")


def test_hover_gives_types_signatures_and_comments(blocks):
    assert "real<lower=0> sigma  // parameters" in blocks.hover("2, @sigma")
    assert blocks.hover("vector[@N]") == "```stan\nint<lower=0> N  // data\n```\n\n```text\nrows\n```"
    assert "real each" in blocks.hover("y) @each")
    assert "real y  // argument" in blocks.hover("square(@y")
    assert blocks.hover("y @* 2") == "```stan\nvector\n```"
    assert "bump(real m)\n```\n\n```text\nPeaks at *m*." in blocks.hover("~ b@ump")
    for part in ("normal(reals mu, reals sigma)", "`sigma` is positive", "(vector, vector, real) → real"):
        assert part in blocks.hover("@normal")
    assert blocks.at("hover", "// r@ows") is None


def test_definitions_are_found_by_scope_and_across_files(blocks):
    for use, definition in [("2, sigma@", "> @sigma"), ("~ @bump", "@bump_"), ("square(@y", "(real @y")]:
        assert [each["range"]["start"] for each in blocks.at("definition", use)] == [
            blocks.position(definition)
        ]
    (found,) = blocks.at("definition", "= @twice")
    assert found["uri"].endswith("/twice.stan")
    assert found["range"]["start"] == {"line": 1, "character": 5}


@pytest.mark.parametrize("rest", ["\n}\n", "", "\n  target += 1;\n}", " }"])
def test_a_half_written_line_is_completed(blocks, rest):
    start = BLOCKS[: BLOCKS.index("}\ngenerated")]
    blocks.edit(start + "  real late = 1;\n  y ~ student_t(3, fmax(1, 2), si" + rest)
    words = blocks.words("2), si@")
    assert {"sigma", "hidden", "late", "twice", "log1p", "for"} <= words
    assert not {"each", "m"} & words
    assert {"bump", "normal"} <= blocks.words("~ stu@") - {"sigma"} == blocks.words("~ stu@")
    help = blocks.at("signatureHelp", "2), si@")
    (signature,) = help["signatures"]
    assert (
        signature["label"][slice(*signature["parameters"][help["activeParameter"]]["label"])] == "reals sigma"
    )


def test_the_model_block_keeps_its_variables(blocks):
    assert {"sigma", "hidden"} & blocks.words("z = @1") == {"sigma"}


def test_formatting_replaces_the_whole_text(blocks):
    blocks.edit("model{\r\n}//😀")
    whole = {"start": {"line": 0, "character": 0}, "end": {"line": 1, "character": 5}}
    assert blocks.format() == [{"range": whole, "newText": "model {\r\n}  //😀\r\n"}]
    blocks.edit("model {")
    assert blocks.format() is None


def test_the_short_form_has_types_once_it_has_data(editor, tmp_path):
    assert editor.open(tmp_path / "model.bmod", SHORT) == []
    assert "spread ~ half_normal  // parameter" in editor.hover("], @spread")
    assert editor.at("definition", "(@mean_of")[0]["range"]["start"] == editor.position("@mean_of[site] ~")
    assert editor.at("definition", "@y ~")[0]["range"]["start"] == editor.position("site, @y")
    assert editor.format() == []

    (tmp_path / "model.csv").write_text("site,y\na,1.5\nb,2\n")
    assert editor.edit(SHORT) == []
    assert "real<lower=0> spread  // parameters" in editor.hover("], @spread")
    assert "one for each" in editor.hover("(@mean_of")
    (found,) = editor.edit(SHORT + "ratio = spread / (me")
    assert found["range"]["start"]["line"] == 4
    assert {"mean_of", "site", "spread", "mean"} <= editor.words("/ (me@")


def test_without_the_extra_the_command_says_how_to_install_it():
    code = "import sys; sys.modules['pygls'] = None; from bmod.cli import main; main()"
    result = subprocess.run([sys.executable, "-c", code, "lsp"], capture_output=True, text=True)
    assert result.returncode == 1
    assert "pip install 'bmod[lsp]'" in result.stderr
