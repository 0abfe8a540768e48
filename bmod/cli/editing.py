"""The commands that serve an editor."""

import codecs
import sys
from pathlib import Path

import click

from bmod import BmodError

from .group import FILE, cli
from .outcome import Status, tell

_STANDARD_INPUT = Path("-")
_ENDINGS = (".bmod", ".stan", ".stanfunctions")


@cli.command()
@click.argument("paths", metavar="PATH...", type=FILE, nargs=-1, required=True)
@click.option("--check", is_flag=True, help="Write nothing, and exit with 1 if a file would change.")
def fmt(paths: tuple[Path, ...], check: bool) -> None:
    """Format models in place. Only white space changes.

    A PATH is a file, a folder to search for .bmod, .stan and .stanfunctions files, or - to format
    standard input to standard output.
    """
    status = Status.DONE
    for path in (file for given in paths for file in _models(given)):
        try:
            if _format(path, write=not check):
                click.echo(
                    f"{'Would format' if check else 'Formatted'} {click.format_filename(path)}", err=True
                )
                status = Status.FAULT if check else status
        except BmodError as error:
            tell("error", error)
            status = Status.FAULT
    click.get_current_context().exit(status)


@cli.command()
@click.option("--stdio", is_flag=True, hidden=True, expose_value=False)  # Many editors add it unasked.
def lsp() -> None:
    """Serve an editor, by the Language Server Protocol on standard input and output."""
    from bmod.extras import import_extra

    import_extra("pygls.lsp.server", "lsp", "bmod lsp")
    from bmod.editing.server import serve

    serve()


def _models(path: Path) -> list[Path]:
    if path == _STANDARD_INPUT or not path.is_dir():
        return [path]
    found = (file for file in path.rglob("*") if file.suffix in _ENDINGS and file.is_file())
    return sorted(file for file in found if not any(part[0] == "." for part in file.relative_to(path).parts))


def _format(path: Path, write: bool) -> bool:
    """Whether there is a change to tell of."""
    from bmod.grammar.files import replacing
    from bmod.grammar.formatting import formatted
    from bmod.grammar.tokens import MAX_SIZE, decoded, read_bytes

    is_piped = path == _STANDARD_INPUT
    old = sys.stdin.buffer.read(MAX_SIZE + 1) if is_piped else read_bytes(path)
    new = formatted(decoded("<stdin>" if is_piped else str(path), old)).encode()
    if old.partition(b"\n")[0].endswith(b"\r"):
        new = new.replace(b"\n", b"\r\n")
    if old.startswith(codecs.BOM_UTF8):
        new = codecs.BOM_UTF8 + new
    if write and is_piped:
        click.echo(new, nl=False)
        return False
    if write and new != old:
        try:
            with replacing(path) as unfinished:
                unfinished.write_bytes(new)
        except OSError as error:
            raise BmodError(f"cannot write '{path}', which is as it was: {error.strerror}") from None
    return new != old
