import datetime
import logging
import subprocess
import sys
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from bmod import BmodWarning
from bmod.data import Sources
from bmod.grammar.errors import DataError

pytestmark = pytest.mark.filterwarnings("error::bmod.BmodWarning")

CLEAN = "site,x,hit\nZürich,0.5,TRUE\nbern,-1234.25,FALSE\nZürich,,TRUE\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
COLUMNS = {"site": ["Zürich", "bern", "Zürich"], "x": [0.5, -1234.25, None], "hit": [True, False, True]}


@pytest.fixture
def saved(folder):
    def save(text, name="d.csv"):
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return name

    return save


def workbook(sheets):
    with xlsxwriter.Workbook("d.xlsx", {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 1, row)
    return "d.xlsx"


def assert_is_the_clean_table(data):
    sources = Sources(data)
    labels, codes = sources.column("site").labels()
    assert (labels, codes.tolist()) == (("bern", "Zürich"), [2, 1, 2])
    np.testing.assert_array_equal(sources.column("x").numbers(), [0.5, -1234.25, np.nan])
    assert sources.column("hit").numbers().tolist() == [1, 0, 1]
    assert [sources.column(name).is_text for name in COLUMNS] == [True, False, False]


def refusal(data, name="y"):
    with pytest.raises(DataError) as caught:
        Sources(data).column(name).numbers()
    return f"{caught.value.message} | {caught.value.hint}"


SAVED_AS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": SEMICOLONS,
    "quoted decimal commas": CLEAN.replace("0.5", '"0,5"').replace("-1234.25", '"-1234,25"'),
    "thousands": CLEAN.replace("-1234.25", '"\u22121,234.25"'),
    "thousands points": SEMICOLONS.replace("1234", "1.234"),
    "thousands spaces": SEMICOLONS.replace("1234", "1\u00a0234"),
    "sep line": "sep=;\n" + SEMICOLONS,
    "title": "Survey of 2024\n\n" + CLEAN,
    "wide title": "Survey, spring, final, revised\n\n" + CLEAN,
    "blank first rows": "\n\n" + CLEAN,
    "remarks": "# by A, B, C and D\n" + CLEAN,
    "group names": "Place,Values,\n" + CLEAN,
    "blank rows": CLEAN.replace("\nbern", "\n\n,,\n  \nbern") + ",,\n\n",
    "header case and spaces": CLEAN.replace("site,x,hit", " SITE,X ,Hít"),
    "spaces and quotes": CLEAN.replace("bern", ' "bern"').replace(",", ", "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in rows": CLEAN.replace("E\n", "E,\n"),
    "index column": ",site,x,hit\n0,Zürich,0.5,True\n1,bern,-1234.25,False\n2,Zürich,,True\n",
    "an inch in a note": 'site,x,hit,note\nZürich,0.5,1,5" wide\nbern,-1234.25,0\nZürich,,1,6" wide\n',
    "decomposed accent": CLEAN.replace("ü", unicodedata.normalize("NFD", "ü"), 1),
    **{na: CLEAN.replace(",,", f",{na},") for na in ("NA", "n/a", "#N/A", "NaN", "null", "None", ".", " ")},
}


@pytest.mark.parametrize("text", SAVED_AS.values(), ids=SAVED_AS)
def test_a_file_as_people_save_it_reads_like_a_clean_one(saved, text):
    assert_is_the_clean_table(saved(text))


def test_every_format_reads_alike(saved):
    pl.DataFrame(COLUMNS).write_parquet("d.parquet")
    rows = [[], ["Survey"], [], list(COLUMNS), *zip(*COLUMNS.values(), strict=True)]
    for data in (
        saved(CLEAN.replace(",", "\t"), "d.TSV"),
        "d.parquet",
        workbook({"data": rows, "notes": [["Total"]]}),
        COLUMNS,
        pl.DataFrame(COLUMNS),
        pl.LazyFrame(COLUMNS),
        pd.DataFrame(COLUMNS).set_index("site"),
        pd.DataFrame(COLUMNS).convert_dtypes(),
        dict(pd.DataFrame(COLUMNS).convert_dtypes()),
        ["d.parquet", saved(SEMICOLONS), COLUMNS],
    ):
        assert_is_the_clean_table(data)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("y\n1,5\n2\n", [1.5, 2]),
        ("Run 5\n\ny\n1\n\n3\n\n", [1, np.nan, 3]),
        ('x,y\n0.5,"1,200"\n', [1200]),
        ("x;y\n0,5;1.200\n", [1200]),
        ("x;y\n0.5;1.200\n", [1.2]),
        ("x;y\n1;1,200\n", [1.2]),
        ("x,y\n1,1.200\n", [1.2]),
        ("id,2023,2024,y\na,1,2,3\n", [3]),
        ("y,Y\n1,2\n", [1]),
        ("firm,y\nTotal,1\nShell,2\nTotal,3\n", [1, 2, 3]),
        ("g,y\na,1\nb,\n\n", [1, np.nan]),
        ("x,y\n" + "1,2\n" * 1500 + '1,"1,234.5"\n', [2] * 1500 + [1234.5]),
    ],
    ids=range(12),
)
def test_what_the_rest_of_the_file_explains_is_read(saved, text, expected):
    np.testing.assert_array_equal(Sources(saved(text)).column("y").numbers(), expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('Title\n\nx,Y\n"a\nb",1\n\nc,abc\n', "row 6, column 'Y' of d.csv is 'abc', not a number"),
        ("x,y\n1,#DIV/0!\n", "row 2, column 'y' of d.csv is '#DIV/0!'"),
        ("x,y\nm,kg\n1,2\n", "row 2, column 'y' of d.csv is 'kg'"),
        ("x,y\n1,2\n2,-\n", "row 3, column 'y' of d.csv is '-'"),
        ("x;y\n1;1,5\n2;2.5\n3;3,5\n", "row 3, column 'y' of d.csv is '2.5'"),
        ('x,y\n1,"1,234"\n', "'1,234', whose mark may be a decimal one"),
        ("x;y\n1;1.234\n", "'1.234', whose mark may be a decimal one"),
        ("x,y\n1,2\n3,4\n3,4,5\n", "row 4 of d.csv has 3 cells, but the header has 2"),
        ('x,y\n1,2\n"3,4\n5,6\n', "row 3 of d.csv has a quote"),
        ("g,y\na,1\nb,2\nTotal,3\n", "row 4, begins with 'Total'"),
        ("y,y\n1,2\n", "2 columns for 'y'"),
        ("1,2\n3,4\n", "no header"),
        ("x,y\n", "no rows"),
        ("\n", "is empty"),
        ("x,yy\n1,2\n", "did you mean 'yy'?"),
        ("g,y\né,1\n".encode("cp1252"), "not UTF-8"),
        (("g,y\n" + "a,1\n" * 5000 + "é,1\n").encode("cp1252"), "not UTF-8"),
        ("g,y\na,1\n".encode("utf-16"), "not UTF-8"),
    ],
    ids=range(18),
)
def test_what_is_wrong_or_ambiguous_is_refused_with_its_cause(saved, text, expected):
    assert expected in refusal(saved(text))


