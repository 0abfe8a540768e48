import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import arviz
import h5py
import numpy as np
import pytest
from made_up import made_up_fit, noise

import bmod
from bmod.plugins import Doubt
from bmod.results import check_writable

FORMAT_1 = Path(__file__).with_name("format-1.nc")


@pytest.fixture
def fit():
    fit = made_up_fit(
        {
            "theta": noise(2, 3),
            "chain": noise(),
            "draw": noise(2),
            "theta_dim_0": noise(),
            "none": noise(0, 2),
        },
        {"count": (noise() > 0).astype(np.int64), "nan": noise() * np.nan},
        stats={"diverging": noise() > 3, "lp": noise()},
        data={"N": np.array(0), "y": np.zeros(0), "chain": np.eye(2)},
        extras={"elbo": np.arange(5.0)},
    )
    fit.doubts = (Doubt("mild"), Doubt("grave", severe=True))
    return fit


def test_everything_survives_saving(fit, folder):
    again = bmod.open_fit(fit.save("new/a.nc"))
    assert (again.run, again.doubts, again.blocks) == (fit.run, fit.doubts, fit.blocks)
    for ours, theirs in [
        (fit, again),
        (fit.stats, again.stats),
        (fit.data, again.data),
        (fit.extras, again.extras),
    ]:
        assert list(ours) == list(theirs)
        for name in ours:
            np.testing.assert_array_equal(ours[name], theirs[name], strict=True)


def test_arviz_opens_the_file_and_the_fit(fit, folder):
    for tree in (arviz.from_netcdf(fit.save("a.nc")), fit.to_arviz()):
        theta = tree.posterior["theta"]
        assert theta.dims == ("chain", "draw", "theta_dim_0", "theta_dim_1")
        np.testing.assert_array_equal(theta.sel(theta_dim_0=1, theta_dim_1=3), fit["theta"][..., 0, 2])
        np.testing.assert_array_equal(tree.posterior["chain__"], fit["chain"])
        np.testing.assert_array_equal(
            tree.sample_stats["diverging"].values, fit.stats["diverging"], strict=True
        )
        assert tree.posterior["none"].shape == (4, 1000, 0, 2)
        assert tree.constant_data["N"] == 0
        ess = arviz.ess(tree, var_names=["theta"])["theta"].values[1, 2]
        assert ess == pytest.approx(fit.summary()["theta[2,3]"]["ess_bulk"])


def test_a_file_of_format_1_opens():
    """The fixture stands for the fits that users have saved. Never write it again."""
    fit = bmod.open_fit(FORMAT_1)
    assert (fit.run.model, fit.run.backend, fit.run.seed) == ("old.stan", "nuts", 1)
    assert "y ~ normal(chain, 1);" in fit.run.source
    assert {name: draws.shape[2:] for name, draws in fit.items()} == {
        "chain": (),
        "none": (0,),
        "m": (2, 3),
        "positive": (),
        "level": (2,),
    }
    np.testing.assert_allclose(fit["m"][..., 1, 0], 4 * fit["chain"])
    np.testing.assert_array_equal(fit["positive"], (fit["chain"] > 0).astype(np.int64), strict=True)
    assert fit.data["y"].tolist() == [0.5, 1.5]
    assert (fit.data["site"].tolist(), fit.labels) == ([2, 1], {"site": ("north", "Zürich")})
    assert "level[Zürich]" in fit.summary()
    assert fit.run.includes == {"prior.stan": "level ~ normal(0, 1);"}
    assert fit.stats["diverging"].dtype == bool
    assert "Do not trust" in repr(fit)


def test_only_the_data_that_the_model_declares_is_kept(folder):
    source = "data { real m; } parameters { real x; } model { x ~ normal(m, 1); }"
    path = bmod.compile(source, {"m": 2, "salary": 51234}).sample(seed=1, progress=False).save()
    assert path == Path("fits/model-1.nc")
    assert bmod.open_fit(path).data == {"m": 2}
    assert b"salary" not in path.read_bytes()


