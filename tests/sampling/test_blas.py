import scipy.linalg.cython_blas  # noqa: F401
from toy_targets import ToyTarget, sample, standard_normal

from bmod.sampling.blas import _LINKED_MODULES, _pool_of


def test_blas_has_one_thread_while_chains_run_and_gets_the_rest_back():
    pools, seen = [_pool_of(name) for name in _LINKED_MODULES], []
    before = [pool.size() for pool in pools]

    def density(x, gradient):
        seen.append([pool.size() for pool in pools])
        return standard_normal(x, gradient)

    class Late(ToyTarget):
        def native(self, gradient=True):
            if not seen:  # As if compiling had just imported SciPy.
                pools[1].resize(2)
            return super().native(gradient)

    try:
        for pool in pools:
            pool.resize(2)
        sample(Late(density, 1), chains=1, warmup=5, draws=5)

        assert seen[-1] == [1, 1]
        assert [pool.size() for pool in pools] == [2, 2]
    finally:
        for pool, size in zip(pools, before, strict=True):
            pool.resize(size)
