from library_table import draws, value, vector
from scipy import stats

ENTRIES = [
    value("normal_lpdf", lambda *a: stats.norm.logpdf(*a).sum(), vector([0.3, -2, 5, 1, 0.1]), 0.5, 1.7),
    draws("normal_rng", stats.norm(0.5, 1.7).cdf, 0.5, 1.7),
]
