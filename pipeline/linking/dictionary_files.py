"""One dictionary file → its rows, by its layout's syntax → the entries of those that count."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from pipeline.files.records import Record, as_record
from pipeline.files.source import Source
from pipeline.files.tables import NO_DELIMITER, Column, Row, Table, is_filled, read_table, split_line
from pipeline.formats.concepts import VARIANT_ID, split_ids
from pipeline.linking import layouts, obo
from pipeline.linking.concepts import Concept
from pipeline.linking.entries import USUAL_HEADINGS, DictionaryOptions, Entry, RowParser, find_chosen
from pipeline.linking.layouts import LINES_SEEN, FileLayout, first_rows, layout_of_headings, layout_of_lines
from pipeline.messages.errors import InputError
from pipeline.messages.logs import counted, log

ROW_MEND = "Write rows like: D001943,breast cancer"
_LIST_MEND = "Give only a name on each line, or an id and a name on each."
_ID_LIKE = re.compile(r"\S*\d\S*")
# "Arsenal" or "Leeds United", unlike the ids "Fe", "OSL" and "oslo".
_NAME_LIKE = re.compile(r"[A-Z][^\W\dA-Z_]{3,}|[^\W\d_]+( [^\W\d_]+)+")
_IDS_AND_NAMES = re.compile(rf"((?:(?>{VARIANT_ID})|[^|]|\|(?!\|))*+)\|\|(.*)")  # a variant's id may hold ||
_STARTS_AS_ROW = re.compile(r"\w*\d[\t|]")  # with an id and a separator, unlike a title
# A line with a separator, or one that starts with an id and a space, is a table's. A long one is prose.
_NO_NAME = re.compile(r".*?([\t,;|]|  )|(\S*\d\S*|[A-Z]{2,})[ :=]+\w|.{200}")
_LOCANTS = re.compile(r"(?<![^\s(\[-])(?:(?:\d\d?|[NOS])['′]?,)+(?:\d\d?|[NOS])['′]?-")  # as in 2,3-diol
_ROWS_JUDGED = 5000  # to tell a list of names from a table, as a sorted list starts with its odd names
_DIGITS = re.compile(r"[\d\s]")
_MOST_PARSERS = 4096  # that are kept, for records whose keys differ
_WITH_NAMES = {".rrf": "MRCONSO.RRF", ".dmp": "names.dmp"}  # of all that a release has with this suffix
_Rows = Iterator[tuple[str, RowParser, Sequence[Any]]]  # each with its place


def _look_like_ids(rows: Sequence[Row], column: int) -> list[bool]:
    """Return for each row whether its cell in the column is one word with a digit."""
    return [bool(_ID_LIKE.fullmatch("".join(row.cells[column : column + 1]))) for row in rows]


def _start_with_headings(rows: Sequence[Row], id_column: int) -> bool:
    """Return whether the first of three or more rows has no digit, while each of the others has an id."""
    return len(rows) > 2 and all(_look_like_ids(rows[1:], id_column)) and not re.search(r"\d", rows[0].line)


def _whole_line(row: Row) -> str:
    """Return a row as one cell, commas and all, without any empty cells at its end."""
    return split_line(row.line.rstrip(",;\t "), NO_DELIMITER)[0].strip(" ")


def _are_bare_names(rows: Sequence[Row]) -> bool:
    """Return whether most rows are only a name, and not those of a table with any separator."""
    return 2 * sum(bool(_NO_NAME.match(_LOCANTS.sub("", _whole_line(row)))) for row in rows) < len(rows)


def _check_first_rows(rows: Sequence[Row]) -> None:
    """Raise if a table with no known headings seems to have others, or to start with the names."""
    if _start_with_headings(rows, 0):
        mend = "If they are, give two as --id-column and --name-column. If not, add a first row: id,name"
        raise InputError(rows[0].place, f"{rows[0].cells!r:.300} seem to be headings.", mend)
    if rows and all(_look_like_ids(rows, 1)) and 2 * sum(_look_like_ids(rows, 0)) < len(rows):
        mend = "If they are, give --id-column 2 --name-column 1. If not, add a first row: id,name"
        raise InputError(rows[0].place, "the ids seem to be in the second column.", mend)
    firsts, seconds = ({row.cells[column] for row in rows if row.cells[1:]} for column in (0, 1))
    if 0 < 2 * len(seconds) < len(firsts) and 2 * sum(_look_like_ids(rows, 0)) < len(rows):
        mend = "If they are, add a first row: name,type. If not, add a first row: id,name"
        raise InputError(rows[0].place, "the rows seem to be a name and its type.", mend)
    # Rows that share their second cell, like Arsenal and Chelsea in England, seldom give it as a name.
    n_names = sum(bool(_NAME_LIKE.fullmatch(first)) for first in firsts)
    if 10 * len(seconds) < 9 * len(firsts) and 2 * n_names > len(firsts):
        mend = "If those are ids, add a first row: id,name. If not, call that column: name"
        raise InputError(rows[0].place, "the first column seems to hold names, and no ids.", mend)


def _check_bare_row(row: Row, delimiter: str) -> None:
    """Raise unless a row under no headings is an id, a name, and perhaps a type and synonyms."""
    if len(row.cells) < 2:
        mend = f"{ROW_MEND}. If each line is only a name, add a first row: name"
        raise InputError(row.place, "the row has one cell, but a table gives an id and a name.", mend)
    if is_filled(row.cells[4:]):
        mend = 'Put a name with a comma in " ", and | between synonyms. Or number the columns: --id-column 1'
        raise InputError(row.place, "the row has too many cells.", f"{mend} --name-column 2")
    if "  " in row.cells[0].strip():
        raise InputError(row.place, "the id seems to run on into the name.", ROW_MEND)
    name, type_ = [*row.cells, ""][1:3]
    if delimiter == "," and re.match(r"\d+['′]?-", type_) and re.search(r"\d['′]?\Z", name):  # 2,3-diol
        mend = 'Put a name with a comma in " ", or add the headings id,name,type.'
        raise InputError(row.place, f"{type_[:40]!r} seems to be the rest of the name, and no type.", mend)


def filled_rows(table: Table) -> Iterator[Row]:
    """Yield the rows of a table that are neither empty nor a comment."""
    return (row for row in table.raw_rows if is_filled(row.cells) and row.cells[0].partition(" ")[0] != "#")


def _filled_lines(source: Source) -> Iterator[tuple[str, str]]:
    """Yield each line that is neither blank nor a comment, with its place."""
    return ((place, line) for place, line in source.lines() if layouts.is_filled_line(line))


def read_records(source: Source) -> Iterator[tuple[str, Record]]:
    """Yield each record with its place. A search server's answer, like HGNC's JSON, gives its documents."""
    for place, record in source.records:
        documents = record["response"].get("docs") if isinstance(record.get("response"), dict) else None
        if not isinstance(documents, list):
            yield place, record
            continue
        for number, document in enumerate(documents, start=1):
            with source.bad:
                yield (inner := f"{source.file}, doc {number}"), as_record(document, inner)


def _stanzas(source: Source, layout: FileLayout) -> Iterator[tuple[str, Record]]:
    """Yield a record for each stanza of `KEY = value` lines. A key's several values are a line each."""
    start, stanza, starts = "", defaultdict[str, list[str]](list), re.compile(layout.starts).match
    for place, line in chain(source.lines(), [("", "")]):
        key, equals, value = line.partition("=")
        if not place or starts(line):
            if start:
                yield start, {key: "\n".join(values) for key, values in sorted(stanza.items())}
            start, stanza = place, defaultdict(list)
        elif equals:
            stanza[key.strip()].append(value.strip())


