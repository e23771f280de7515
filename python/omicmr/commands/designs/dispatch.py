"""Hands the flags of `simulate` and `evaluate` to the function of the chosen design."""

import inspect
from collections.abc import Mapping
from importlib import import_module
from typing import Any

from omicmr.base.errors import listing, require
from omicmr.result import Result

# Every design may take these, and none must.
_COMMON = ("seed", "threads")


def run_design(functions: Mapping[str, str], arguments: Mapping[str, Any]) -> Result:
    """Calls the design's "module.function" with the flags that were given, so that it holds the defaults.

    A flag is given when it is not None. One that the function does not take is refused.
    """
    design = arguments["design"]
    module, _, name = functions[design].rpartition(".")
    function = getattr(import_module(f"omicmr.{module}"), name)
    taken = inspect.signature(function).parameters
    given = {key: value for key, value in arguments.items() if value is not None}
    unused = [key for key in given if key not in (*taken, *_COMMON, "design", "out")]
    require(
        not unused,
        f"The {design} design does not use {listing(map(_flag, unused))}. "
        f"It takes: {listing(map(_flag, taken), len(taken))}.",
    )
    result: Result = function(**{key: value for key, value in given.items() if key in taken})
    return result


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
