"""The built-in backends. They register as any plugin does, and use only what any plugin can."""

from bmod.plugins import Backend, hookimpl

from .advi import ADVI
from .dropout import DROPOUT
from .ensemble import ENSEMBLE
from .hmc import HMC
from .laplace import LAPLACE
from .mh import MH
from .nuts import NUTS
from .pathfinder import PATHFINDER


@hookimpl
def bmod_backends() -> list[Backend]:
    return [NUTS, HMC, MH, ADVI, PATHFINDER, LAPLACE, ENSEMBLE, DROPOUT]
