"""Dictionary files of any layout → concepts. The entries that have one id are merged."""

import gc
import html
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from pipeline.corpus.reader import Paths, Reader, as_paths
from pipeline.files.paths import list_files
from pipeline.files.source import Source
from pipeline.linking.concepts import Branches, Concept, ConceptIds, id_key
from pipeline.linking.dictionary_files import ROW_MEND, DictionaryFile
from pipeline.linking.entries import DictionaryOptions, Entry
from pipeline.linking.layouts import BARS, RECORDS, TABLE
from pipeline.messages.errors import InputError
from pipeline.messages.logs import counted, log
from pipeline.messages.repairs import Repairs, warn_with_places
from pipeline.text.characters import to_nfc
from pipeline.text.sentence import Sentence

_XML_ESCAPE = re.compile(r"&(?:amp|apos|quot|lt|gt|#\d{1,7}|#x[\da-fA-F]{1,6});")
_ROUNDED_NUMBER = re.compile(r"\d(?:[.,]\d+)?[eE]\+\d+")
_LONGEST_NAME = 1000  # characters
_TYPES_SHOWN, _NAMES_SHOWN, _CHARACTERS_SHOWN = 5, 5, 60
_NO_OPTIONS = DictionaryOptions()


def _tidied(values: Iterable[str]) -> list[str]:
    """Return the distinct values in NFC and with single spaces, without the blank ones."""
    return list(dict.fromkeys(filter(None, to_nfc(" ".join(value.split()) for value in values))))


def _unescaped(name: str) -> str:
    """Return a name with the characters that its XML escapes stand for, as a file made from XML has them."""
    return _XML_ESCAPE.sub(lambda match: html.unescape(match[0]), name) if "&" in name else name


class _Merger:
    """Collects what the entries of one id say, so that no row has to be kept."""

    __slots__ = ("id", "is_a", "is_retired", "lost_a_type", "names", "other_ids", "place", "rank", "types")

    def __init__(self, identifier: str) -> None:
        """Start on the concept with this id."""
        self.id, self.place, self.rank, self.is_retired, self.lost_a_type = identifier, "", 0, False, False
        self.names: list[str] = []
        self.types: list[str] = []
        self.other_ids: list[str] = []
        self.is_a: list[str] = []

    def add(self, entry: Entry, source: Source) -> None:
        """Take in one more entry, unless `--types` drops its type."""
        concept = entry.concept
        if written := concept.type.strip():
            source.found_types.add(written)
            if not (type_ := source.types.get(written, written)):
                source.note(f"Concepts of {written}, dropped by --types", entry.place)
                self.lost_a_type = True
                return
            self.types.append(type_)
        if concept.names and (entry.rank < self.rank or not self.names):
            self.names[:0], self.rank = concept.names, entry.rank
        else:
            self.names += concept.names
        self.other_ids += concept.other_ids
        self.is_a += concept.is_a
        self.is_retired |= entry.is_retired

    def concept(self, repairs: Repairs) -> Concept | None:
        """Return the concept, or None if it is retired, is of a dropped type, or has no name."""
        if self.is_retired or (self.lost_a_type and not self.types):
            return None
        types, names = self.types and _tidied(self.types), _tidied(map(_unescaped, self.names))
        if types[1:]:
            repairs.note("Concepts with several types, given the first", self.place)
        if max(map(len, names), default=0) > _LONGEST_NAME:
            kind = f"Concepts with a name of over {_LONGEST_NAME:,} characters, which is left out"
            repairs.note(kind, self.place)
            names = [name for name in names if len(name) <= _LONGEST_NAME]
        if not names and self.place:
            repairs.note("Concepts with no name, left out", self.place)
        other_ids, is_a = (own and _tidied(own) for own in (self.other_ids, self.is_a))
        return Concept(self.id, names, "".join(types[:1]), other_ids or (), is_a or ()) if names else None


def _summary(concepts: Sequence[Concept]) -> str:
    """Return the counts of concepts and names and the commonest types, which show a misread column."""
    types = Counter(concept.type for concept in concepts if concept.type)
    shown = [type_ for type_, _ in types.most_common(_TYPES_SHOWN)] + ["…"] * (len(types) > _TYPES_SHOWN)
    parts = [counted(len(concepts), "concept"), counted(sum(len(c.names) for c in concepts), "name")]
    return ", ".join(parts) + (f", {counted(len(types), 'type')} ({', '.join(shown)})" if types else "")


