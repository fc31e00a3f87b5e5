"""A dictionary's row → an entry. The layout, the usual headings and the user say what each column is for."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pipeline import defaults
from pipeline.files.tables import Column, find_columns, find_heading, heading_key
from pipeline.linking.concepts import Concept
from pipeline.linking.layouts import (
    CellSplitter,
    Conditions,
    FileLayout,
    matching_columns,
    split_symbols,
    split_values,
    unsplit,
)
from pipeline.messages.errors import InputError

_NAMES = ("name", "canonical_name", "preferred_name", "preferred_label", "concept_name")
_IDS = ("id", "concept_id", "concept", "identifier", "cui", "code", "kb_id", "class_id", "curie")
USUAL_HEADINGS = {
    "other_ids": Column(
        ("other_ids", "alt_ids", "alt_id", "alternative_ids"),
        r"(alt|alternative|other) .*\bids?",
        may_repeat=True,
    ),
    "is_a": Column(("is_a", "parents", "parent_ids", "parent_id", "parent", "broader")),
    "synonyms": Column(
        ("synonyms", "synonym", "aliases", "alias"),
        r"(?!date ).*\b(synonyms?|alias(es)?|symbols?)\b.*|abbreviations?|acronyms?"
        r"|(alt|alternative|other) .*(name|label)s?",
        may_repeat=True,
    ),
    "id": Column(_IDS, r"(?!parent ).+ (id|identifier|code)", is_needed=True, may_repeat=True),
    "name": Column(
        (*_NAMES, "term", "text", "label", "title"), r"(?!parent ).+ (name|label|term)", is_needed=True
    ),
    "type": Column(("type", "types", "entity_type", "category", "class")),
}
_ROLES = ("id", "name", "type", "synonyms", "other_ids", "is_a")
_UMLS_LANGUAGES = {
    "ar": "ARA", "cs": "CZE", "da": "DAN", "de": "GER", "el": "GRE", "en": "ENG", "es": "SPA", "et": "EST",
    "eu": "BAQ", "fi": "FIN", "fr": "FRE", "he": "HEB", "hr": "SCR", "hu": "HUN", "is": "ISL", "it": "ITA",
    "ja": "JPN", "ko": "KOR", "lt": "LIT", "lv": "LAV", "nb": "NOR", "nl": "DUT", "no": "NOR", "pl": "POL",
    "pt": "POR", "ru": "RUS", "sv": "SWE", "tr": "TUR", "uk": "UKR", "zh": "CHI",
}  # fmt: skip
_NAME_AND_TYPE = re.compile(r"(.+)\s\(([^()]+)\)\s*")
_CellTests = list[tuple[int, re.Pattern[str]]]  # a column, and the pattern of its cells


class DictionaryOptions(NamedTuple):
    """Holds `--id-column`, `--name-column`, `--synonym-column` and `--language`."""

    id_column: str | int | None = None
    name_column: str | int | None = None
    synonym_columns: str | int | Sequence[str | int] = ()
    language: str = defaults.LANGUAGE

    @property
    def columns(self) -> dict[str, list[str]]:
        """Return the headings or the numbers of the chosen columns, for each role that has any."""
        given = {"id": self.id_column, "name": self.name_column, "synonyms": self.synonym_columns}
        lists = {role: [own] if isinstance(own, str | int) else own or () for role, own in given.items()}
        return {role: list(map(str, own)) for role, own in lists.items() if own}

    @property
    def chosen(self) -> list[str]:
        """Return all the chosen columns."""
        return [column for columns in self.columns.values() for column in columns]


class Entry(NamedTuple):
    """What one row or stanza says of a concept."""

    place: str
    concept: Concept
    rank: int = 0  # of a concept's entries, the first with the lowest has its preferred name
    is_retired: bool = False


def find_chosen(headings: Sequence[str], column: str) -> int | None:
    """Return the index of the column that the user chose by its heading, or by its number from 1."""
    numbers = list(map(str, range(1, len(headings) + 1)))
    return find_heading(headings, column) if column in headings or column not in numbers else int(column) - 1


def _strings(value: Any, place: str) -> list[str]:
    """Return a record's value that is null, a whole number or a list, as a list of strings."""
    values = [] if value is None or value != value else value if isinstance(value, list) else [value]
    if not all(type(one) in (str, int) for one in values):
        mend = "Give ids and names as strings, or lists of strings."
        raise InputError(place, f"found {value!r:.80}.", mend)
    return list(map(str, values))


def _possible_ids(keys: Sequence[str], found: Mapping[str, list[int]]) -> list[int]:
    """Return the columns that could be the id, given each `heading_key` and those `found` for each role.

    One like GeneID rivals "code". It rivals "id", which may only number the rows, if it is before the name.
    """
    usual = set(map(heading_key, _IDS))
    named = {index for index, key in enumerate(keys) if key in usual}
    if all(keys[index] == "code" for index in named):
        return sorted(named.union(found["id"]))
    if all(keys[index] == "id" for index in named):
        first_name = min(found["name"] + found["synonyms"], default=0)
        named.update(index for index in found["id"] if index < first_name)
    return sorted(named)


def _count_met(tests: _CellTests, cells: Sequence[Any]) -> int:
    """Return how many of the tests a row meets."""
    n_met = 0
    for index, pattern in tests:
        n_met += bool(pattern.fullmatch(str(cells[index]).strip()))
    return n_met


