"""The one way to read a file or stdin: as bytes, lines, a text or records."""

import io
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from functools import cached_property, partial
from typing import IO, Any, NamedTuple
from xml.etree.ElementTree import Element

from pipeline import limits
from pipeline.files.elements import xml_elements
from pipeline.files.lines import (
    Line,
    check_encoding,
    join_lines,
    numbered_lines,
    stated_encoding,
    too_long_error,
)
from pipeline.files.paths import File, tar_members
from pipeline.files.records import PARQUET_MAGIC, Record, as_record, json_values, open_parquet
from pipeline.messages.errors import InputError
from pipeline.messages.repairs import Repairs

_HEAD_BYTES = 1 << 16
_BLANK_START = re.compile(r"\A(?:[\s\ufeff]*\n)? *")  # a tab there ends an empty cell
OFFICE_SUFFIXES = (".xlsx", ".xls", ".ods", ".docx", ".doc", ".odt", ".pdf")
_OFFICE_STARTS = (b"PK", b"\xd0\xcf", b"%PDF")
_TAR_MAGICS, _TAR_MAGIC_AT = (b"ustar\0", b"ustar  \0"), 257
_NO_TYPES: Mapping[str, str] = {}


class Choices(NamedTuple):
    """Says which of a file's labels are wanted."""

    labels: bool = True  # without them, a file may have none
    tag_column: int | None = None  # of CoNLL's tag columns only this one, as an index like -1
    predictions: bool = False  # Label Studio's, where a file has no annotation
    fields: bool = False  # also the other fields of texts and mentions, to pass on


