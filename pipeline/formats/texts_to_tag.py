"""Texts to tag, streamed from lines, whole files, tables, records, articles and every corpus format."""

import os
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, Self

from pipeline.files.paths import STDIN, File, list_files, shared_root
from pipeline.files.records import Record, as_record
from pipeline.files.source import OFFICE_SUFFIXES, Choices, Source
from pipeline.files.tables import TITLE_ROWS, Column, Row, Table, find_heading, is_filled, read_table
from pipeline.formats import label_studio
from pipeline.formats.detection import ARTICLES, READERS, format_of_value, kind_of_input
from pipeline.formats.fields import DOC_KEYS, content_of, first_key, is_words
from pipeline.messages.errors import InputError
from pipeline.messages.logs import log
from pipeline.messages.repairs import BadPlaces, Repairs, warn_with_places
from pipeline.text.passage import Passage, check_length

ID_KEYS = (*DOC_KEYS, "pmid", "id")
_WITH_NUMBERS = ("pubtator", "bioc", "ris", "csv", "records")  # kinds whose ids may only count their texts
_NAME_THE_COLUMN = "Name the one to tag with --text-column."
_BRAT_SUFFIXES = (".ann", ".conf")
_ATTACHMENT_ENDINGS = (
    ".jpg", ".jpeg", ".gif", ".png", ".tif", ".tiff", ".eps", ".mov", ".mp4", ".avi", ".ppt", ".pptx", ".zip",
    ".md5", "_stats.html", *OFFICE_SUFFIXES,
)  # fmt: skip
_ATTACHMENTS = "Figures, supplements, checksums and statistics of articles, not tagged"
_READ_IN_ONE_PASS = ("bioc", "pubtator", "webanno", *ARTICLES)


class TextToTag(NamedTuple):
    """One input of `predict`: a text or a list of words, and the other fields of its record."""

    content: str | list[str]
    fields: Record  # to pass on
    name: str | None = None  # of a corpus's document, or of a whole file without its suffix
    schema: Any = None  # the Arrow types of the fields, where the input had them
    title_end: int | None = None  # as in `Passage`
    column: str | None = None  # the field that holds the content

    @classmethod
    def of_passage(cls, passage: Passage) -> Self:
        """Return a corpus's text with its fields, and without its labels."""
        schema = passage.other and passage.other.schema
        return cls(passage.content, passage.fields, passage.doc, schema, passage.title_end)

    @property
    def identifier(self) -> str | None:
        """Return the name of the text's file, or its field "doc", "pmid", "id" or the like, if it has one."""
        fields = {key.lower(): value for key, value in self.fields.items()}
        names = (self.name, *map(fields.get, ID_KEYS))
        return next((str(name).strip() for name in names if name is not None and str(name).strip()), None)

    def with_file_in_id(self, file: File) -> Self:
        """Return the input with the file's name before its id, if that is only a number.

        The fields of a record stay as they are, as the user may join on them.
        """
        if not (number := self.identifier or "").isdecimal():
            return self
        name = f"{file.stem}-{number}"
        return self._replace(name=name, fields=self.fields | {"doc": name} if self.name else self.fields)


def _from_record(record: Record, place: str, column: str | None) -> TextToTag:
    """Return the input in the record's `column`, or else in "text" or "tokens". "entities" is dropped."""
    key = _text_key(record, column)
    if isinstance(record.get("data"), dict) and key in (None, "data"):
        record, key = label_studio.data_to_tag(record, place, column)
    if key is None:
        raise InputError(place, f"found {list(record)}.", _NAME_THE_COLUMN)
    content = record[key]
    if not column and content is not None and key in ("text", "tokens"):
        content = content_of(record, place)
    if not (isinstance(content, str | None) or is_words(content)):
        raise InputError(place, f'"{key}" must be a text or a list of words.', "Check --text-column.")
    check_length(content or "", place)
    fields = {name: value for name, value in record.items() if name != "entities"}
    return TextToTag("" if content is None else content, fields, column=key)


