"""The way in for every corpus: paths → passages with checked labels."""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, Self

from pipeline.corpus.labels import (
    TypeNames,
    mend_labels,
    merge_annotators,
    parse_types,
    renamed,
    tidied,
    warn_of_unlabelled_runs,
    without_repeats,
)
from pipeline.files.lines import ENCODING_MEND, check_encoding
from pipeline.files.paths import File, InMemory, list_files, shared_root
from pipeline.files.source import Choices, Source
from pipeline.formats import brat, jsonl, mention_rows
from pipeline.formats.detection import READERS, detect, detect_among_texts, holds_records, overlooked_places
from pipeline.formats.terms import Term, holds_patterns, holds_terms, read_terms
from pipeline.messages.errors import InputError, SpangraphError
from pipeline.messages.logs import counted, log
from pipeline.messages.repairs import BadPlaces, Repairs
from pipeline.text.passage import Passage, check_depth, check_length, with_file_in_id

Paths = str | Path | InMemory | Sequence[str | Path | InMemory]
_STREAMED_TOGETHER = 1000  # passages, among which a way to count offsets must show
_OWN_KEYS = frozenset({"doc", "text", "entities"})
_EXAMPLE = '{"text": "IL-2 gene", "entities": [{"start": 0, "end": 4, "type": "protein"}]}'


def as_paths(paths: Paths | None) -> list[Any]:
    """Return one path, several or None as a list of `Path`s. A file in memory stays as it is."""
    listed = [paths] if isinstance(paths, str | os.PathLike | InMemory) else paths or []
    return [path if isinstance(path, InMemory) else Path(path) for path in listed]


def _is_numbered(format: str, passages: Sequence[Passage]) -> bool:
    """Return whether a file's ids count from 0 or 1, as they do where a writer had to invent them."""
    return format in ("pubtator", "bioc") and bool(passages) and passages[0].doc in ("0", "1")


