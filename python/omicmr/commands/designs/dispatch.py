"""Makes one command of several designs. Each design's function holds its own flags, defaults and help."""

import functools
import inspect
import operator
from collections.abc import Callable, Mapping
from inspect import Parameter
from typing import Any, Literal, TypeAlias, TypeVar

from omicmr.base.errors import listing, require
from omicmr.commands.flags import split_docstring
from omicmr.result import Result

Designs: TypeAlias = Mapping[str, Callable[..., Result]]
Function = TypeVar("Function", bound=Callable[..., Result])


def with_flags_of(designs: Designs) -> Callable[[Function], Function]:
    """Shows the designs' flags in the signature and docstring of a function of `design` and `**flags`.

    There each defaults to None, which leaves the default to the design.
    """

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        design, *common, _ = signature.parameters.values()
        kinds: dict[str, list[Any]] = {}
        helps: dict[str, dict[str, list[str]]] = {"design": {}}
        for name, run in designs.items():
            description, help_of = split_docstring(run)
            helps["design"][" ".join(description.split())] = [name]
            for flag in inspect.signature(run).parameters.values():
                if flag.name not in signature.parameters:
                    kinds.setdefault(flag.name, []).append(flag.annotation)
                    text = help_of[flag.name] + _default_in_words(flag.default)
                    helps.setdefault(flag.name, {}).setdefault(text, []).append(name)
        flags = [
            Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=_any_of(annotations))
            for name, annotations in kinds.items()
        ]
        design = design.replace(annotation=Literal.__getitem__(tuple(designs)))
        vars(function)["__signature__"] = signature.replace(parameters=[design, *flags, *common])
        function.__doc__ = f"{inspect.getdoc(function)}\n\nArgs:\n" + "".join(
            f"    {flag}: {' '.join(f'({listing(users)}) {text}' for text, users in texts.items())}\n"
            for flag, texts in helps.items()
        )
        return function

    return decorate


def run_design(designs: Designs, design: str, flags: Mapping[str, Any], **common: Any) -> Result:
    """Refuses a flag that the design does not take. Of `common`, it gets those that it takes."""
    taken = inspect.signature(designs[design]).parameters
    given = {name: value for name, value in flags.items() if value is not None}
    unused = [f"`{name}`" for name in given if name not in taken]
    require(
        not unused,
        f"The {design} design does not use {listing(unused)}. "
        f"It takes: {listing((f'`{name}`' for name in taken), len(taken))}.",
    )
    return designs[design](**given, **{name: value for name, value in common.items() if name in taken})


def _any_of(annotations: list[Any]) -> Any:
    return functools.reduce(operator.or_, [*annotations, None])


def _default_in_words(default: object) -> str:
    if default is None:
        return ""
    return f" By default {','.join(map(str, default)) if isinstance(default, tuple) else default}."
