"""The command line. Each command is a module that parses, calls the library and prints."""

import errno
from importlib import import_module
from typing import Any

import click

from gaitembed.console import escaped
from gaitembed.errors import GaitError

COMMANDS = (
    "index",
    "search",
    "verify",
    "remove",
    "audit",
    "embed",
    "eval",
    "train",
    "prepare",
    "synth",
    "import",
    "export",
    "info",
)


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"gaitembed.cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except GaitError as error:
            raise click.ClickException(escaped(str(error))) from error
        except OSError as error:
            if error.errno == errno.EPIPE:  # `| head`: click ends quietly
                raise
            raise click.ClickException(escaped(str(error))) from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="gaitembed")
def main() -> None:
    """Recognise people by their walk, across camera views."""