def _from_corpus(source: Source, format: str) -> Iterator[TextToTag]:
    """Yield an input for each passage that the reader of `format` finds, with its document's name."""
    if format not in _READ_IN_ONE_PASS:
        source.hold()
    for passage in (ARTICLES[format].read if format in ARTICLES else READERS[format])(source):
        with source.bad:
            check_length(passage.content, passage.place)
            yield TextToTag.of_passage(passage)


def _from_values(
    source: Source, values: Iterator[tuple[str, Any]], column: str | None
) -> Iterator[TextToTag]:
    """Yield an input for each record. If the first has no text but is of a corpus format, that is read."""
    if (first := next(values, None)) is None:
        return
    values, format = chain([first], values), None if column else format_of_value(first[1])
    has_text = isinstance(first[1], dict) and _text_key(first[1], None) is not None
    if format not in (None, "label-studio") and not has_text:
        source.hold(values)
        yield from _from_corpus(source, str(format))
        return
    for place, value in values:
        with source.bad:
            found = _from_record(as_record(value, place), place, column)
            yield found if source.schema is None else found._replace(schema=source.schema)


def _from_source(source: Source, kind: str, column: str | None) -> Iterator[TextToTag]:
    """Yield the inputs of a file of one of the kinds that `kind_of_input` tells."""
    file = source.file
    if kind == "whole":
        check_length(text := source.text(), file)
        doc = os.fsencode(str(file)).decode(errors="backslashreplace")  # a path need not be UTF-8
        yield TextToTag(text, {}) if file is STDIN else TextToTag(text, {"doc": doc}, file.stem)
    elif kind == "lines":
        for place, line in source.lines():  # empty ones too
            with source.bad:
                check_length(line, place)
                yield TextToTag(line, {})
    elif kind == "csv":
        yield from _from_values(source, _table_records(source, column), column)
    elif kind == "records":
        yield from _from_values(
            source, source.parquet_rows() if file.suffix == ".parquet" else source.values, column
        )
    else:
        yield from _from_corpus(source, kind)


def _ends_in(file: File, endings: tuple[str, ...]) -> bool:
    """Return whether the file's name has one of the `endings`, in any letter case and before any `.gz`."""
    return (file.stem + file.suffix).endswith(endings)


def files_to_tag(path: Path, root: Path | None = None) -> list[File]:
    """Return the files at `path`, leaving out of a folder, with a warning, brat's own and any figures."""
    files = list_files(path, root)
    unwanted: dict[str, tuple[str, ...]] = {"brat's own files, not tagged": _BRAT_SUFFIXES}
    if any(file.suffix in (".nxml", ".xml") for file in files):
        unwanted[_ATTACHMENTS] = _ATTACHMENT_ENDINGS
    for kind, endings in unwanted.items():
        if left := [str(file) for file in files if _ends_in(file, endings) and not file.is_named]:
            warn_with_places(kind, left)
            files = [file for file in files if not _ends_in(file, endings)]
    return files


def _unpacked(source: Source) -> Iterator[Source]:
    """Yield the source, or for a tar archive one for each of its files that is no figure or supplement."""
    if not source.is_tar:
        yield source
        return
    for file in source.members():
        if _ends_in(file, _ATTACHMENT_ENDINGS):
            source.note(_ATTACHMENTS, str(file))
        else:
            yield source.for_file(file)


