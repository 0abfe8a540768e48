import numpy as np
import pytest
from made_up import made_up_fit, noise


def cells(table):
    return {name: rest for name, *rest in map(str.split, table.splitlines()[1:])}


def test_elements_are_named_from_one_in_row_major_order():
    means = np.arange(600).reshape(2, 300)
    summary = made_up_fit({"s": noise(), "m": noise(2, 300) + means, "none": noise(0)}).summary()
    assert len(summary) == 601
    assert list(summary)[:3] == ["s", "m[1,1]", "m[1,2]"]
    assert [round(row["mean"]) for row in summary.values()] == [0, *range(600)]
    assert summary["m[2,1]"]["hdi_high"] == pytest.approx(300 + 1.88, abs=0.15)


def test_a_cut_table_keeps_the_worst_rows_and_every_variable():
    wide = noise(200)
    wide[0, :, 150] += 3
    summary = made_up_fit({"wide": wide, "last": noise()}, {"log_lik": noise(500)}).summary()
    *table, note = summary.table(12).splitlines()
    assert len(table) == 1 + 12
    assert {"wide[1]", "wide[151]", "last", "log_lik[1]"} <= cells("\n".join(table)).keys()
    assert "12 of 701" in note


def test_a_short_table_is_whole():
    assert list(cells(made_up_fit({"b": noise(3)}).summary().table(3))) == ["b[1]", "b[2]", "b[3]"]


def test_digits_follow_the_spread():
    z = noise()
    z = (z - z.mean()) / z.std()
    draws = {"far": 1e9 + 0.25 + z / 2, "tiny": 3e-9 + 4e-10 * z, "wide": 1234 + 400 * z}
    rows = cells(made_up_fit(draws).summary().table())
    assert [row[:2] for row in rows.values()] == [
        ["1000000000.25", "0.50"],
        ["3.00e-09", "4.0e-10"],
        ["1234", "400"],
    ]


def test_a_constant_has_no_diagnostics_even_with_rounding_error():
    wobbling = 1 + np.finfo(float).eps * (noise() > 0)
    rows = cells(made_up_fit({"one": wobbling, "nan": np.nan * noise()}).summary().table())
    assert rows["one"] == ["1", "0", "1", "1", "-", "-", "-", "-"]
    assert rows["nan"] == ["nan"] * 4 + ["-"] * 4
