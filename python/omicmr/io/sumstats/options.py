"""What a user can say about summary statistics that the files do not."""

from dataclasses import dataclass
from typing import Literal

from omicmr.base.errors import require
from omicmr.base.types import Names, Table


@dataclass(frozen=True)
class ReadOptions:
    """How to read one flag's files.

    A command with `sumstats` takes the first three fields as `columns`, `frequencies` and `sample_size`.
    One with `exposure_stats` or `outcome_stats` takes them as `exposure_columns` and so on.

    Attributes:
        columns: Entries such as beta=EFFECT, pos= to ignore a column, or trait:LDL for a constant.
        frequencies: A table of allele frequencies, for rows that have none.
        sample_size: For rows that have none.
        traits: The traits to keep, or None for all. One that no file holds is refused.
        side: The flags' prefix, so that a message names the right one.
    """

    columns: Names | None = None
    frequencies: Table | None = None
    sample_size: int | None = None
    traits: Names | None = None
    side: Literal["exposure", "outcome"] | None = None

    def __post_init__(self) -> None:
        positive = self.sample_size is None or self.sample_size > 0
        require(positive, f"{self.flag('sample_size')} must be above zero.")

    def flag(self, name: str) -> str:
        """An argument of this side, as a message names it."""
        return f"`{self.side}_{name}`".replace("-", "_") if self.side else f"`{name}`".replace("-", "_")