def test_runs_at_once_get_new_numbers(fit, folder):
    (folder / "fits").mkdir()
    (folder / "fits/m-7.nc").write_text("an earlier run")
    with ThreadPoolExecutor(4) as pool:
        paths = list(pool.map(fit.save, [None] * 8))
    assert sorted(path.name for path in paths) == sorted(f"m-{n}.nc" for n in range(8, 16))
    assert len(list((folder / "fits").iterdir())) == 9
    assert (folder / "fits/m-7.nc").read_text() == "an earlier run"


@pytest.mark.skipif(sys.platform == "win32", reason="needs resource limits")
def test_a_full_disk_leaves_the_earlier_file_whole(fit, folder):
    before = fit.save("a.nc").read_bytes()
    script = (
        "import bmod, resource; fit = bmod.open_fit('a.nc');"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)); fit.save('a.nc')"
    )
    done = subprocess.run([sys.executable, "-B", "-c", script], capture_output=True, text=True)
    assert done.returncode == 1
    assert "FitFileError: cannot save the fit as a.nc" in done.stderr
    assert [path.read_bytes() for path in folder.iterdir()] == [before]


@pytest.mark.parametrize("path", [".", "file/a.nc", "x" * 300, None])
def test_an_unwritable_place_is_found_without_writing(fit, folder, path):
    (folder / "file").touch()
    (folder / "fits").touch()
    for attempt in (check_writable, fit.save):
        with pytest.raises(bmod.BmodError, match="cannot save the fit"):
            attempt(path)
    assert len(list(folder.iterdir())) == 2


@pytest.mark.skipif(sys.platform == "win32", reason="needs a named pipe")
def test_a_special_file_is_never_replaced(fit, folder):
    os.mkfifo("pipe")
    with pytest.raises(bmod.BmodError, match="not a regular file"):
        fit.save("pipe")
    assert Path("pipe").is_fifo()


@pytest.mark.parametrize("share", [0.0001, 0.5, 0.999])
def test_a_truncated_file_is_refused(fit, folder, share):
    path = fit.save("a.nc")
    os.truncate(path, int(share * path.stat().st_size))
    with pytest.raises(bmod.BmodError, match=r"a\.nc is damaged or incomplete"):
        bmod.open_fit(path)


def test_a_foreign_file_is_refused(folder):
    (folder / "text.nc").write_text("parameters { real x; }")
    h5py.File("other.nc", "w").close()
    for name in ("text.nc", "other.nc"):
        with pytest.raises(bmod.BmodError, match=f"{name} is not a bmod fit"):
            bmod.open_fit(name)
    with pytest.raises(bmod.BmodError, match="cannot read"):
        bmod.open_fit("absent.nc")


@pytest.mark.parametrize("fault", ["link", "outside", "type"])
def test_a_file_that_is_not_as_bmod_wrote_it_is_refused(fit, folder, fault):
    Path("private").write_bytes(bytes(8))
    with h5py.File(fit.save("a.nc"), "r+") as file:
        if fault == "link":
            file["extras/more"] = h5py.ExternalLink(fit.save("b.nc"), "extras/elbo")
        elif fault == "outside":
            file["extras"].create_dataset("more", (1,), float, external=[("private", 0, 8)])
        else:
            file.attrs["bmod_run"] = json.dumps(json.loads(file.attrs["bmod_run"]) | {"seconds": "long"})
    with pytest.raises(bmod.BmodError, match=r"damaged.*(is a link|more than this file|wrong type)"):
        bmod.open_fit("a.nc")


def test_additions_to_the_format_are_ignored_but_a_new_format_is_refused(fit, folder):
    with h5py.File(fit.save("a.nc"), "r+") as file:
        file.attrs["bmod_run"] = json.dumps(json.loads(file.attrs["bmod_run"]) | {"novelty": 1})
        file.create_group("novelty")
    assert bmod.open_fit("a.nc").run == fit.run
    with h5py.File("a.nc", "r+") as file:
        file.attrs["bmod_format"] = 99
    with pytest.raises(bmod.BmodError, match="upgrade bmod"):
        bmod.open_fit("a.nc")