class Source:
    """Reads one file as bytes, lines, a text or records. Each read opens the file anew.

    A pipe gives its `head` and one read inside `kept_open`, or any number of reads after `hold`.
    """

    def __init__(
        self,
        file: File,
        encoding: str | None,
        types: Mapping[str, str] = _NO_TYPES,
        repairs: Repairs | None = None,
        choices: Choices | None = None,
    ) -> None:
        """Prepare to read `file`. `types` holds the renamings of `--types`.

        `note` adds to `repairs`, and so does an `InputError` inside `with source.bad`.
        """
        check_encoding(encoding)
        self._encoding, self._repairs = encoding, repairs or Repairs()
        self.file, self.types, self.choices = file, types, choices or Choices()
        self.note, self.bad = self._repairs.note, self._repairs.bad
        # Once the records are read: their keys, and the schema of a Parquet file.
        self.keys: set[str] = set()
        self.schema: Any = None
        self.found_types: set[str] = set()  # of a dictionary's concepts, once those are read
        self._pipe: Any = None
        self._held_bytes: bytes | None = None
        self._held_values: list[tuple[str, Any]] | None = None

    def for_file(self, file: File) -> "Source":
        """Return a source for another file, with the same encoding, types, repairs and choices."""
        return Source(file, self._encoding, self.types, self._repairs, self.choices)

    @contextmanager
    def kept_open(self) -> Iterator[None]:
        """Keep a pipe open while the block runs, with what has arrived first as its head."""
        if not self.file.is_pipe:
            yield
            return
        with self.file.open() as self._pipe:
            self.head_bytes = self._pipe.peek(_HEAD_BYTES)
            yield

    def hold(self, values: Iterable[tuple[str, Any]] | None = None) -> None:
        """Keep the rest of a pipe, to read it again: its bytes, or its `values` if they are begun."""
        if self._pipe is None or self._held_values is not None or self._held_bytes is not None:
            return
        if values is not None:
            self._held_values = list(values)
            return
        self._held_bytes = self._pipe.read(limits.CHARACTERS_AT_ONCE + 1)
        if len(self._held_bytes) > limits.CHARACTERS_AT_ONCE:
            raise too_long_error(f"{self.file}:1", "what starts here has")

    def _open(self) -> AbstractContextManager[IO[bytes]]:
        """Return a stream of the file's bytes, to use in a `with` block."""
        if self._held_bytes is not None:
            return io.BytesIO(self._held_bytes)
        return self.file.open() if self._pipe is None else nullcontext(self._pipe)

    def read_bytes(self, size: int = -1) -> bytes:
        """Return the file's first `size` bytes, or all of them, unpacked if it is gzipped."""
        with self._open() as stream:
            return stream.read(size)

    @cached_property
    def head_bytes(self) -> bytes:
        """Return the file's first 64 KiB."""
        return self.read_bytes(_HEAD_BYTES)

    @cached_property
    def head_text(self) -> str:
        """Return the file's start, to detect the format by. Bytes that do not decode are replaced."""
        text = self.head_bytes.decode(stated_encoding(self.head_bytes, self._encoding) or "utf-8", "replace")
        return _BLANK_START.sub("", text.replace("\r\n", "\n").replace("\r", "\n"))

    @cached_property
    def head(self) -> list[str]:
        """Return the whole lines of `head_text`, or as much as it has of the first."""
        lines = self.head_text.split("\n")
        may_be_cut = len(self.head_bytes) == _HEAD_BYTES or self._pipe is not None
        return lines[:-1] if may_be_cut and len(lines) > 1 else lines

    @property
    def is_office_file(self) -> bool:
        """Return whether the file is a workbook, a Word document or a PDF, by its name and first bytes."""
        return self.file.suffix in OFFICE_SUFFIXES and self.head_bytes.startswith(_OFFICE_STARTS)

    def lines(self, *, keep_ends: bool = False) -> Iterator[Line]:
        """Yield (place, text) for each line, without its line end unless `keep_ends`."""
        if self.is_office_file:
            mend = "Save it as CSV or as plain text."
            raise InputError(self.file, "is no plain text, but its program's own format.", mend, colon=False)
        with self._open() as stream:
            lines: Any = numbered_lines(stream, str(self.file), self._encoding, keep_ends=keep_ends)
            with closing(lines):
                yield from lines

    def text(self) -> str:
        """Return the whole file as one string, with its line ends as they are."""
        return join_lines(self.lines(keep_ends=True))

    def elements(self, *tags: str, inner_places: bool = False) -> Iterator[Element]:
        """Yield each outermost XML element that has one of `tags`, with its place under `PLACE`.

        With `inner_places`, so have those in it. The file's own declaration names its encoding, unless a byte
        order mark or the user does.
        """
        parse = partial(xml_elements, tags=tags, name=str(self.file), inner_places=inner_places)
        if stated_encoding(self.head_bytes, self._encoding):
            yield from parse((line.encode() for _, line in self.lines(keep_ends=True)), encoding="utf-8")
            return
        stream: Any
        with self._open() as stream:
            yield from parse(iter(partial(stream.read1, _HEAD_BYTES), b""), encoding=None)

    @property
    def is_tar(self) -> bool:
        """Return whether the file starts as a tar archive does, whatever its name."""
        return self.head_bytes.startswith(_TAR_MAGICS, _TAR_MAGIC_AT)

    def members(self) -> Iterator[File]:
        """Yield each file of a tar archive."""
        with self._open() as stream:
            yield from tar_members(stream, self.file)

    @property
    def is_parquet(self) -> bool:
        """Return whether the file starts as Parquet does, whatever its name."""
        return self.head_bytes.startswith(PARQUET_MAGIC) and b"\0" in self.head_bytes

    def parquet_rows(self) -> Iterator[tuple[str, Record]]:
        """Yield (place, row) for each row of a Parquet file, and set `schema`."""
        self.hold()
        with self._open() as stream:
            self.schema, rows = open_parquet(stream, self.file)
            yield from rows

    @property
    def values(self) -> Iterator[tuple[str, Any]]:
        """Yield (place, value) for each Parquet row, JSON value, or item of a JSON array.

        They are read afresh each time: held all at once, they would take ten times the file's size.
        """
        if self._held_values is not None:
            return iter(self._held_values)
        return self.parquet_rows() if self.is_parquet else json_values(self.lines(), self.bad)

    @property
    def records(self) -> Iterator[tuple[str, Record]]:
        """Yield those `values` that are objects, and add their keys to `keys`. Any other is a bad place."""
        for place, value in self.values:
            if isinstance(value, dict):
                self.keys.update(value)
                yield place, value
            else:
                with self.bad:
                    as_record(value, place)
