"""A text file's bytes and lines, whatever its compression and encoding."""

import bz2
import codecs
import gzip
import io
import lzma
import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
from chardetng_py import EncodingDetector

from knntune.errors import UserError

BLOCK_BYTES = 1 << 17

_OPENERS: dict[str, Any] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda path, _: io.BufferedReader(pa.input_stream(path, "zstd")),
}


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str
    guessed: bool = False  # a code page, which bytes suggest but never prove

    @classmethod
    def at(cls, path: Path, encoding: str | None) -> "TextFile":
        if encoding:
            try:
                return cls(path, codecs.lookup(encoding).name)
            except LookupError:
                raise UserError(f"Unknown table.encoding {encoding!r}: try cp1252.") from None
        evidence = next((block for block in blocks(path) if not block.isascii()), b"")
        if evidence.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return cls(path, "utf-16")
        detector = EncodingDetector()
        detector.feed(evidence, last=len(evidence) < BLOCK_BYTES)
        found = codecs.lookup(detector.guess(tld=None, allow_utf8=True)).name
        return cls(path, found, guessed=found != "utf-8")

    @property
    def notes(self) -> list[str]:
        note = f"The text was read as {self.encoding}. If letters look wrong, set table.encoding."
        return [note] if self.guessed else []

    @contextmanager
    def lines(self) -> Iterator[IO[str]]:
        encoding = "utf-8-sig" if self.encoding == "utf-8" else self.encoding
        # Under a guess, a byte with no letter is shown as such, so distinct labels stay distinct.
        errors = "backslashreplace" if self.guessed else "strict"
        with binary(self.path) as stream, io.TextIOWrapper(stream, encoding, errors) as text:
            yield text


@contextmanager
def binary(path: Path) -> Iterator[IO[bytes]]:
    suffixes = [suffix.lower() for suffix in ("", *path.suffixes)]
    if suffixes[-1] == ".zip":
        with zipfile.ZipFile(path) as files, files.open(_only(files.namelist())) as stream:
            yield stream
    elif ".tar" in suffixes[-2:]:
        with tarfile.open(path) as tar:
            yield _only([*filter(None, map(tar.extractfile, tar))])
    else:
        with _OPENERS.get(suffixes[-1], open)(path, "rb") as stream:
            yield stream


def _only(files: list[Any]) -> Any:
    if len(files) != 1:
        raise UserError("The archive must hold exactly one file: unpack the table.")
    return files[0]


def blocks(path: Path) -> Iterator[bytes]:
    with binary(path) as stream:
        yield from iter(lambda: stream.read(BLOCK_BYTES), b"")
