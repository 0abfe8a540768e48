import json
import time
from decimal import Decimal

import numpy as np
import pytest

from bmod.compiler import analyse
from bmod.data import Sources, bind
from bmod.grammar.errors import DataError
from bmod.grammar.source import Source


def bound(declarations, data):
    return bind(analyse(Source("m.stan", f"data {{ {declarations} }}")).data, data)


def refusal(declarations, data):
    with pytest.raises(DataError) as caught:
        bound(declarations, data)
    return f"{caught.value.message} | {caught.value.hint}"


@pytest.mark.parametrize(
    ("declaration", "value", "expected"),
    [
        ("int y;", 3.0, np.array(3)),
        ("real y;", np.int8(3), np.array(3.0)),
        ("array[2] int y;", [True, np.False_], np.array([1, 0])),
        ("array[3] int y;", range(3), np.arange(3)),
        ("vector[2] y;", (Decimal("0.5"), np.float32(2)), np.array([0.5, 2])),
        ("vector[4] y;", ["NaN", "-Inf", "+infinity", 1], np.array([np.nan, -np.inf, np.inf, 1])),
        ("matrix[2, 2] y;", [np.array([1, 2]), [3, 4]], np.array([[1.0, 2], [3, 4]])),
        ("matrix[2, 2] y;", np.array([[1, 3], [2, 4]]).T, np.array([[1.0, 2], [3, 4]])),
        ("vector[2] y;", np.array([1, 2.5], object), np.array([1, 2.5])),
        ("matrix[0, 2] y;", [], np.zeros(0)),
        ("matrix[2, 0] y;", [[], []], np.zeros((2, 0))),
    ],
)
def test_a_value_takes_its_declared_type(declaration, value, expected):
    np.testing.assert_array_equal(bound(declaration, {"y": value})["y"], expected, strict=True)


@pytest.mark.parametrize(
    ("declaration", "value", "words"),
    [
        ("array[3] int y;", [2, 3.75, 1], ["y[2]", "3.75", "whole"]),
        ("array[1] int y;", ["NaN"], ["y[1]", "nan", "whole"]),
        ("int y;", 2**53 + 1, ["too large"]),
        ("array[1] int y;", np.array([2**63], np.uint64), ["y[1]", "too large"]),
        ("vector[2] y;", [1, 10**400], ["y[2]", "too large"]),
        ("matrix[2, 2] y;", [[1, 2], [None, 4]], ["y[2,1]", "missing"]),
        ("vector[2] y;", np.ma.masked_array([1, 2], [0, 1]), ["y[2]", "missing"]),
        ("vector[2] y;", [1, "2.5"], ["y[2]", "'2.5'", "without quotes"]),
        ("vector[1] y;", np.array(["2020-01-01"], "datetime64[ns]"), ["y[1]", "2020"]),
        ("vector[1] y;", np.array([1j]), ["y[1]", "1j"]),
        ("vector[1] y;", {"1": 2}, ["object"]),
        (
            "matrix[3, 2] y;",
            [[1], [2, 3], [4, 5]],
            ["y[1] in the data is a list of 1", "y[2] is a list of 2"],
        ),
        ("vector[3] y;", [1, [2], 3], ["y[2] in the data is a list of 1"]),
        ("real y;", [1.5], ["a list of 1", "without brackets"]),
        ("vector[1] y;", 1.5, ["single number", "vector", "[1, ...]"]),
        ("vector[4] y;", np.ones((4, 1)), ["4 x 1", "vector"]),
    ],
)
def test_a_bad_value_is_named(declaration, value, words):
    message = refusal(declaration, {"y": value})
    assert [word for word in words if word not in message] == []


def test_a_list_that_holds_itself_is_refused():
    loop = []
    loop.append(loop)
    assert "nested too deeply" in refusal("real y;", {"y": loop})


def test_later_changes_to_the_callers_array_do_not_reach_the_model():
    y = np.ones(2)
    data = bound("vector[2] y;", {"y": y})
    y[0] = 5
    assert data["y"][0] == 1


def test_missing_variables_are_listed_with_the_nearest_name():
    message = refusal("int n; real noise_sd; real k;", {"n": 1, "Noise_SD": 2})
    assert "'noise_sd', 'k' are missing" in message
    assert "did you mean 'Noise_SD'?" in message


def test_what_the_model_does_not_declare_is_left_unread():
    assert bound("int n;", {"n": 1, "note": [None, "text"]}) == {"n": 1}


def test_sources_merge_and_may_agree(folder):
    (folder / "a.json").write_text('{"n": 2, "y": [1, NaN]}')
    data = bound("int n; vector[n] y; real s;", ["a.json", {"y": [1.0, np.nan], "s": 3}])
    assert (data["n"], data["y"][0], data["s"]) == (2, 1, 3)


def test_a_conflict_names_both_sources(folder):
    (folder / "a.json").write_text('{"y": [NaN, 2]}')
    (folder / "b.json").write_text('{"y": [NaN, 7]}')
    assert "y[2] in a.json is 2.0, but y[2] in b.json is 7.0" in refusal("vector[2] y;", ["a.json", "b.json"])
    assert "sizes [2] in a.json, but [1]" in refusal("vector[2] y;", ["a.json", {"y": [1]}])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_json_as_editors_and_stan_write_it(folder, encoding):
    text = '{\r\n"by": "José",\r\n"y": [Inf, -Inf, -Infinity, "Inf", 1E2]\r\n}'
    (folder / "d.json").write_bytes(text.encode(encoding))
    assert bound("vector[5] y;", "d.json")["y"].tolist() == [np.inf, -np.inf, -np.inf, np.inf, 100]


def test_json_labels_are_never_altered(folder):
    text = '{"g": ["Inf, or so", "José"]}'
    (folder / "d.json").write_text(text, "utf-8")
    assert Sources("d.json").column("g").labels().labels == ("Inf, or so", "José")
    (folder / "d.json").write_text(text, "cp1252")
    assert "d.json is not UTF-8" in refusal("real y;", "d.json")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{\n  "y": [1, NA]\n}', "d.json:2:12: invalid JSON at 'NA]'"),
        ('{"y": [1, 2', "d.json:1:12: invalid JSON at the end"),
        ("", "d.json:1:1"),
        ('{"y": 1, "y": 2}', "d.json: 'y' is given twice"),
        ("[1, 2]", "one object"),
        ("[" * 200_000, "nested too deeply"),
    ],
    ids=["NA", "cut short", "empty", "duplicate", "list", "deep"],
)
def test_bad_json_is_located(folder, text, expected):
    (folder / "d.json").write_text(text)
    assert expected in refusal("real y;", "d.json")


@pytest.mark.parametrize(
    ("data", "expected"),
    [("absent.json", "cannot read the data file absent.json"), ("d.RDS", "CSV"), (np.ones(2), "ndarray")],
)
def test_an_unusable_source_is_refused_by_name(folder, data, expected):
    assert expected in refusal("real y;", data)


def test_binding_costs_about_as_much_as_parsing_the_json():
    text = json.dumps({"y": np.random.default_rng(1).normal(size=(50_000, 4)).tolist()})
    bound("real y;", {"y": 1})
    began = time.process_time()
    values = json.loads(text)
    parsed = time.process_time()
    assert bound("matrix[50000, 4] y;", values)["y"].shape == (50_000, 4)
    assert time.process_time() - parsed < 3 * (parsed - began)