def _read_bars(source: Source) -> Iterator[tuple[str, Concept]]:
    """Yield (place, concept) for each line `id|id||name|synonym`.

    Such files list ids in any order. So the main one is the first of a usual kind, like D and digits.
    """
    rows = []
    for place, line in _filled_lines(source):
        if match := _IDS_AND_NAMES.match(line):
            rows.append((place, split_ids(match[1]) or [""], match[2]))
        else:
            mend = "Write lines like: id|other id||name|synonym"
            source.bad.add(InputError(place, "the line has no ||.", mend))
    kinds = Counter(_DIGITS.sub("", ids[0]) for _, ids, _ in rows if len(ids) == 1)
    for place, listed, names in rows:
        counts = {one: kinds[_DIGITS.sub("", one)] for one in listed}
        identifier, *other_ids = sorted(counts, key=lambda one: 2 * counts[one] < max(counts.values()))
        yield place, Concept(identifier, names.split("|"), "", other_ids)


_CONCEPT_READERS = {"obo": obo.read, "obo-graph": obo.read_graphs, "bars": _read_bars}


def _row_with(columns: Iterable[str], rows: Iterable[list[str]]) -> list[str] | None:
    """Return the first of the `rows` that, as headings, has all the `columns`."""
    return next((row for row in rows if all(find_chosen(row, one) is not None for one in columns)), None)


