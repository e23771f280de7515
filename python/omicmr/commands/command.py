"""What all commands do alike: check common arguments, record the run and write the result."""

import functools
import inspect
import json
import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from numbers import Integral
from pathlib import Path
from typing import Any, Literal, ParamSpec, get_args, get_origin

from omicmr import _core
from omicmr.base.errors import require
from omicmr.base.threads import granted_threads, limited_threads
from omicmr.base.types import Names
from omicmr.commands.flags import split_docstring
from omicmr.io.checksums import checksums, digest
from omicmr.io.run_folder import claim_folder
from omicmr.result import Result

Arguments = ParamSpec("Arguments")

MAX_THREADS = 1024
_EXECUTION_SETTINGS = ("threads", "scheduler", "out")


def command(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Makes a function, which takes `threads` and `out`, into a command.

    The function receives `threads` as a positive count, and `out` as a locked `RunFolder`. This wrapper
    writes the result there.
    """
    signature = inspect.signature(function)

    @functools.wraps(function)
    def run(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        settings = bound.arguments
        _check(signature, settings)
        settings["threads"] = int(settings["threads"]) or granted_threads()
        record = _describe_run(function, settings)
        with ExitStack() as stack:
            if settings["out"] is not None:
                settings["out"] = stack.enter_context(
                    claim_folder(Path(settings["out"]), _fingerprint(record))
                )
            stack.enter_context(limited_threads(settings["threads"]))
            result = function(*bound.args, **bound.kwargs)
            result.run = record
            if settings["out"] is not None:
                result.save(settings["out"])
        return result

    description, help_of = split_docstring(function)
    run.__doc__ = f"{description}\n\nArgs:\n" + "".join(f"    {n}: {text}\n" for n, text in help_of.items())
    return run


def _describe_run(function: Callable[..., Result], settings: Mapping[str, Any]) -> dict[str, Any]:
    """The command, version, settings and input checksums of a call."""
    parameters = inspect.signature(function).parameters
    inputs = {
        name: checksums(value)
        for name, value in settings.items()
        if name != "out" and value is not None and takes_path(parameters[name].annotation)
    }
    return {
        "command": function.__name__,
        "version": _core.__version__,
        "simd": _core.simd_path(),
        "seed": settings.get("seed"),
        "settings": {name: _describe(value) for name, value in settings.items()},
        "inputs": inputs,
    }


def takes_path(annotation: Any) -> bool:
    return os.PathLike[str] in get_args(annotation)


def as_list(names: Names | None) -> list[str]:
    """A list argument, which in Python may be a single name."""
    return [names] if isinstance(names, str) else [] if names is None else [str(name) for name in names]


def _check(signature: inspect.Signature, settings: Mapping[str, Any]) -> None:
    for name, value in settings.items():
        annotation = signature.parameters[name].annotation
        flag = "--" + name.replace("_", "-")
        if get_origin(annotation) is Literal:
            choices = get_args(annotation)
            require(value in choices, f"{flag} cannot be {value!r}. Choose from: {', '.join(choices)}.")
        if annotation is int or (annotation == int | None and value is not None):
            whole = isinstance(value, Integral) and 0 <= int(value) < 2**63
            require(whole, f"{flag} must be a whole number from 0 to 2^63, not {value!r}.")
    require(settings["threads"] <= MAX_THREADS, f"--threads can be at most {MAX_THREADS}.")


def _fingerprint(record: Mapping[str, Any]) -> str:
    """Of all that decides a result. How the work is spread over cores and machines does not."""
    settings = {name: value for name, value in record["settings"].items() if name not in _EXECUTION_SETTINGS}
    return digest(json.dumps({**record, "settings": settings}, sort_keys=True).encode())[-24:]


def _describe(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_describe(part) for part in value]
    if isinstance(value, dict):
        return {str(key): _describe(part) for key, part in value.items()}
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if value is None or isinstance(value, str | int | float):
        return value
    return value.item() if getattr(value, "ndim", None) == 0 else f"<{type(value).__name__}>"
