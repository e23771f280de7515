"""A record of who was in a study that names nobody, so that another cohort can be checked for overlap."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl

from omicmr.base.types import Bools, Table, is_pandas
from omicmr.io.ownership import RECORD

# Its name among a result's details, and among a DataFrame's attrs.
KEY = "people_digest"
_VERSION = "v1:"
_BYTES = 8


def people_digest(ids: pl.Series) -> str:
    """The sorted hashes of the IIDs, end to end."""
    return _VERSION + np.sort(_hashes(ids)).tobytes().hex()


def recorded_digest(source: Table) -> str | None:
    """The digest that travels with summary statistics from `assoc`: in their attrs, or in the run.json beside them."""
    if is_pandas(source):
        return source.attrs.get(KEY)
    if isinstance(source, str | os.PathLike):
        with suppress(OSError, ValueError, KeyError, TypeError):
            return str(json.loads((Path(source).parent / RECORD).read_bytes())["details"][KEY])
    return None


def are_in(ids: pl.Series, digest: str) -> Bools:
    return np.isin(_hashes(ids), np.frombuffer(bytes.fromhex(digest.removeprefix(_VERSION)), "<u8"))


def _hashes(ids: pl.Series) -> "np.ndarray[tuple[int], np.dtype[np.uint64]]":
    hashes = (
        hashlib.blake2b(name.encode(), digest_size=_BYTES).digest() for name in ids.fill_null("").to_list()
    )
    return np.frombuffer(b"".join(hashes), "<u8")