class DictionaryFile(NamedTuple):
    """Holds a file, its layout and the user's options. Those choose columns only if the file has them all."""

    source: Source
    layout: FileLayout
    options: DictionaryOptions

    @classmethod
    def open(cls, source: Source, options: DictionaryOptions) -> "DictionaryFile":
        """Return the file of `source`, of which only the start is read. A pipe is read whole."""
        with source.kept_open():
            source.hold()
        layout, chosen = layouts.layout_of(source), options.chosen
        if chosen and layout.syntax == "records":
            rows = [list({key for _, record in islice(read_records(source), LINES_SEEN) for key in record})]
        else:
            rows = [layout.columns.split(), *first_rows(source)] if layout.syntax in ("table", "bars") else []
        if not (chosen and _row_with(chosen, rows)):
            return cls(source, layout, DictionaryOptions(language=options.language))
        return cls(source, layouts.TABLE if layout is layouts.BARS else layout, options)

    @property
    def has_names(self) -> bool:
        """Return whether the layout gives names, and not just parents or the state of concepts."""
        return bool(self.layout.name or self.layout.synonyms or not self.layout.id)

    def table(self) -> Table:
        """Return the file as a table, whose headings are the layout's, the chosen or the usual ones."""
        rows = first_rows(self.source)
        if self.layout.headings:
            headings = next(row for row in rows if layout_of_headings(row))
        elif named := [one for one in self.options.chosen if not one.isdecimal()]:
            headings = _row_with(named, rows) or []
        else:
            headings = []
        wanted = {heading: Column((heading,)) for heading in headings if heading.strip()}
        return read_table(self.source, wanted or USUAL_HEADINGS)

    def _table_rows(self) -> _Rows:
        """Yield the rows of CSV or TSV: under headings, as bare names, or as id, name, type and synonyms."""
        rows = filled_rows(table := self.table())
        if table.headings:
            parser = RowParser(self.layout, table.headings, self.options, table.place, may_lack_id=True)
            for row in rows:
                with self.source.bad:
                    yield row.place, parser, table.padded(row)
            return
        first, is_chosen = list(islice(rows, _ROWS_JUDGED)), bool(self.options.columns)
        if not is_chosen and self.source.file.is_named and _are_bare_names(first):  # unlike a folder's README
            parser = RowParser(layouts.NAME_LIST, ["1"], self.options, table.place)
            for row in chain(first, rows):
                with self.source.bad:
                    if "\t" in (name := _whole_line(row)) or "|" in name:
                        raise InputError(row.place, "the row has several cells, unlike most.", _LIST_MEND)
                    yield row.place, parser, [" ".join(name.split())]
            return
        first, rows = first[:LINES_SEEN], chain(first[LINES_SEEN:], rows)
        width = max([4, *(len(row.cells) for row in first)]) if is_chosen else 4
        layout = layouts.NO_HEADINGS._replace(type="", synonyms="") if is_chosen else layouts.NO_HEADINGS
        parser = RowParser(layout, list(map(str, range(1, width + 1))), self.options, table.place)
        if not is_chosen:
            _check_first_rows(first)
        elif _start_with_headings(first, int(self.options.id_column or 1) - 1):
            self.source.note("First rows that seem to be headings, left out", first.pop(0).place)
        for row in chain(first, rows):
            with self.source.bad:
                if not is_chosen:
                    _check_bare_row(row, table.delimiter)
                yield row.place, parser, row.cells + [""] * (width - len(row.cells))

    def _line_rows(self) -> _Rows:
        """Yield the rows of a published layout that has no headings. Quotes are plain characters there."""
        layout, matches = self.layout, re.compile(self.layout.line).fullmatch
        parser = RowParser(layout, layout.columns.split(), self.options, f"{self.source.file}:1")
        is_above = True
        for place, line in _filled_lines(self.source):
            if match := matches(line.rstrip(" ")):
                is_above = False
                yield place, parser, line.split(layout.separator) if layout.separator else match.groups()
            elif is_above and not _STARTS_AS_ROW.match(line):
                self.source.note(f"Lines above the first row of {layout.title}, left out", place)
            else:
                mend = "Give the file as it was published."
                self.source.bad.add(InputError(place, f"this is no row of {layout.title}.", mend))

    def _record_rows(self, records: Iterator[tuple[str, Record]]) -> _Rows:
        """Yield each record's values, as a row under its keys."""
        parsers: dict[tuple[str, ...], RowParser] = {}
        for place, record in records:
            with self.source.bad:
                if not (parser := parsers.get(keys := tuple(record))):
                    layout = self.layout if self.layout.id else layout_of_headings(keys) or self.layout
                    parser = RowParser(layout, keys, self.options, place, may_lack_id=self.source.is_parquet)
                    if len(parsers) < _MOST_PARSERS:
                        parsers[keys] = parser
                yield place, parser, list(record.values())

    def _rows(self) -> _Rows:
        """Return the file's rows, read afresh."""
        source, layout = self.source, self.layout
        if layout.syntax != "table":
            return self._record_rows(_stanzas(source, layout) if layout.id else read_records(source))
        has_headings = any(map(layout_of_headings, first_rows(source)))
        return self._line_rows() if layout_of_lines(source) and not has_headings else self._table_rows()

    def _latest_rows(self) -> _Rows:
        """Yield the rows, without those of which the file has a later version. A snapshot has none."""
        row_id, date = self.layout.row_id, self.layout.date
        if not row_id or "Snapshot" in self.source.file.relative.name:
            yield from self._rows()
            return
        latest: dict[str | None, str] = {}
        for _, parser, cells in self._rows():
            key = parser.cell(row_id, cells)
            latest[key] = max(parser.cell(date, cells) or "", latest.get(key, ""))
        for place, parser, cells in self._rows():
            key = parser.cell(row_id, cells)
            if key is None or latest[key] == (parser.cell(date, cells) or ""):
                yield place, parser, cells

    def _check_readable(self) -> None:
        """Raise if the file is of a kind that would only be misread as a table or as id||name lines."""
        file = self.source.file
        if self.layout is layouts.TABLE or self.layout is layouts.BARS:
            if self.source.is_tar:
                raise InputError(file, "is a tar archive.", "Unpack it, and give its folder.", colon=False)
            if self.source.head[0].startswith(("<?xml", "<rdf:", "@prefix")):
                mend = "Give the ontology's OBO file, MeSH's ASCII, or a table with the columns id and name."
                raise InputError(f"{file}:1", "XML, OWL and RDF are not read as dictionaries.", mend)
            if (other := _WITH_NAMES.get(file.suffix)) and not self.options.columns:
                mend = f"Give {other} as it was published, or the folder of the whole release."
                raise InputError(f"{file}:1", f"this does not have the columns of {other}.", mend)

    def entries(self) -> Iterator[Entry]:
        """Yield an entry for each row that counts, and log the layout and the rows that do not."""
        self._check_readable()
        source, left_out, sized = self.source, Counter[str](), list[tuple[int, Entry]]()
        if read := _CONCEPT_READERS.get(self.layout.syntax):
            log.info(f"Reading {source.file} as {self.layout.title}.")
            yield from (Entry(place, concept) for place, concept in read(source))
            return
        for number, (place, parser, cells) in enumerate(self._latest_rows()):
            if not number:
                log.info(f"Reading {source.file} as {parser.describe()}.")
            if heading := parser.leaves_out_by(cells):
                left_out[heading] += 1
                continue
            with source.bad:
                if self.layout.size:
                    size = (parser.cell(self.layout.size, cells) or "")[:18]
                    sized.append((int(size) if size.isdecimal() else 0, parser.entry(place, cells)))
                else:
                    yield parser.entry(place, cells)
        yield from (entry for _, entry in sorted(sized, key=lambda pair: -pair[0]))
        for heading, count in left_out.items():
            is_language = heading.upper() == self.layout.language
            hint = " --language keeps another beside English." if is_language else ""
            log.info(f"Left out {counted(count, 'row')} for the value of {heading}.{hint}")