class Reader:
    """Reads the files of all the splits of one corpus, and logs its warnings when its `with` block ends."""

    def __init__(
        self,
        *,
        format: str | None = None,
        encoding: str | None = None,
        types: TypeNames | None = None,
        skip_bad: bool = False,
        tag_column: int | None = None,
        predictions: bool = False,
        fields: bool = False,
    ) -> None:
        """Check and keep the options `--format`, `--encoding`, `--types` and `--skip-bad`.

        The last three arguments are as in `Choices`.
        """
        self.repairs, self._skips_bad = Repairs(BadPlaces(skip=skip_bad)), skip_bad
        self._choices = Choices(tag_column=tag_column, predictions=predictions, fields=fields)
        if format not in (None, *READERS):
            raise SpangraphError(f"There is no format {format!r}. Choose from: {', '.join(READERS)}.")
        check_encoding(encoding)
        self.format, self._encoding, self._type_names = format, encoding, parse_types(types)
        self.found_types: set[str] = set()  # as the files write them
        self._has_integer_labels = False
        self._loaded: dict[str, tuple[str, list[Passage]]] = {}  # each file's format and passages
        self.keys: set[str] = set()  # of all records, for the message that there are no labels

    def source(self, file: File) -> Source:
        """Return a `Source` for the file, with this reader's encoding, types and repairs."""
        return Source(file, self._encoding, self._type_names, self.repairs, self._choices)

    def _format_error(self, source: Source) -> InputError:
        """Return the error for a file in no known format, with the likeliest cause."""
        if not any(line.strip() for line in source.head):
            return InputError(source.file, "is empty.", "Give a labelled file.", colon=False)
        source = Source(source.file, self._encoding)  # which raises at broken JSON, the true cause
        is_json = holds_records(source) or source.file.suffix in (".json", ".jsonl")
        places = [place for place, _ in source.records] if is_json else []
        if mention_rows.fits(source):
            mend = "Give the command that wrote it an --out that ends in .jsonl."
            return InputError(source.file, "has a row for each mention, and no texts.", mend, colon=False)
        if places:
            problem = f"the keys {sorted(source.keys)} fit no known format."
            return InputError(source.file, problem, f"Write lines like {_EXAMPLE}")
        if not source.is_office_file and any("\0" in line for line in source.head):
            mend = f"{ENCODING_MEND} Of archives, only .zip and .gz are opened."
            return InputError(f"{source.file}:1", "this is not UTF-8 text, and in no known format.", mend)
        source.text()  # which raises at a workbook or the like, and at a wrong encoding
        mend = f"Name its format with --format ({', '.join(READERS)})."
        return InputError(f"{source.file}:1", "this is in no known format, or has no labels.", mend)

    def _format_of(self, source: Source) -> str | None:
        """Return the file's format, or None for a file in a folder that is no part of the corpus."""
        file = source.file
        if not file.is_named and (file.suffix == ".conf" or (file.suffix == ".txt" and file.sibling(".ann"))):
            return None  # brat's settings; or a text, which is read with its labels
        # In a folder, --format must not turn a README into an error.
        found = self.format if self.format and file.is_named else detect(source)
        if found is None and file.is_named:
            raise self._format_error(source)
        if found is None:
            self.repairs.note("Files with no labels in a known format, left out", str(file))
        return found and (self.format or found)

    def _checked(self, passages: Iterable[Passage], file: File, format: str) -> list[Passage]:
        """Return a file's passages that are within the limits and lost no label, with their labels mended."""
        kept, bad = [], self.repairs.bad
        for passage in list(passages):  # a later line may spoil an earlier text
            if bad.spoilt_texts and (str(file), passage.doc or passage.place) in bad.spoilt_texts:
                continue
            with bad:
                check_length(passage.content, passage.place)
                check_depth(passage)
                kept.append(passage)
        return mend_labels(kept, str(file), self.repairs, in_utf16=format == "doccano")

    def _load(self, file: File) -> bool:
        """Read, check and keep the file's passages if it is part of the corpus, and return whether it is."""
        source, plain = Source(file, self._encoding), None  # which notes nothing, and raises at once
        if file.suffix == ".jsonl" and self.format in (None, "jsonl") and not self._choices.fields:
            plain = jsonl.read_plain(source)
        source = source if plain else self.source(file)
        with self.repairs.bad.spoiling("the whole file"):
            if (found := "jsonl" if plain else self._format_of(source)) is None:
                return False
            passages = self._checked(plain or READERS[found](source), file, found)
            self.keys |= source.keys
            self._has_integer_labels |= found == "huggingface"  # whose tags have their names by now
            is_all_read = plain or (found == "jsonl" and source.keys <= _OWN_KEYS and not self._skips_bad)
            for place in [] if is_all_read else overlooked_places(source, passages):  # which reads it again
                kind = f"Records with no mention as {found}, but with offsets under another key"
                self.repairs.note(kind, place)
            self._loaded[str(file)] = found, self.renamed(passages)
        self._loaded.setdefault(str(file), ("unreadable", []))
        return True

    def stream(self, file: File) -> Iterator[Passage]:
        """Yield a file's checked passages without keeping them, and with no vote between annotators.

        Ids that only number the file's texts get its path before them.
        """
        source = self.source(file)
        with self.repairs.bad.spoiling("the rest of the file"):
            passages = READERS[found](source) if (found := self._format_of(source)) else iter(())
            is_numbered = None
            while found and (batch := list(islice(passages, _STREAMED_TOGETHER))):
                is_numbered = _is_numbered(found, batch) if is_numbered is None else is_numbered
                for passage in self.renamed(self._checked(batch, file, found)):
                    passage = without_repeats(passage, self.repairs)
                    yield with_file_in_id(passage, str(file)) if is_numbered else passage

    def renamed(self, passages: list[Passage]) -> list[Passage]:
        """Return the passages with their types renamed or dropped as `types` says."""
        found = {label.type for passage in passages for label in passage.labels}
        self.found_types.update(tidied(found))
        self._has_integer_labels |= any(map(str.isdigit, found))
        if not self._type_names and {*tidied(found)} == found:
            return passages
        return [renamed(passage, self._type_names, self.repairs) for passage in passages]

    def find(self, paths: Paths) -> list[File]:
        """Read the labelled files at `paths` and return them. Raise if a path has none."""
        found: dict[str, File] = {}
        if not (listed := as_paths(paths)):
            raise SpangraphError("No path was given. Give a labelled file or folder.")
        root = shared_root(listed)
        for path in listed:
            files = list(map(brat.with_labels, list_files(path, root)))
            labelled = [file for file in files if str(file) in self._loaded or self._load(file)]
            if not labelled:
                self.repairs.bad.refuse()
                raise self._format_error(self.source(files[0]))
            found |= {str(file): file for file in labelled}
        return list(found.values())

    def passages(self, files: Sequence[File], name: str = "", *, vote: bool = True) -> list[Passage]:
        """Return the passages of files that `find` returned, and log their counts under `name`.

        With `vote`, several annotators' versions of a text are merged into one. Raise if any file that was
        found so far has bad places.
        """
        self.repairs.bad.refuse()
        loaded = [self._loaded[str(file)] for file in files]
        numbered = [_is_numbered(*one) for one in loaded]
        may_clash = sum(numbered) > 1
        passages = [
            with_file_in_id(passage, file.stem) if is_numbered and may_clash else passage
            for file, (_, in_file), is_numbered in zip(files, loaded, numbered, strict=True)
            for passage in in_file
        ]
        if self._choices.fields and (unread := {key for p in passages if p.other for key in p.other.unread}):
            log.warning("These are not read, so they are left out: %s.", ", ".join(map(repr, sorted(unread))))
        passages = merge_annotators(passages, self.repairs) if vote else passages
        passages = [without_repeats(passage, self.repairs) for passage in passages]
        formats = Counter(format_ for format_, _ in loaded)
        how = ", ".join(counted(n, f"{format_} file") for format_, n in formats.items())
        if not passages:
            self.repairs.bad.refuse(even_if_skipped=True)
            mend = "Predictions, suggestions and drafts are no annotations. Give another file."
            raise InputError(files[0], "has no text that was annotated and accepted.", mend, colon=False)
        n_labels = sum(len(passage.labels) for passage in passages)
        sizes = f"{counted(len(passages), 'text')}, {counted(n_labels, 'mention')}"
        log.info(f"Read {name and name + ' from '}{how}: {sizes}.")
        return passages

    def __enter__(self) -> Self:
        """Return the reader."""
        return self

    def __exit__(self, error_type: type[BaseException] | None, *rest: object) -> None:
        """Log the repairs and any unused `--types` names, unless the block raised an error."""
        if error_type:  # the one message is then the error's
            return
        self.repairs.bad.refuse()
        unused = [old for old in self._type_names if old not in self.found_types and not old.isdigit()]
        if unused and self._loaded:
            log.warning("--types names %s, but the files have only %s.", unused, sorted(self.found_types))
        if any(map(str.isdigit, self._type_names)) and not self._has_integer_labels:
            log.warning("--types names integer labels, but the files have none. To rename, write OLD=NEW.")
        self.repairs.report()


def read_passages(paths: Paths, **options: Any) -> list[Passage]:
    """Return the labelled passages of files, folders or archives, as a `Reader` with `options` reads them."""
    with Reader(**options) as reader:
        passages = reader.passages(reader.find(paths))
    warn_of_unlabelled_runs(passages)
    return passages


def may_be_term_list(source: Source, known_types: Collection[str]) -> bool:
    """Return whether a file lists terms with `known_types`, or is in no corpus format.

    A `.csv` counts as a corpus only if it is one beyond doubt.
    """
    if holds_records(source):
        return holds_patterns(source)
    if holds_terms(source, known_types):
        return True
    found = detect(source)
    if source.file.suffix == ".csv" and found in ("conll", "luroth"):
        found = detect_among_texts(source)
    return found is None


def read_additions(reader: Reader, path: Path, known_types: list[str]) -> tuple[list[Term], list[Passage]]:
    """Return (terms, []) if `path` is a term list, and else ([], passages) of the corpus there."""
    file = list_files(path)[0]
    source = reader.source(file)
    if file.is_named and not reader.format and may_be_term_list(source, known_types):
        return read_terms(source, known_types), []
    return [], reader.passages(reader.find(path))
