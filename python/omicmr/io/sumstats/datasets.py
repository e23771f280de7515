"""Finds the studies in the files, folders and archives that a flag names, and gives each its trait's name."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, TypeAlias

from omicmr.base.errors import require
from omicmr.base.types import Frame, Table, Tables, is_frame
from omicmr.data.intervals import chromosome_order
from omicmr.io.archives import TarMember, is_tar, tar_members
from omicmr.io.compression import reading
from omicmr.io.ownership import RECORD, STORE_MANIFEST
from omicmr.io.trait_names import Protein, file_stem, olink_protein

Part: TypeAlias = Path | TarMember | Frame

# What lies beside summary statistics in a download.
_COMPANION = re.compile(
    r"(?i)^(\.|_|readme|md5sum|license|assocvariants\.|olink_(protein|rsid)_map)|manifest"
    r"|\.(tbi|csi|esi|epi|log|md|md5|sha256|ya?ml|json|info|pdf|html|png)$"
)
_CHROMOSOME = re.compile(r"(?i)[_.-]?(?<![a-z0-9])chr(?:om(?:osome)?)?[_.-]?(\d\d?|XY|X|Y|MT?)(?![a-z0-9])")
# Olink measures these on several panels, so one assay's name must not depend on whether the others are given.
_ON_SEVERAL_PANELS = {"CXCL8", "IDO1", "IL6", "LMOD1", "SCRIB", "TNF"}


@dataclass(frozen=True, eq=False)
class Dataset:
    """One file or DataFrame, or the files of one study's chromosomes.

    Attributes:
        name: The trait of rows that name none. It is empty for a lone DataFrame, which takes its flag's name.
        namesake: The label of an earlier dataset with the same name.
    """

    name: str
    label: str
    parts: tuple[Part, ...]
    namesake: str | None = None

    @property
    def files(self) -> tuple[Path, ...]:
        """Where its parts lie on disk."""
        paths = (part.archive if isinstance(part, TarMember) else part for part in self.parts)
        return tuple(dict.fromkeys(path for path in paths if isinstance(path, Path)))


Datasets: TypeAlias = Tables | Dataset | list[Dataset]


class _Found(NamedTuple):
    """A file, with the folders and the archive between it and the path that was given."""

    file: Path | TarMember
    folders: tuple[str, ...]


def list_inputs(sources: Tables) -> list[Table]:
    """Each DataFrame, and each file on disk."""
    inputs: list[Table] = []
    for source in _as_list(sources):
        if isinstance(source, str | os.PathLike):
            inputs += [path for path, _ in _files_at(Path(source))]
        elif not isinstance(source, Dataset):
            inputs.append(source)
    return inputs


def find_datasets(sources: Datasets) -> list[Dataset]:
    """In the order given, and within a folder in order of name."""
    given = _as_list(sources)
    n_frames = sum(map(is_frame, given))
    # A place is held by a finished dataset, or by None for the next group of files.
    places: list[Dataset | None] = []
    groups = defaultdict[str, dict[str, _Found]](dict)
    for number, source in enumerate(given, 1):
        if isinstance(source, Dataset):
            places.append(source)
        elif isinstance(source, str | os.PathLike):
            for found in _unpacked(_files_at(Path(source))):
                group = groups[_CHROMOSOME.sub("\0", str(found.file))]
                places += [] if group else [None]
                group[str(found.file)] = found
        else:
            places.append(Dataset(f"_{number}" if n_frames > 1 else "", "a DataFrame", (source,)))
    named = _named([list(group.values()) for group in groups.values()])
    return [dataset or next(named) for dataset in places]


def _as_list(sources: Datasets) -> Sequence[Table | Dataset]:
    given = sources if isinstance(sources, Sequence) and not isinstance(sources, str) else [sources]
    require(given, "No summary statistics were given.")
    return given


def _files_at(path: Path) -> list[tuple[Path, tuple[str, ...]]]:
    with reading(path):
        if not path.is_dir():
            prefixed = path.with_name(f"{path.name}.besd")
            return [(prefixed if not path.exists() and prefixed.exists() else path, ())]
        if (path / RECORD).is_file() and (path / "sumstats.tsv").is_file():
            return [(path / "sumstats.tsv", ())]
        files = list(_files_below(path, (), {path.resolve()}))
    require(files, f"The folder {path} holds no summary statistics.")
    return files


def _files_below(
    folder: Path, folders: tuple[str, ...], seen: set[Path]
) -> Iterator[tuple[Path, tuple[str, ...]]]:
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        path = folder / entry.name
        if not entry.is_dir():
            if not _COMPANION.search(entry.name):
                yield path, folders
        elif not entry.name.startswith((".", "_")) and not _is_output(path) and path.resolve() not in seen:
            seen.add(path.resolve())
            yield from _files_below(path, (*folders, entry.name), seen)


def _is_output(folder: Path) -> bool:
    """A run may write into a subfolder of its input."""
    return (folder / RECORD).is_file() or (folder / STORE_MANIFEST).is_file()


def _unpacked(files: Iterable[tuple[Path, tuple[str, ...]]]) -> Iterator[_Found]:
    for path, folders in files:
        if not is_tar(path):
            yield _Found(path, folders)
            continue
        members = sorted(tar_members(path), key=lambda member: member.inner_path)
        members = [member for member in members if not _COMPANION.search(member.name)]
        require(members, f"The archive {path} holds no summary statistics.")
        for member in members:
            inner = file_stem(path.name), *member.inner_path.parts[:-1]
            yield _Found(member, (*folders, *dict.fromkeys(inner)))


def _named(groups: list[list[_Found]]) -> Iterator[Dataset]:
    """Studies of one name are told apart by their assay, or else by the folders in which they differ."""
    groups = [sorted(group, key=_chromosome_of) if len(group) > 1 else group for group in groups]
    paths = [_path_of(group) for group in groups]
    proteins = [_protein_of(group[0]) for group in groups]
    assays = defaultdict[str, set[str]](set)
    for protein in filter(None, proteins):
        assays[protein.gene].add(protein.assay)
    names = [
        path[-1]
        if protein is None
        else protein.gene
        if len(assays[protein.gene]) == 1 and protein.gene not in _ON_SEVERAL_PANELS
        else "_".join(protein)
        for path, protein in zip(paths, proteins, strict=True)
    ]
    namesakes = defaultdict[str, list[set[str]]](list)
    for name, path in zip(names, paths, strict=True):
        namesakes[name].append(set(path[:-1]))
    common = {name: set.intersection(*folders) for name, folders in namesakes.items()}
    in_archive = Counter(file.archive for group in groups for file, _ in group if isinstance(file, TarMember))
    first_label: dict[str, str] = {}
    for group, path, name in zip(groups, paths, names, strict=True):
        name = "/".join([*(folder for folder in path[:-1] if folder not in common[name]), name])
        dataset = Dataset(name, _label_of(group, in_archive), tuple(found.file for found in group))
        first = first_label.setdefault(name, dataset.label)
        yield dataset if first == dataset.label else replace(dataset, namesake=first)


def _chromosome_of(found: _Found) -> tuple[int, str]:
    return chromosome_order(_CHROMOSOME.findall(str(found.file))[-1].upper())


def _path_of(group: list[_Found]) -> list[str]:
    """The folders and the file's stem, without the chromosome where the files differ in it."""
    file, folders = group[0]
    if len(group) == 1:
        return [*folders, file_stem(file.name)]
    # Without its mark, a file named chr1.tsv would have nothing but a suffix.
    bare = [_CHROMOSOME.sub("\0", name) for name in (*folders, file.name)]
    names = [name.replace("\0", "").strip("_.-") for name in (*bare[:-1], file_stem(bare[-1]))]
    return [name for name in names if name] or [Path(str(file)).absolute().parent.name]


def _protein_of(found: _Found) -> Protein | None:
    names = file_stem(found.file.name), found.file.name, *found.folders[-1:]
    return next(filter(None, map(olink_protein, names)), None)


def _label_of(group: list[_Found], in_archive: Counter[Path]) -> str:
    """The file, the archive if the study is all of it, or else the files' pattern."""
    first, label = group[0].file, str(group[0].file)
    if isinstance(first, TarMember) and in_archive[first.archive] == len(group):
        return str(first.archive)
    return label if len(group) == 1 else _CHROMOSOME.sub(lambda m: m[0].removesuffix(m[1]) + "*", label)