def log_concepts(concepts: Sequence[Concept]) -> None:
    """Log a dictionary's counts, and its first, middle and last concept as they were read."""
    lines = []
    for concept in (concepts[n] for n in sorted({0, len(concepts) // 2, len(concepts) - 1})):
        names = [one[:_CHARACTERS_SHOWN] + "…" * (len(one) > _CHARACTERS_SHOWN) for one in concept.names]
        names[_NAMES_SHOWN:] = ["…"] * (len(names) > _NAMES_SHOWN)
        type_ = f"  [{concept.type}]" if concept.type else ""
        lines.append(f"\n  {concept.id[:200]}{type_}  {' | '.join(names)}")
    log.info(f"Read a dictionary: {_summary(concepts)}.{''.join(lines)}")


def open_dictionary(reader: Reader, path: Paths, options: DictionaryOptions) -> list[DictionaryFile]:
    """Return the files at one path. Of a publisher's release, only those with a known layout count."""
    files = [DictionaryFile.open(reader.source(file), options) for file in list_files(*as_paths(path))]
    if not any(file.layout.in_release for file in files):
        return files
    known = []
    for file in files:
        if file.layout not in (TABLE, BARS, RECORDS) or file.options.columns:
            known.append(file)
        else:
            kind = "Files of no published layout, left out; to read one, give it as a --dictionary of its own"
            reader.repairs.note(kind, str(file.source.file))
    return known


def check_columns(files: Sequence[DictionaryFile], options: DictionaryOptions) -> None:
    """Raise if the options choose columns that none of the files has."""
    if options.columns and not any(file.options.columns for file in files):
        start = "" if files[0].source.is_parquet else f" It starts {files[0].source.head[0]!r:.300}."
        problem = f"does not have the columns {options.chosen}.{start}"
        raise InputError(files[0].source.file, problem, "Give a heading, or a number from 1.", colon=False)


@contextmanager
def _garbage_collector_paused() -> Iterator[None]:
    """Pause the garbage collector, which would scan millions of lists with no cycles again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_garbage_collector_paused()
def merged_concepts(files: Sequence[DictionaryFile], repairs: Repairs) -> list[tuple[str, Concept]]:
    """Return (first place, concept) for the files, with `--types` applied. Raise if none is left."""
    mergers: dict[tuple[str, str], _Merger] = {}
    for file in files:
        source, has_names, found_a_name = file.source, file.has_names, False
        for entry in file.entries():
            if not (identifier := entry.concept.id.strip()):
                source.bad.add(InputError(entry.place, "the row has no id.", ROW_MEND))
                continue
            if "+" in identifier and _ROUNDED_NUMBER.fullmatch(identifier):
                mend = "Give the file as it was published, or save that column as text."
                source.bad.add(InputError(entry.place, f"the id was rounded, to {identifier:.40}.", mend))
                continue
            found_a_name = found_a_name or any(map(str.strip, entry.concept.names))
            if not (merger := mergers.get(key := id_key(identifier))):
                merger = mergers[key] = _Merger(identifier)
            if has_names and not merger.place:
                merger.place = entry.place
            merger.add(entry, source)
        may_have_none = len(files) > 1 and (file.layout.in_release or not has_names)
        is_lacking = not (found_a_name or may_have_none)
        source.bad.refuse(even_if_skipped=is_lacking)
        if is_lacking:
            mend = ROW_MEND if has_names else "Give the file of their names beside it."
            mend = "Give the --language of its names." if file.layout.language else mend
            raise InputError(source.file, "holds no concept with a name.", mend, colon=False)
    if n_retired := sum(merger.is_retired for merger in mergers.values()):
        log.info(f"Left out {counted(n_retired, 'inactive concept')}.")
    popped = map(mergers.pop, list(mergers))  # so that their room serves the concepts
    concepts = [(merger.place, concept) for merger in popped if (concept := merger.concept(repairs))]
    if not concepts:
        mend = "Check --types." if files[0].source.types else "Give a file with active concepts and names."
        raise InputError(files[0].source.file, "leaves no concept.", mend, colon=False)
    return concepts


def read_dictionary(
    reader: Reader, paths: Paths, default_type: str | None = None, options: DictionaryOptions = _NO_OPTIONS
) -> list[Concept]:
    """Return the concepts in files, folders or archives. One with no type gets `default_type`."""
    files = [file for path in as_paths(paths) for file in open_dictionary(reader, path, options)]
    check_columns(files, options)
    concepts = with_default_type([one for _, one in merged_concepts(files, reader.repairs)], default_type)
    reader.found_types.update(*(file.source.found_types for file in files))
    log_concepts(concepts)
    return concepts


def under_concepts(concepts: Sequence[Concept], roots: Sequence[str]) -> list[Concept]:
    """Return the concepts that have one of the ids `roots`, and their descendants."""
    branches = Branches(concepts, "--under")
    kept = [concepts[number] for number in sorted({n for root in roots for n in branches.under(root)})]
    log.info(f"Kept those under {', '.join(roots)}: {_summary(kept)}.")
    return kept


def only_type(types: Collection[str]) -> str | None:
    """Return the type of a corpus that has just one, and else None."""
    return next(iter(types)) if len(types) == 1 else None


def with_default_type(concepts: Sequence[Concept], type_: str | None) -> list[Concept]:
    """Return the concepts, with `type_` on those that have none."""
    return [concept if concept.type or not type_ else concept._replace(type=type_) for concept in concepts]


def warn_of_lacking_ids(
    dictionary: Sequence[Concept], splits: Mapping[str, Iterable[Sentence]], n_shown: int = 3
) -> dict[str, int]:
    """Warn of the mentions with an id that the dictionary lacks, and return their count in each split."""
    golds = {
        split: [(s.place, gold) for s in splits[split] if s.concepts for gold in s.concepts.values()]
        for split in splits
    }
    ids = ConceptIds(
        (concept.id, concept.other_ids) for concept in (dictionary if any(golds.values()) else ())
    )
    counts = {}
    for split, pairs in golds.items():
        places = [f"{place} {lacking[0][:40]}" for place, gold in pairs if (lacking := ids.lacking(gold))]
        if places:
            warn_with_places(f"Mentions in {split} with an id that the dictionary lacks", places, n_shown)
        counts[split] = len(places)
    return counts


def in_corpus_types(concepts: Sequence[Concept], types: Collection[str]) -> list[Concept]:
    """Return the concepts with their types in the letter case of a corpus's `types`.

    A concept with no type takes the corpus's only one.
    """
    spellings = {type_.casefold(): type_ for type_ in sorted(types)}
    others = {concept.type for concept in concepts}.difference(types)
    changed = {own: new for own in others if (new := spellings.get(own.casefold()))}
    respelled = [one._replace(type=changed[one.type]) if one.type in changed else one for one in concepts]
    return with_default_type(respelled, only_type(types))
