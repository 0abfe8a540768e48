"""Model files, their includes, and the cache of the parser's tables."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from bmod.grammar import parser, tables
from bmod.grammar.errors import BmodError, CompileError
from bmod.grammar.parser import parse, read_source
from bmod.grammar.source import Source


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    return read_source(folder / "main.stan")


def test_a_byte_order_mark_and_crlf_are_invisible(tmp_path):
    (tmp_path / "m.stan").write_bytes(b"\xef\xbb\xbfmodel {\r\n}\r\n")
    assert read_source(tmp_path / "m.stan").text == "model {\n}\n"


def test_another_encoding_is_refused_with_its_line(tmp_path):
    (tmp_path / "m.stan").write_bytes("model { }\n// caf\u00e9\n".encode("latin-1"))
    with pytest.raises(BmodError, match="line 2 is not UTF-8"):
        read_source(tmp_path / "m.stan")


@pytest.mark.parametrize("name", ["absent.stan", "."])
def test_an_unreadable_file_is_named(tmp_path, name):
    with pytest.raises(BmodError, match="cannot read") as caught:
        read_source(tmp_path / name)
    assert str(tmp_path / name) in caught.value.message


@pytest.mark.parametrize("spelling", ["lib/a.stan", '"lib/a.stan"', "<lib/a.stan>"])
def test_includes_are_relative_to_the_including_file(tmp_path, spelling):
    files = {
        "main.stan": f"data {{\n#include {spelling}\n real z; }}",
        "lib/a.stan": "real x;\n#include b.stan",
        "lib/b.stan": "\n\nreal y;",
    }
    spans = [declaration.span for declaration in parse(write(tmp_path, files)).blocks[0].body]
    assert [(span.text, span.line) for span in spans] == [("real x;", 1), ("real y;", 3), ("real z;", 3)]
    assert spans[1].source.name == str(tmp_path / "lib/b.stan")


def test_a_file_may_be_included_twice_and_inside_an_expression(tmp_path):
    files = {"main.stan": "model { x =\n#include two\n+\n#include two\n; }", "two": "2"}
    assert parse(write(tmp_path, files)) == parse(Source("plain", "model { x = 2 + 2; }"))


@pytest.mark.parametrize(
    ("included", "words", "line"),
    [
        ("\nreal x", "expected ';'", 2),
        ("#include main.stan", "main.stan includes part.stan includes main.stan", 1),
        ("#include absent.stan", "cannot read", 1),
    ],
)
def test_a_fault_in_an_included_file_points_into_it(tmp_path, included, words, line):
    with pytest.raises(CompileError, match=words) as caught:
        parse(write(tmp_path, {"main.stan": "data {\n#include part.stan\n}", "part.stan": included}))
    assert (caught.value.span.source.name, caught.value.span.line) == (str(tmp_path / "part.stan"), line)


@pytest.fixture
def assert_parses(monkeypatch, tmp_path):
    monkeypatch.setenv("BMOD_CACHE_DIR", str(tmp_path))

    def with_tables(built):
        monkeypatch.setattr(parser, "lark_parser", lambda: built)
        assert parse(Source("m", "model { x = 1; }")).blocks[0].body[0].value.text == "1"

    return with_tables


def test_the_tables_are_built_once(tmp_path, monkeypatch, assert_parses):
    tables.load_or_build()
    monkeypatch.setattr(tables, "Builder", None)  # Building again would now fail.
    assert_parses(tables.load_or_build())


def test_a_damaged_cache_is_replaced(tmp_path, assert_parses):
    tables.load_or_build()
    (path,) = tmp_path.iterdir()
    damaged = path.read_bytes().replace(b"model", b"modem")
    path.write_bytes(damaged)
    assert_parses(tables.load_or_build())
    assert path.read_bytes() != damaged


def test_an_unwritable_cache_is_harmless(tmp_path, monkeypatch, assert_parses):
    (tmp_path / "file").touch()
    monkeypatch.setenv("BMOD_CACHE_DIR", str(tmp_path / "file" / "cache"))
    assert_parses(tables.load_or_build())


def test_two_writers_leave_one_whole_file(tmp_path, monkeypatch, assert_parses):
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda _: tables.load_or_build(), range(2)))
    assert len(list(tmp_path.iterdir())) == 1
    monkeypatch.setattr(tables, "Builder", None)
    assert_parses(tables.load_or_build())
