"""The `%%bmod` cell, which `%load_ext bmod` adds to IPython and Jupyter."""

import keyword
from typing import Any

import click
from IPython.utils.process import arg_split

from bmod import loading
from bmod.model import Model
from bmod.plugins import OptionError

_USAGE = "write %%bmod [NAME] [--data VARIABLE_OR_FILE]..."
_ARGUMENTS = click.Command(
    "%%bmod",
    params=[click.Argument(["name"], default="model"), click.Option(["--data"], multiple=True)],
    add_help_option=False,
)


def load_ipython_extension(shell: Any) -> None:
    def bmod(line: str, cell: str) -> Model:
        """%%bmod [NAME] [--data VARIABLE_OR_FILE]...

        Compile this cell, and keep the model as NAME (by default, `model`). Each --data is a variable of
        the notebook, such as a data frame or a dictionary, or else a file.
        """
        try:
            given = _ARGUMENTS.make_context(None, arg_split(line, posix=True)).params
        except (click.UsageError, ValueError) as error:
            raise OptionError(str(error), hint=_USAGE) from None
        if not (name := given["name"]).isidentifier() or keyword.iskeyword(name):
            raise OptionError(f"{name!r} cannot be the name of a variable", hint=_USAGE)
        sources = [shell.user_ns.get(each, each) for each in given["data"]]
        # The blank line stands for the cell's first, so that errors count lines as the notebook does.
        model = shell.user_ns[name] = loading.compile(f"\n{cell}", sources or None)
        return model

    shell.register_magic_function(bmod, "cell")
