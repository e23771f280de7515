"""Chooses the command. Its module is imported only when it is asked for."""

import click

from omicmr.cli.overview import HELP_FLAGS, OVERVIEW
from omicmr.commands.registry import COMMANDS


class LazyCommands(click.Group):
    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in COMMANDS:
            ctx.fail(f"There is no command {cmd_name!r}. Choose from: {', '.join(COMMANDS)}.")
        from omicmr.cli.commands import build_command

        return build_command(cmd_name)

    def format_help(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        formatter.write(OVERVIEW)


def threads_asked_for(words: list[str]) -> int:
    """The value of --threads, or 0, without loading a command."""
    early = click.Command(None, params=[click.Option(["--threads"], type=int)], add_help_option=False)
    context = early.make_context(None, words, ignore_unknown_options=True, resilient_parsing=True)
    return threads if isinstance(threads := context.params.get("threads"), int) else 0


def _print_version(context: click.Context, _: click.Parameter, wanted: bool) -> None:
    if wanted:
        from omicmr.base import runtime

        click.echo(f"omicmr {runtime.__version__} ({runtime.simd_path()})")
        context.exit()


@click.group(cls=LazyCommands, context_settings={"help_option_names": list(HELP_FLAGS)})
@click.option("--version", is_flag=True, expose_value=False, callback=_print_version)
def main() -> None:
    pass
