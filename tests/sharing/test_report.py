import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from made_up import made_up_fit

import bmod
from bmod.cli import cli
from bmod.elements import Axis
from bmod.plugins import Doubt

CHROMIUM = shutil.which("chromium")
LABELS = (
    "<img src=x onerror=alert(1)>",
    "</svg></table><h1>",
    "$\\frac$ & {{ 7 * 7 }}",
    "東京",
    "long " * 60,
)
SOURCE = """// </pre><script>alert(1)</script>
data { real y; }
parameters { real m; }
model { y ~ normal(m, 1); }
"""


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """The report of a bad fit with 10,000 parameters, in which every text tries to be markup."""
    rng, shops = np.random.default_rng(0), tuple(f"shop {k}" for k in range(9994))
    draws = {"m": (), "odd": (5,), "level": (9994,)}
    fit = made_up_fit(
        {name: rng.normal(size=(2, 50, *shape)) + np.arange(np.prod(shape)) for name, shape in draws.items()},
        stats={"diverging": rng.random((2, 50)) < 0.1},
        data={"y": np.array(0.5)},
        axes={"odd": (Axis("label", LABELS),), "level": (Axis("shop", shops),)},
    )
    fit.run = replace(fit.run, model="<i>.stan", source=SOURCE)
    fit.doubts = (Doubt("Something is wrong with <b>m</b>.", severe=True),)
    return fit.report(tmp_path_factory.mktemp("report") / "large.html")


def test_it_is_small_and_has_every_row(large):
    assert large.stat().st_size < 5_000_000
    assert len(set(re.findall(r"<td>level\[shop \d+\]", large.read_text("utf-8")))) == 9994


@pytest.mark.skipif(not CHROMIUM, reason="there is no chromium on PATH")
def test_in_a_browser(large):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"], timeout=0
        )
        page, events = browser.new_page(offline=True), []
        page.set_default_timeout(300_000)
        page.on("request", lambda request: events.append(request.url))
        page.on("console", lambda message: events.append(message.text))
        page.goto(large.as_uri())

        def texts(selector):
            return page.locator(selector).all_text_contents()

        assert events == [large.as_uri()]
        assert texts("h1") == ["<i>.stan"]
        assert texts("script, img, header b, header i") == []
        assert texts(".verdict li") == ["Something is wrong with <b>m</b>."]
        assert page.locator(".headline").bounding_box()["y"] < 200
        assert texts("h2") == [
            *("Model", "Summary", "Groups", "Posteriors", "Predictive checks", "Chains", "Divergences", "Run")
        ]
        assert SOURCE.splitlines()[0] in texts("#model pre")[0]
        assert {*LABELS[:4], "shop 0", "shop 9993"} <= {*texts("#intervals svg text")}
        assert "<i>.stan:3" in texts("#densities .obstacle")[0]  # The flat prior.
        for width in (1280, 390):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert page.evaluate("document.documentElement.scrollHeight") < 12_000
            boxes = page.locator("figure svg").evaluate_all("all => all.map(e => e.getBoundingClientRect())")
            assert all(box["width"] > 250 and box["height"] > 60 for box in boxes)


def test_the_command_writes_beside_the_fit_and_adds_the_elbo(examples, folder):
    bmod.load(examples / "mean_and_scale.stan").sample("advi", seed=1, progress=False).save("a.nc")
    done = CliRunner().invoke(cli, "report a.nc --title Scale")
    assert (done.exit_code, done.stdout) == (0, "Saved as a.html\n")
    page = (folder / "a.html").read_text("utf-8")
    assert re.findall("<h[12]>(.*)</h", page) == [
        *("Scale", "Model", "Summary", "Posteriors", "Predictive checks", "ELBO", "Run")
    ]
    assert CliRunner().invoke(cli, "report a.nc --output a.nc").exit_code == 2
    assert "cannot save the report as ." in CliRunner().invoke(cli, "report a.nc --output .").stderr
