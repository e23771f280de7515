"""Writes the reference pages from the code, so that they cannot go stale. `make docs` runs it."""

import dataclasses
import inspect
import re
from pathlib import Path

import click

import omicmr
from omicmr import methods
from omicmr.cli.commands import build_command
from omicmr.commands.registry import COMMANDS

FOLDER = Path(__file__).parent / "reference"


def command_section(name):
    command = build_command(name)
    help_text = command.get_help(click.Context(command, info_name=f"omicmr {name}", terminal_width=100))
    return f"## {name}\n\n```text\n{help_text}\n```"


def python_section(name, member, level="##"):
    is_class = inspect.isclass(member)
    lines = [f"{level} {name}", f"```text\n{call_of(name, member)}\n```", prose_of(member)]
    for part_name, part in vars(member).items() if is_class and not dataclasses.is_dataclass(member) else ():
        function = (
            getattr(part, "__func__", None) or getattr(part, "fget", None) or getattr(part, "func", part)
        )
        if inspect.isfunction(function) and function.__doc__ and not part_name.startswith("_"):
            shown = (
                part_name if hasattr(part, "fget") or hasattr(part, "func") else call_of(part_name, function)
            )
            lines.append(f"`{' '.join(shown.split())}`\n:   {' '.join(prose_of(function).split())}")
    return "\n\n".join(filter(None, lines))


def call_of(name, member):
    """Its arguments and their defaults. The types are left to editors and type checkers."""
    signature = inspect.signature(member)
    bare = [
        p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name not in ("self", "cls")
    ]
    text = str(signature.replace(parameters=bare, return_annotation=signature.empty))
    text = name + re.sub(r"(\w+Settings)\((?:[^()]|\([^()]*\))*\)", r"\1()", text)
    return click.wrap_text(text, 100, subsequent_indent="    ")


def prose_of(member):
    """A docstring, with each entry of its Args and Attributes as an item of a list."""
    text = inspect.getdoc(member) or ""
    if text.startswith(f"{member.__name__}("):
        return ""
    text = re.sub(r"^(Args|Attributes):\n", "", text, flags=re.MULTILINE)
    return re.sub(r"^ {4}(\w+): ", r"- `\1`: ", text, flags=re.MULTILINE)


def write(name, title, introduction, sections):
    FOLDER.mkdir(exist_ok=True)
    (FOLDER / name).write_text("\n\n".join([f"# {title}", introduction, *sections]) + "\n", encoding="utf-8")


if __name__ == "__main__":
    write(
        "commands.md",
        "Commands",
        "Each command is also a function of `omicmr`, whose keyword arguments are the flags.",
        map(command_section, COMMANDS),
    )
    classes = ("Result", "load", "Genotypes", "Marginals", "Ld", "Estimate")
    write(
        "python.md",
        "Python reference",
        "[Using omicmr from Python](../api.md) introduces these objects.",
        [
            *(python_section(name, getattr(omicmr, name)) for name in classes),
            *(python_section(f"methods.{name}", getattr(methods, name)) for name in methods.__all__),
        ],
    )
