"""Checksums of inputs, for run.json and for noticing that a resumed run's inputs have changed."""

import hashlib
import re
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from omicmr.base.types import is_pandas
from omicmr.io.compression import reading
from omicmr.io.genotype_paths import COMPANIONS, SUFFIXES, genotype_files
from omicmr.io.ownership import STORE_MANIFEST

# Hashing a biobank's genotypes, or a proteome's archives, in full would take longer than the analysis.
FULL_HASH_LIMIT, _BYTES_AN_INPUT = 64 << 20, 512 << 20
_MAX_SAMPLES, _SAMPLE_BYTES = 64, 1 << 18
_ONE_SET = (*SUFFIXES, *COMPANIONS, ".pvar.zst", ".besd", ".epi", ".esi")


def checksums(source: Any) -> dict[str, str]:
    """A checksum for each file or table that an input argument stands for."""
    if is_pandas(source):
        from pandas.util import hash_pandas_object

        rows = hash_pandas_object(source, index=False).to_numpy()
        return {"DataFrame": digest(repr(list(source.columns)).encode() + rows.tobytes())}
    if isinstance(source, pl.DataFrame):
        hashes = source.hash_rows().to_numpy().tobytes() if source.width else b""
        return {"DataFrame": digest(repr(source.columns).encode() + hashes)}
    if isinstance(source, np.ndarray):
        return {"array": digest(source.tobytes())}
    if hasattr(source, "checksums"):
        return dict(source.checksums())
    if isinstance(source, str | PathLike):
        with reading(Path(source)):
            files = _files(Path(source))
            limit = min(FULL_HASH_LIMIT, _BYTES_AN_INPUT // max(len(files), 1))
            return {str(path): _file_checksum(path, limit) for path in files}
    if isinstance(source, list | tuple):
        return {
            f"{i}:{name}": value for i, part in enumerate(source) for name, value in checksums(part).items()
        }
    return {}


def recorded_paths(inputs: Mapping[str, Mapping[str, str]]) -> list[Path]:
    """The files behind the checksums of a run's arguments."""
    names = [name for found in inputs.values() for name in found]
    return [Path(path) for name in names for path in {name, re.sub(r"^(\d+:)+", "", name)}]


def digest(content: bytes | memoryview) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def _files(path: Path) -> list[Path]:
    if path.is_dir():
        # A store's manifest has the checksums of its other files.
        return [path / STORE_MANIFEST] if (path / STORE_MANIFEST).is_file() else _files_below(path)
    if path.is_file() and not path.name.endswith(_ONE_SET):
        return [path]
    named = [path] if path.is_file() else [path, *genotype_files(path)]
    prefixes = (file.with_suffix("") if file.suffix in _ONE_SET else file for file in named)
    candidates = {*named, *(Path(f"{prefix}{suffix}") for prefix in prefixes for suffix in _ONE_SET)}
    return sorted(file for file in candidates if file.is_file())


def _files_below(folder: Path) -> list[Path]:
    """Hidden ones are no input, and change as a run goes on."""
    files = (file for file in folder.rglob("*") if file.is_file())
    return sorted(
        file for file in files if not any(p.startswith(".") for p in file.relative_to(folder).parts)
    )


def _file_checksum(path: Path, limit: int) -> str:
    status = path.stat()
    with path.open("rb") as file:
        if status.st_size <= max(limit, 2 * _SAMPLE_BYTES):
            return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"
        # The size and the time of change stand in for the bytes that are not read.
        sampled = hashlib.sha256(f"{status.st_size}:{status.st_mtime_ns}".encode())
        samples = min(max(limit // _SAMPLE_BYTES, 2), _MAX_SAMPLES)
        for sample in range(samples):
            file.seek((status.st_size - _SAMPLE_BYTES) * sample // (samples - 1))
            sampled.update(file.read(_SAMPLE_BYTES))
    return f"sampled-sha256:{sampled.hexdigest()}"