@pytest.mark.parametrize("name", ["d.xlsx", "d.parquet"])
def test_a_damaged_file_is_refused(saved, name):
    assert f"cannot read {name}" in refusal(saved(CLEAN, name))


def test_what_is_skipped_is_reported(saved, caplog):
    sources = Sources(saved("Title\ng,y\na,1\n\nb,2\n\nSource: a survey\n"))
    with caplog.at_level(logging.INFO, "bmod"), pytest.warns(BmodWarning, match="row 7 of d.csv"):
        assert sources.column("y").numbers().tolist() == [1, 2]
    assert caplog.messages == ["The header of d.csv is in row 2", "Skipping the blank row 4 of d.csv"]


@pytest.mark.parametrize(
    ("cells", "labels", "codes"),
    [
        (["10001", "02134", "9"], ("9", "02134", "10001"), [3, 2, 1]),
        (["12.0", "", "3.0"], ("3", "12"), [2, 0, 1]),
        (["2,5", "0,5"], ("0.5", "2.5"), [2, 1]),
        (["None", "NA", " Na ", "K"], ("K", "Na", "None"), [3, 0, 2, 1]),
        (["true", "FALSE", "TRUE"], ("FALSE", "TRUE"), [2, 1, 2]),
        (["Zug", "Évian", "aarau"], ("aarau", "Évian", "Zug"), [3, 2, 1]),
    ],
)
def test_labels_keep_their_spelling_and_are_sorted(saved, cells, labels, codes):
    found = Sources(saved("g;y\n" + "".join(f"{cell};1\n" for cell in cells))).column("g").labels()
    assert (found.labels, found.codes.tolist()) == (labels, codes)


