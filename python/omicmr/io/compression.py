"""The bytes of a text file, compressed or not, in blocks of whole lines."""

import codecs
import sys
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from importlib import import_module
from pathlib import Path
from typing import BinaryIO, TypeVar

from omicmr.base.errors import InputError, require

LONGEST_LINE = 64 << 20

# A file's first bytes, and the module that opens it. Suffixes cannot be trusted.
_DECOMPRESSORS = {
    b"\x1f\x8b": "isal.igzip",
    b"\x28\xb5\x2f\xfd": "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd",
    b"BZh9": "bz2",
    b"\xfd7zXZ": "lzma",
}

Item = TypeVar("Item")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns the system's refusal to read a file into a message."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}. Check the path.") from error


def first_bytes(path: Path, count: int = 8) -> bytes:
    with reading(path):
        require(
            not path.exists() or path.is_file() or path.is_dir(),
            f"{path} is a pipe or a device, but inputs are read more than once. Save it as a file.",
        )
        with path.open("rb") as file:
            return file.read(count)


def line_blocks(path: Path, size: int) -> Generator[bytes, None, None]:
    """Blocks of about `size` bytes, each of which ends with a line feed."""
    with _open(path) as stream:
        mark = codecs.BOM_UTF8
        while block := _read_lines(stream, size, path):
            block, mark = block.removeprefix(mark), b""
            if b"\r" in block:
                block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            yield block if block.endswith(b"\n") else block + b"\n"


def decoded(text: bytes, path: Path) -> str:
    try:
        return text.decode()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def read_ahead(items: Generator[Item, None, None]) -> Generator[Item, None, None]:
    """Makes each item on another thread while the one before it is in use."""
    with closing(items), ThreadPoolExecutor(1) as worker:
        coming = worker.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = worker.submit(next, items, None)
            yield item


def _open(path: Path) -> BinaryIO:
    start = first_bytes(path)
    require(
        not start.startswith(b"PK\x03\x04"),
        f"{path} is a zip archive or a spreadsheet. Unpack it, or save it as tab-separated text.",
    )
    for magic, module in _DECOMPRESSORS.items():
        if start.startswith(magic):
            stream: BinaryIO = import_module(module).open(path, "rb")
            return stream
    return path.open("rb")


def _read_lines(stream: BinaryIO, size: int, path: Path) -> bytes:
    try:
        block = stream.read(size)
        rest = b"" if block.endswith(b"\n") else stream.readline(LONGEST_LINE)
    except Exception as error:  # Each decompressor has its own type of error.
        raise InputError(f"{path} is cut short or damaged ({error}). Copy or download it again.") from error
    require(len(rest) < LONGEST_LINE, f"{path} has a line of over {LONGEST_LINE >> 20} MB. Is it a table?")
    return block + rest