def read_files(
    files: Sequence[File],
    *,
    whole: bool = False,
    text_column: str | None = None,
    encoding: str | None = None,
    format: str | None = None,
    skip_bad: bool = False,
    is_shard: bool = False,
) -> Iterator[TextToTag]:
    """Yield an input for each line, row, record or passage of the files, or with `whole` one for each file.

    `format` is one of `defaults.INPUT_FORMATS`. Plain text that was found in a folder is always read whole.
    A file whose ids count from 0 or 1 gets its name before them if an earlier file's texts are numbered too,
    or if it is a corpus that `is_shard`, one among others.
    """
    repairs = Repairs(BadPlaces(skip=skip_bad, at_once=True))
    numbers_are_taken = False

    def read(source: Source) -> Iterator[TextToTag]:
        """Yield the inputs of one file."""
        nonlocal numbers_are_taken
        kind = "whole" if whole else kind_of_input(source, format, text_column)
        inputs = _from_source(source, kind, text_column)
        if (first := next(inputs, None)) is None:
            return
        inputs, may_clash = chain([first], inputs), numbers_are_taken or (is_shard and first.name)
        if may_clash and kind in _WITH_NUMBERS and first.identifier in ("0", "1"):
            inputs = (one.with_file_in_id(source.file) for one in inputs)
        numbers_are_taken |= first.identifier in (None, "0", "1")  # a writer numbers those with none
        yield from inputs

    for file in files:
        given = Source(file, encoding, repairs=repairs, choices=Choices(labels=False, fields=True))
        with repairs.bad.spoiling("the rest of the file"), given.kept_open():
            for source in _unpacked(given):
                with repairs.bad.spoiling("the rest of the file"):
                    yield from read(source)
    repairs.report()


def read_inputs(paths: Path | Sequence[Path], **options: Any) -> Iterator[TextToTag]:
    """Yield the inputs in files, folders, archives, or stdin for `-`. `options` are those of `read_files`."""
    listed = [paths] if isinstance(paths, Path) else paths
    root = shared_root([path for path in listed if path != Path("-")])
    files = [f for path in listed for f in ([STDIN] if path == Path("-") else files_to_tag(path, root))]
    # A shell's * gives both files of a brat document.
    texts = {str(file.sibling(".txt")) for file in files if file.suffix == ".ann"}
    inputs = read_files([file for file in files if str(file) not in texts], **options)
    if (first := next(inputs, None)) is None:
        log.warning("Found no text in %s.", ", ".join(map(str, listed)))
    else:
        yield from chain([first], inputs)


def _text_key(record: Record, column: str | None) -> str | None:
    """Return the record's key for `column`, or else for "text" or "tokens", in any letter case; or None."""
    if (key := column or first_key(record, ("text", "tokens"))) in record:
        return key
    found = find_heading(keys := list(record), key)
    return None if found is None else keys[found]


def _row_record(table: Table, names: list[str], text: int, row: Row, source: Source) -> Record:
    """Return a row's cells by the columns' `names`. Raise if it ends before `text`, the column to tag."""
    n_named = max(column for column, heading in enumerate(table.headings) if heading) + 1
    if len(row.cells) <= text:
        problem = f'{len(row.cells)} of {n_named} cells are here, and none under "{names[text]}".'
        raise InputError(row.place, problem, 'Add the missing cells, and put one with a line break in " ".')
    if len(row.cells) < n_named:
        source.note("Rows that are short of cells, read as if the last were empty", row.place)
    cells = zip(names, table.padded(row), strict=True)
    return {name: cell for column, (name, cell) in enumerate(cells) if column < n_named or cell}


def _table_records(source: Source, column: str | None) -> Iterator[tuple[str, Record]]:
    """Yield (place, record) for each row of a table, whose headings must include `column` or "text"."""
    table = read_table(source, {"text": Column([column or "text"])}, needs_headings=True)
    if (text := table.column("text")) is None:
        filled = (row for row in table.raw_rows if is_filled(row.cells))
        if first := list(islice(filled, TITLE_ROWS + 1)):
            row = max(first, key=lambda row: sum(map(bool, row.cells)))  # a title has fewer cells
            raise InputError(row.place, f"found {row.cells!r:.200}.", _NAME_THE_COLUMN)
        return
    # pandas leaves its first column without a name, and a spreadsheet its last ones.
    names = [heading or (f"column {n + 1}" if n else "") for n, heading in enumerate(table.headings)]
    if column is None:
        names[text] = "text"
    if len(set(names)) < len(names):
        raise InputError(table.place, f"two columns have one name in {table.headings}.", "Rename one.")
    for row in table.raw_rows:
        if is_filled(row.cells) or len(names) == 1:
            with source.bad:
                yield row.place, _row_record(table, names, text, row, source)