@pytest.mark.parametrize("other", ["North", "north."])
def test_labels_that_may_be_one_are_pointed_out(saved, other):
    with pytest.warns(BmodWarning, match="two labels"):
        assert len(Sources(saved(f"g\nnorth\n{other}\n")).column("g").labels().labels) == 2


def test_levels_give_the_order_and_refuse_other_cells(saved):
    column = Sources(saved("g\nlow\nNA\nhigh\n")).column("g")
    assert column.labels(["low", "mid", "high"]).codes.tolist() == [1, 0, 3]
    assert column.labels(["NA", "low", "high"]).codes.tolist() == [2, 1, 3]
    with pytest.raises(DataError, match=r"row 4, column 'g' of d\.csv is 'high', which is not a level"):
        column.labels(["low"])


def test_a_frame_keeps_its_own_order_and_its_own_nulls():
    cells, levels = ["low", None, "NA"], ["low", "mid", "NA"]
    for frame in (
        pd.DataFrame({"g": pd.Categorical(cells, levels)}),
        pl.DataFrame({"g": cells}, {"g": pl.Enum(levels)}),
    ):
        labels, codes = Sources(frame).column("g").labels()
        assert (list(labels), codes.tolist()) == (levels, [1, 0, 3])


def test_a_date_is_a_label_and_never_a_number(folder):
    day = datetime.datetime(2024, 1, 5)
    for data in (pd.DataFrame({"y": [day]}), pl.DataFrame({"y": [day]}), workbook({"a": [["y"], [day]]})):
        assert Sources(data).column("y").labels().labels == ("2024-01-05",)
        assert "'2024-01-05', not a number" in refusal(data)


def test_a_workbook_keeps_every_digit_and_its_row_numbers(folder):
    data = workbook(
        {"a": [[], ["x", "y", "zip"], [1 / 3, 1, "02134"], [1e-12, "?!", 10001]], "b": [["k"], [2]]}
    )
    sources = Sources(data)
    assert sources.column("x").numbers().tolist() == [1 / 3, 1e-12]
    assert sources.column("zip").labels().labels == ("02134", "10001")
    assert sources.column("k").numbers().tolist() == [2]
    assert "row 4, column 'y' of sheet 'a' of d.xlsx is '?!'" in refusal(data)


def test_a_failed_formula_is_missing_and_never_zero(folder):
    with xlsxwriter.Workbook("d.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["y", 1, 2, 3])
        sheet.write_formula(2, 0, "=1/0", None, "#DIV/0!")
    np.testing.assert_array_equal(Sources("d.xlsx").column("y").numbers(), [1, np.nan, 3])


def test_a_conflict_names_both_cells(saved):
    data = [saved("g,y\na,1\nb,2\n"), saved("Title\nG;Y\na;1,0\nc;3\n", "e.csv")]
    assert "row 3, column 'y' of d.csv is 2.0, but row 4, column 'Y' of e.csv is 3.0" in refusal(data)
    assert "is 'b', but row 4, column 'G' of e.csv is 'c'" in refusal(data, "g")


def test_json_needs_no_polars(saved):
    script = "import bmod, sys; bmod.compile('data { real y; }', 'd.json'); sys.exit('polars' in sys.modules)"
    saved('{"y": 1}', "d.json")
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize(
    "text", ['"",g,y\nFiat,a,low\nSaab,b,high\n', "y,2019\nlow,a\nhigh,b\n", "A title,\ny,g\nlow,a\nhigh,b\n"]
)
def test_a_row_of_text_does_not_displace_a_header_with_fewer_words(text, tmp_path):
    (path := tmp_path / "d.csv").write_text(text)
    assert Sources(path).column("y").labels().labels == ("high", "low")


def test_a_title_may_stand_right_above_a_single_column(tmp_path):
    (path := tmp_path / "d.csv").write_text("Calibration run\ny\n1\n2\n")
    assert Sources(path).column("y").numbers().tolist() == [1, 2]


def test_one_stray_comma_does_not_turn_decimals_into_thousands(saved):
    with pytest.raises(DataError, match=r"row 2, column 'x' of d\.tsv is '12\.345', whose mark"):
        Sources(saved("n\tx\n1\t12.345\n2\t13.125\n3\t12,5\n", "d.tsv")).column("x").numbers()
