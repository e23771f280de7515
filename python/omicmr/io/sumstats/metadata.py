"""What a provider says about a file elsewhere than in its rows: in its name, or in the files beside it."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from omicmr.data.builds import Build, build_named_in
from omicmr.data.variant_index import KeyIndex, id_keys
from omicmr.io.compression import text_lines
from omicmr.io.sumstats.datasets import Part
from omicmr.io.tables import (
    find_column,
    open_table,
    read_table,
    read_whole,
    require_column,
    texts,
    whole_numbers,
)
from omicmr.io.trait_names import file_stem

_FINNGEN = re.compile(r"(?i)finngen_(R\d+)_(.+)")
_DECODE_EXCLUDED = "assocvariants.excluded.txt.gz"


@dataclass
class Metadata:
    """
    Attributes:
        zero_based: Whether the first base is position 0.
        excluded: The ids of variants that the provider says not to use.
    """

    build: Build | None = None
    sample_size: float | None = None
    binary: bool = False
    zero_based: bool = False
    excluded: KeyIndex | None = None
    notes: list[str] = field(default_factory=list)


class MetadataFinder:
    """Reads each manifest once, however many files it describes."""

    def __init__(self) -> None:
        self._endpoints: dict[tuple[Path, str], dict[str, tuple[Path, float, float]]] = {}
        self._excluded: dict[Path, KeyIndex] = {}

    def of(self, part: Part, layout: str) -> Metadata:
        if not isinstance(part, Path):
            return Metadata()
        found = Metadata()
        if layout.startswith("GWAS") and (yaml := Path(f"{part}-meta.yaml")).is_file():
            _add_catalog_metadata(found, yaml)
        elif layout == "FinnGen" and (name := _FINNGEN.fullmatch(file_stem(part.name))):
            if counts := self._finngen_endpoints(part.parent, name[1]).get(name[2]):
                manifest, cases, controls = counts
                found.sample_size = cases + controls
                found.binary = cases > 0 and controls > 0
                found.notes.append(f"The sample size of {part} is from {manifest}.")
        elif layout == "deCODE" and (listed := part.with_name(_DECODE_EXCLUDED)).is_file():
            if listed not in self._excluded:
                table = open_table(listed, "excluded variants")
                ids = read_whole(table, {require_column(table, table.label, "Name"): "text"}).to_series()
                self._excluded[listed] = KeyIndex(id_keys(ids))
            found.excluded = self._excluded[listed]
        return found

    def _finngen_endpoints(self, folder: Path, release: str) -> dict[str, tuple[Path, float, float]]:
        if (folder, release) not in self._endpoints:
            endpoints: dict[str, tuple[Path, float, float]] = {}
            # A manifest of another release has other counts.
            named = re.compile(rf"(?i)(summary_stats_)?(finngen_)?({release}_)?manifest\.[ct]sv(\.gz)?")
            for manifest in sorted(path for path in folder.iterdir() if named.fullmatch(path.name)):
                table, label = read_table(manifest, "manifest"), str(manifest)
                cases, controls = (
                    find_column(table, f"num_{who}", f"n_{who}") for who in ("cases", "controls")
                )
                if cases and controls and (codes := find_column(table, "phenocode")):
                    counts = whole_numbers(table, cases, label), whole_numbers(table, controls, label)
                    rows = zip(texts(table, codes), *counts, strict=True)
                    endpoints |= {code: (manifest, float(a), float(b)) for code, a, b in rows if a + b > 0}
            self._endpoints[folder, release] = endpoints
        return self._endpoints[folder, release]


def _add_catalog_metadata(found: Metadata, path: Path) -> None:
    """The GWAS Catalog writes one key a line, so a few values need no YAML parser."""
    text = "\n".join(text_lines(path))

    def values(key: str) -> list[str]:
        return re.findall(rf"(?m)^[ -]*{key}: *['\"]?([\w.-]+)", text)

    found.build = build_named_in(" ".join(values("genome_assembly")))
    found.binary = "true" in values("case_control_study")
    found.zero_based = values("coordinate_system") == ["0-based"]
    found.sample_size = sum(float(size) for size in values("sample_size") if size.isdecimal()) or None
    found.notes.append(f"The genome build, the first position and any missing n are as {path} states them.")
