"""Fills in the API page from the code as the site is built, so that it cannot go stale."""

import click

from omicmr.cli.commands import build_command
from omicmr.commands.registry import COMMANDS


def on_page_markdown(markdown, **_):
    return markdown.replace("<!-- commands -->", _commands()) if "<!-- commands -->" in markdown else markdown


def _commands():
    sections = []
    for name in COMMANDS:
        command = build_command(name)
        help_text = command.get_help(click.Context(command, info_name=f"omicmr {name}", terminal_width=100))
        sections.append(f"### {name}\n\n```text\n{help_text}\n```")
    return "\n\n".join(sections)