class RowParser:
    """Turns the rows under one list of headings into entries."""

    def __init__(
        self,
        layout: FileLayout,
        headings: Sequence[str],
        options: DictionaryOptions,
        place: str,
        *,
        may_lack_id: bool = False,
    ) -> None:
        """Find the columns, or raise if it is not clear which are the id and the name.

        In a table that `may_lack_id`, the name is the id too, unless another column could be: one that
        is not read, or a first with no heading.
        """
        self.layout, self.headings, self._keys = layout, headings, list(map(heading_key, headings))
        self._roles = {role: self._given_columns(role) for role in _ROLES}
        if not layout.id:
            usual = find_columns(headings, USUAL_HEADINGS)
            usual["id"] = _possible_ids(self._keys, usual)
            self._roles = {role: self._roles[role] or self._usual(role, usual[role]) for role in _ROLES}
        splitters = {**self._roles["name"], **self._roles["synonyms"]}
        for role, columns in options.columns.items():
            found = [index for one in columns if (index := find_chosen(headings, one)) is not None]
            self._roles[role] = self._usual(role, found)
            if layout.id and role != "id":  # a published column is split as its publisher means it
                self._roles[role] |= {index: splitters[index] for index in found if index in splitters}
        if may_lack_id and headings[0] and not (layout.id or self._roles["id"] or self._unread()):
            self._roles["id"] = self._roles["name"]
        self._check(place)
        self._left_out, self._retired = self._tests(layout.left_out), self._tests(layout.retired)
        self._preferred = self._tests(layout.preferred)
        self._language = _UMLS_LANGUAGES.get(re.split("[-_]", options.language.lower())[0], "ENG")
        self._other_language = self._tests({layout.language: f"(?!{self._language}$).*"})
        self._left_out += self._tests({layout.language: f"(?!({self._language}|ENG)$).*"})
        self._columns = [list(self._roles[role].items()) for role in _ROLES]
        single = (layout.size, layout.row_id, layout.date)
        self._single = {column: matching_columns(column, self._keys)[:1] for column in single}

    def _given_columns(self, role: str) -> dict[int, CellSplitter]:
        """Return the columns that the layout gives a role, each with what splits its cells."""
        given = getattr(self.layout, role)
        pairs = [(given, unsplit)] if isinstance(given, str) else given.items()
        return {index: split for pattern, split in pairs for index in matching_columns(pattern, self._keys)}

    def _usual(self, role: str, indexes: Sequence[int]) -> dict[int, CellSplitter]:
        """Return columns of a role, each with what splits its cells in a table that has no layout."""
        if role in ("id", "name", "type"):
            return dict.fromkeys(indexes, unsplit)
        return {
            index: split_symbols if self._keys[index].endswith("symbols") else split_values
            for index in indexes
        }

    def _unread(self) -> list[int]:
        """Return the columns that have a heading and no role."""
        read = set().union(*self._roles.values())
        return [index for index, heading in enumerate(self.headings) if heading and index not in read]

    def _check(self, place: str) -> None:
        """Raise unless just one column is the id, and some column has names or the layout has none."""
        ids = [repr(self.headings[index]) for index in self._roles["id"]]
        if ids[1:]:
            problem = f"the id could be {', '.join(ids[:-1])[:200]} or {ids[-1]}."
            raise InputError(place, problem, "Choose one with --id-column.")
        has_names = self._roles["name"] or self._roles["synonyms"]
        if not ids or not (has_names or (self.layout.id and not self.layout.name)):
            problem = f"found the headings {list(self.headings)!r:.400}, and no {'name' if ids else 'id'}."
            mend = 'Give --id-column and --name-column, or call two of the columns "id" and "name".'
            raise InputError(place, problem, mend + " One column may serve as both." * (not ids))

    def _tests(self, conditions: Conditions) -> _CellTests:
        """Return each column of the `conditions` that is there, with the pattern of its cells."""
        return [
            (index, re.compile(cells, re.IGNORECASE))
            for column, cells in conditions.items()
            for index in matching_columns(column, self._keys)
        ]

    def describe(self) -> str:
        """Return the layout's title and each role's columns. Of a user's own table, add the unread."""
        named = {role: [self.headings[index] for index in own] for role, own in self._roles.items()}
        if not self.layout.id:
            named["not read"] = [self.headings[n] for n in self._unread() if n not in dict(self._preferred)]
        parts = "; ".join(f"{role}: {', '.join(own)[:200]}" for role, own in named.items() if own)
        return f"{self.layout.title} ({parts})"

    def cell(self, column: str, cells: Sequence[Any]) -> str | None:
        """Return a row's cell in the layout's `size`, `row_id` or `date`, or None if there is none."""
        return next((str(cells[index]).strip() for index in self._single[column]), None)

    def leaves_out_by(self, cells: Sequence[Any]) -> str | None:
        """Return the heading of a cell for which the row does not count, or None if it counts."""
        for index, pattern in self._left_out:
            if pattern.fullmatch(str(cells[index]).strip()):
                return self.headings[index]
        return None

    def entry(self, place: str, cells: Sequence[Any]) -> Entry:
        """Return the entry in a row that has a cell for each heading. One type is kept."""
        found, empty = [], self.layout.empty
        for columns in self._columns:
            values: list[str] = []
            for index, split in columns:
                if (cell := cells[index]) != "" and cell != empty:
                    values += split(cell) if isinstance(cell, str) else _strings(cell, place)
            found.append(values)
        ids, names, types, synonyms, other_ids, is_a = found
        is_preferred = bool(names) and _count_met(self._preferred, cells) == len(self._preferred)
        if is_preferred and self.layout.ends_in_type and (tagged := _NAME_AND_TYPE.fullmatch(names[0])):
            names[0], types = tagged[1], [tagged[2]]
        rank = 2 * _count_met(self._other_language, cells) + (not is_preferred)
        concept = Concept("".join(ids[:1]), names + synonyms, "".join(types[:1]), ids[1:] + other_ids, is_a)
        return Entry(place, concept, rank, _count_met(self._retired, cells) > 0)
