"""The flag that sends a command's work to a Dask cluster."""

import click


def _connect(context: click.Context, _: click.Parameter, address: str | None) -> object:
    if address is None or context.resilient_parsing:
        return None
    from bmod.sampling import cluster

    return context.with_resource(cluster(address))


cluster_option = click.option(
    "--cluster", "executor", metavar="ADDRESS", callback=_connect, help="A Dask scheduler to do the work."
)
