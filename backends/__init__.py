"""The built-in backends. They register as any plugin does, and use only what any plugin can."""

from bmod.plugins import Backend, hookimpl

from .nuts import NUTS


@hookimpl
def bmod_backends() -> list[Backend]:
    return [NUTS]
