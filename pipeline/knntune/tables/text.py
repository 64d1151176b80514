"""A text file's bytes and lines, whatever its compression and encoding."""

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from chardetng_py import EncodingDetector
from pandas.io.common import get_handle

from knntune.errors import UserError

BLOCK_BYTES = 1 << 17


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
    try:
        handles = get_handle(path, "rb", compression="infer", is_text=False)
    except ValueError:
        raise UserError("The archive must hold exactly one file: unpack the table.") from None
    with handles:
        yield handles.handle


def blocks(path: Path) -> Iterator[bytes]:
    with binary(path) as stream:
        yield from iter(lambda: stream.read(BLOCK_BYTES), b"")
