"""The error for faults in a user's input, and the checks that many commands share."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from itertools import islice
from types import ModuleType

_on_command_line = ContextVar("on_command_line", default=False)


class InputError(ValueError):
    """Input that cannot be analysed. The message names the file, the cause and the way out."""


def require(holds: object, message: str) -> None:
    if not holds:
        raise InputError(message)


def listing(items: Iterable[object], most: int = 8) -> str:
    """The first few items, for a message."""
    shown = [str(item) for item in islice(items, most + 1)]
    return ", ".join([*shown[:most], "..."] if len(shown) > most else shown)


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """An optional dependency, or the command that installs it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f'{purpose} needs the {extra} extra. In the omicmr source folder, run: pip install ".[{extra}]"'
        ) from error


def as_flags(message: str, flags: Mapping[str, str]) -> str:
    """For the command line: `ld_people` becomes --ld-people."""
    return re.sub(r"`(\w+)`", lambda found: flags.get(found[1], found[0]), message)


def as_arguments(message: str, arguments: Collection[str]) -> str:
    """For Python: --ld-people becomes `ld_people`. The flags of other programs and commands stay."""

    def argument(found: re.Match[str]) -> str:
        name = found[1].replace("-", "_")
        return f"`{name}`" if name in arguments else found[0]

    return re.sub(r"(?<![\w-])--([a-z][a-z0-9-]*)", argument, message)


@contextmanager
def spelled_as_flags() -> Iterator[None]:
    """The command line's calls, whose errors keep their flags."""
    token = _on_command_line.set(True)
    try:
        yield
    finally:
        _on_command_line.reset(token)


@contextmanager
def naming_arguments(arguments: Collection[str]) -> Iterator[None]:
    """Has a command's errors name its arguments as its caller knows them."""
    try:
        yield
    except InputError as error:
        if not _on_command_line.get():
            error.args = (as_arguments(str(error), arguments),)
        raise
