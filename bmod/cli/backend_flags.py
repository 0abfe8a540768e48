"""A command whose flags include those of the backend that it is given."""

from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from bmod.plugins import Option

DEFAULT_BACKEND = "nuts"

_FLAGS = "bmod.backend_flags"


class BackendCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        from bmod.plugins import OptionError, describe_options, discover

        backend = discover().backend(_backend_named_in(args))
        options = describe_options(backend)
        ours = {name for parameter in self.get_params(ctx) for name in (parameter.name, *parameter.opts)}
        for option in options:
            if {option.name, _flag(option)} & ours:
                raise OptionError(
                    f"the backend '{backend.name}' cannot have an option called '{option.name}'"
                )
        ctx.meta[_FLAGS] = [_click_option(option, backend.name) for option in options]
        ctx.allow_extra_args = True
        try:
            rest = super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            if advice := self._advice(ctx, error.option_name):
                ctx.fail(f"No such option '{error.option_name}'. {advice}")
            raise
        if rest:
            ctx.fail(f"Unexpected argument '{rest[0]}'. Each data file goes after --data.")
        return rest

    def _advice(self, ctx: click.Context, flag: str) -> str | None:
        from bmod.plugins import describe_options, discover
        from bmod.plugins.options import SYNONYMS

        name = flag.lstrip("-").replace("-", "_")
        for parameter in self.get_params(ctx):
            if parameter.name in (name, SYNONYMS.get(name)):
                return f"Here it is called {parameter.opts[0]}."
        backends = discover().backends.values()
        owners = [each.name for each in backends if name in (own.name for own in describe_options(each))]
        return f"It needs --backend {' or '.join(owners)}." if owners else None

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        return [*super().get_params(ctx), *ctx.meta.get(_FLAGS, [])]


def _backend_named_in(args: list[str]) -> str:
    scout = click.Command(None, params=[click.Option(["--backend"])], add_help_option=False)
    context = scout.make_context(None, list(args), ignore_unknown_options=True, resilient_parsing=True)
    return context.params["backend"] or DEFAULT_BACKEND


def _flag(option: Option) -> str:
    return f"--{option.name.replace('_', '-')}"


def _click_option(option: Option, backend: str) -> click.Option:
    flag = _flag(option)
    return click.Option(
        [f"{flag}/--no-{flag[2:]}" if option.kind is bool else flag, option.name],
        type=click.Choice(option.choices) if option.choices else option.kind,
        default=option.default,
        show_default=True,
        help=f"({backend}) {option.help}",
    )
