import json
import warnings

import pytest
from running import HIERARCHY, SCHOOLS

import bmod


@pytest.fixture(autouse=True)
def quiet():
    with warnings.catch_warnings(action="ignore", category=bmod.BmodWarning):
        yield


@pytest.fixture(scope="session")
def schools():
    return bmod.compile(HIERARCHY, SCHOOLS)


@pytest.fixture
def files(folder):
    """The same model as m.stan, with its data."""
    (folder / "m.stan").write_text(HIERARCHY)
    (folder / "m.json").write_text(json.dumps(SCHOOLS))
    return folder
