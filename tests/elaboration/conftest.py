import numpy as np
import pytest

import bmod


@pytest.fixture
def table():
    rng, n = np.random.default_rng(0), 12
    return {
        "x": rng.normal(size=n),
        "w": rng.gamma(2, size=n),
        "y": rng.normal(size=n),
        "count": rng.poisson(1.5, n),
        "hit": np.array([0, 1, 1, 0, 0, 1, 0, 1, 0, 0, 0, 1]),
        "g": list("cab") * 4,
        "h": list("vvuu") * 3,
        "u": [5.0, 1.0, 2.0] * 4,  # Constant within g, as region is.
        "region": ["south", "north", "south"] * 4,
        "rival": list("abd") * 4,
        "dose": [0, 10, 2, 10] * 3,
        "year": 2000 + 2 * rng.permutation(n),
        "grade": ["low", "mid", "high", "mid"] * 3,
        "gappy": np.where(np.arange(n) % 5 == 1, np.nan, rng.gamma(2, size=n)),
        "gappy_count": [1, None, 0] * 4,
        "X": rng.normal(size=(n, 2)),
        "K": 3,
    }


@pytest.fixture
def log_density(tmp_path, table):
    """A model's parameters at a random point, and its log density there without the Jacobian."""
    import stanli

    def log_density(text):
        (path := tmp_path / "model.bmod").write_text(text)
        stanli.stan_to_mir(bmod.expand(path, table).program)
        model = bmod.load(path, table)
        x = np.random.default_rng(1).normal(0, 0.5, model.dim)
        value, gradient = model._subject.without_jacobian().native().value_and_grad(x)
        assert np.isfinite(gradient).all()
        return model.constrain(x), value

    return log_density
