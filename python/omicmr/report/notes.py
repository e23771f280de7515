"""A run's notes, each once, with those that can change a conclusion first."""

import re
from collections.abc import Iterable
from typing import NamedTuple

_WARNING = "Warning: "
# How the inputs were read and aligned, which a reader seldom needs, and what the findings already say.
_ROUTINE = re.compile(r"Read |Matched |The other \d|Probably outliers|\w+ by status: ok [\d,]+\.$")


class Notes(NamedTuple):
    warnings: list[str]
    remarks: list[str]
    routine: list[str]


def ranked_notes(notes: Iterable[str]) -> Notes:
    ranked = Notes([], [], [])
    for note in dict.fromkeys(notes):
        ranked[0 if note.startswith(_WARNING) else 2 if _ROUTINE.match(note) else 1].append(note)
    return ranked
