"""The error for faults in a user's input, and the checks that many commands share."""

from collections.abc import Iterable
from importlib import import_module
from itertools import islice
from types import ModuleType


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
