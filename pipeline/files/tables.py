"""The one reader of tables: CSV and TSV as people save or type them."""

import ast
import json
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice
from typing import Any, NamedTuple

from pipeline import limits
from pipeline.files.lines import Line
from pipeline.files.paths import InMemory
from pipeline.files.source import Source
from pipeline.messages.errors import InputError

NO_DELIMITER = "\0"  # for a table of one column; no line holds it
_NOT_PUNCTUATION = f"\t{NO_DELIMITER}"
_LINES_FOR_THE_HEADINGS = 50
_LONGEST_HEADING = 200  # characters
TITLE_ROWS = 3  # above a row with only one known heading
_DELIMITERS = "\t,;|"
_NAMED_DELIMITER = re.compile(r'\ufeff?"?sep=([\t,;|])"?\s*')  # Excel's way to name it
# In a list that Python printed: a string or a dict's end, any space that NumPy has for a comma; or a NaN.
_ITEM_END = re.compile(r"""('(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?|\})(\s+(?=['"{\w]))?|\bnan\b""")
_FENCE = re.compile(r"\ufeff?```\w*\s*")
_HEADING_WORD = re.compile(r"IDs\b|[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")


class Row(NamedTuple):
    """One row of a table."""

    place: str
    cells: list[str]
    line: str  # as the file has it; the first, if a cell runs over several


@cache
def _cell_pattern(delimiter: str, quotes_hold_delimiters: bool) -> re.Pattern[str]:
    """Return the pattern of a delimiter and its cell. The groups are: quoted text, an open quote, plain text.

    A quote is open if it starts a cell and nothing closes it. It is then part of the plain text too.
    """
    mark, spaces = re.escape(delimiter), "" if delimiter in _NOT_PUNCTUATION else " *+"
    run = '[^"]*+' if quotes_hold_delimiters else f'[^"{mark}]*+'
    inside = f'{run}(?:""{run})*+'
    return re.compile(rf'{mark}(?: *+"({inside})" *+(?={mark}|\Z)|{spaces}(?=("){inside}\Z|)([^{mark}]*))')


def split_line(line: str, delimiter: str, *, quotes_hold_delimiters: bool = True) -> list[str]:
    """Return the cells of one row. A cell loses its quotes only if they enclose all of it.

    Spaces after a comma or the like are skipped.
    """
    if delimiter == "\t" and '"' not in line:  # as in most rows of the largest files
        return line.rstrip("\r\n").split("\t")
    cells = _cell_pattern(delimiter, quotes_hold_delimiters).findall(delimiter + line.rstrip("\r\n"))
    return [plain or quoted.replace('""', '"') for quoted, _, plain in cells]


def split_widest(line: str, delimiters: str = "\t,;") -> list[str]:
    """Return the stripped cells of a line whose delimiter is not known yet, by the one that gives most."""
    return [cell.strip() for cell in max((split_line(line, one) for one in delimiters), key=len)]


def parse_cell(cell: str) -> Any:
    """Return the list or the object in a cell, as JSON or as pandas writes it; or None if it is neither."""
    try:
        try:
            value = json.loads(cell)
        except ValueError:
            value = ast.literal_eval(_ITEM_END.sub(lambda m: (m[1] or "None") + "," * bool(m[2]), cell))
        json.dumps(value, ensure_ascii=False).encode()  # which refuses half of a surrogate pair
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return None
    return value


class _RowReader:
    """Yields the rows of lines that keep their ends. It reads ahead only while a quote is open."""

    def __init__(self, lines: Iterator[Line], delimiter: str, width: int) -> None:
        """Start on `lines`, whose rows should have `width` cells."""
        self._lines, self._delimiter, self._width = lines, delimiter, width
        self._ahead: deque[Line] = deque()  # read in search of a closing quote

    def _closes_quotes(self, line: str) -> bool:
        """Read ahead while `line` leaves a quote open, and return whether it closes at the end of a cell."""
        pattern = _cell_pattern(self._delimiter, True)
        cells, n_characters = pattern.findall(self._delimiter + line.rstrip("\r\n")), 0
        while any(is_open for _, is_open, _ in cells):
            if not (further := next(self._lines, None)):
                return False
            self._ahead.append(further)
            n_characters += len(further[1])
            cells = pattern.findall(f'{self._delimiter}"' + further[1].rstrip("\r\n"))
            _, is_open, plain = cells[0]
            if (plain and not is_open) or n_characters > limits.CHARACTERS_AT_ONCE:
                return False
        return True

    def _is_whole_row(self, line: str) -> bool:
        """Return whether the line's tabs alone give a row of the usual width."""
        return self._delimiter == "\t" and line.count("\t") + 1 == self._width

    def _cells(self, place: str, line: str) -> list[str]:
        """Return the cells of the row that starts with `line`, which has a quote in it."""
        lines = [(place, line)]
        # Lines that were read ahead in vain are not searched again, which would take quadratic time.
        if not self._ahead:
            if self._closes_quotes(line):
                lines += self._ahead
            elif self._ahead and self._delimiter not in _NOT_PUNCTUATION:
                mend = 'Put a cell in " ", and double each " inside it.'
                raise InputError(place, "a quote opens here, and does not close at the end of a cell.", mend)
        cells = split_line("".join(text for _, text in lines), self._delimiter)
        # Most TSV is not quoted at all, so two quotes in it may pair up by chance.
        if (lines[1:] or len(cells) != self._width) and all(self._is_whole_row(text) for _, text in lines):
            return split_line(line, self._delimiter, quotes_hold_delimiters=False)
        if lines[1:]:
            self._ahead.clear()
        return cells

    def __iter__(self) -> Iterator[Row]:
        """Yield each row, empty ones too."""
        while found := self._ahead.popleft() if self._ahead else next(self._lines, None):
            place, line = found[0], found[1].lstrip("\ufeff")
            cells = self._cells(place, line) if '"' in line else split_line(line, self._delimiter)
            yield Row(place, cells, line.rstrip("\r\n"))


class Column(NamedTuple):
    """Says which headings name a column that a reader wants."""

    names: Sequence[str]  # the best first
    # Matches further headings, as words in lower case: DiseaseID and disease_id are both "disease id".
    pattern: str | None = None
    is_needed: bool = False  # whether a row that lacks it is data, whatever matches a pattern there
    may_repeat: bool = False


Columns = Mapping[str, Column]  # by their roles. A heading goes to the first whose pattern it matches


def heading_key(heading: str) -> str:
    """Return a heading in the form in which it is compared: "Term ID" and "term_id" give "termid"."""
    return re.sub(r"[\W_]+", "", heading.casefold()) or heading.strip()


def find_heading(headings: Sequence[str], *names: str) -> int | None:
    """Return the index of the heading that is the earliest of `names`, exactly or by `heading_key`."""
    keys = list(map(heading_key, headings))
    for name in names:
        if name in headings or heading_key(name) in keys:
            return headings.index(name) if name in headings else keys.index(heading_key(name))
    return None


def find_columns(headings: Sequence[str], wanted: Columns) -> dict[str, list[int]]:
    """Return the indexes of the columns for each `wanted` role: by its names, and else by its pattern."""
    named = {role: find_heading(headings, *column.names) for role, column in wanted.items()}
    found = {role: [] if index is None else [index] for role, index in named.items()}
    patterns = {role: re.compile(column.pattern) for role, column in wanted.items() if column.pattern}
    for index, heading in enumerate(one[:_LONGEST_HEADING] for one in headings if patterns):
        forms = " ".join(_HEADING_WORD.findall(heading)).lower(), heading_key(heading)
        role = next((role for role, own in patterns.items() if any(map(own.fullmatch, forms))), None)
        if role and index not in named.values() and (wanted[role].may_repeat or not found[role]):
            found[role].append(index)
    return found


def is_filled(cells: Sequence[str]) -> bool:
    """Return whether any of the cells holds more than spaces."""
    return bool("".join(cells).strip())


@dataclass(frozen=True)
class Table:
    """A table's headings, and the rows below them, which can be read once."""

    headings: list[str]  # empty if it has none
    place: str  # of the headings, or else of the first line
    delimiter: str
    raw_rows: Iterator[Row]  # of any width, empty ones too
    columns: Mapping[str, Sequence[int]]  # as `find_columns` gives them

    def column(self, role: str) -> int | None:
        """Return the index of the first column that the headings give this role, or None."""
        return next(iter(self.columns.get(role, ())), None)

    def padded(self, row: Row) -> list[str]:
        """Return the row with a cell for each heading. Raise if it has a filled cell beyond them."""
        width = len(self.headings) or len(row.cells)
        if is_filled(row.cells[width:]):
            mend = f'Put a cell that holds {self.delimiter!r} in " ".'
            raise InputError(row.place, f"{len(row.cells)} cells are under {width} columns.", mend)
        return row.cells[:width] + [""] * (width - len(row.cells))


def _count_known(cells: Sequence[str], wanted: Columns) -> int:
    """Return how many of the cells are headings of the `wanted` columns."""
    keys = {heading_key(name) for column in wanted.values() for name in column.names}
    n_named, found = len(keys.intersection(map(heading_key, cells))), find_columns(cells, wanted)
    is_complete = all(found[role] for role, column in wanted.items() if column.is_needed)
    return max(n_named, sum(map(len, found.values()))) if is_complete else n_named


def _as_headings(line: str, wanted: Columns, delimiters: str) -> tuple[int, list[str], str]:
    """Return the most `wanted` headings that a delimiter finds in the line, the cells, and that delimiter."""
    ways = []
    for delimiter in delimiters:
        cells = [cell.strip() for cell in split_line(line.lstrip("\ufeff"), delimiter)]
        ways.append((_count_known(cells, wanted), cells, delimiter if len(cells) > 1 else NO_DELIMITER))
    return max(ways, key=lambda way: (way[0], len(way[1])))


def _usual_width(lines: Sequence[str], delimiter: str) -> tuple[int, int]:
    """Return how many of the lines have the commonest number of cells above one, and that number."""
    widths = Counter(len(split_line(line, delimiter)) for line in lines if delimiter in line)
    width, count = widths.most_common(1)[0] if widths else (1, 0)
    return count, width


def _without_headings(
    head: list[Line], rest: Iterator[Line], delimiters: str, is_data: Callable[[list[str]], bool], place: str
) -> Table:
    """Return a table whose rows start at once, with the delimiter that best explains its first lines."""
    lines = [line for _, line in head]

    def fit(delimiter: str) -> tuple[int, int]:
        """Rate a delimiter by the rows that it makes into data, and then by those of the usual width."""
        return sum(is_data(split_line(line, delimiter)) for line in lines), _usual_width(lines, delimiter)[0]

    delimiter = max(delimiters.replace("|", "") or "|", key=fit)
    rows = _RowReader(chain(head, rest), delimiter, _usual_width(lines, delimiter)[1])
    return Table([], head[0][0] if head else place, delimiter, iter(rows), {})


def _without_repeats(rows: Iterable[Row], headings: list[str], source: Source) -> Iterator[Row]:
    """Yield the rows but those that repeat two or more headings, as where files were joined."""
    for row in rows:
        if headings[1:] and row.cells == headings:
            source.note("Rows that repeat the headings, left out", row.place)
        else:
            yield row


def _without_fence(lines: Iterator[Line]) -> Iterator[Line]:
    """Return the lines, without Markdown's ``` around a table that was pasted."""
    first = list(islice(lines, 1))
    if first and _FENCE.fullmatch(first[0][1]):
        return (line for line in lines if line[1].strip() != "```")
    return chain(first, lines)


def read_table(
    source: Source,
    wanted: Columns,
    *,
    needs_headings: bool = False,
    is_data: Callable[[list[str]], bool] = lambda cells: False,
) -> Table:
    """Return the table in a CSV or TSV file. Its headings are the first row to name a `wanted` column.

    Rows above that are a title, and are left out with a note. So that a row of data is not taken for the
    headings, they must be two known ones or wider than each row above, unless `needs_headings`; and no row up
    to them may be one for which `is_data` holds. No line is read before it is needed, so a pipe will do.
    """
    lines = _without_fence(source.lines(keep_ends=True))
    delimiters = ",;\t|" if source.file.suffix == ".csv" else _DELIMITERS
    above: list[Line] = []
    for place, line in islice(lines, _LINES_FOR_THE_HEADINGS):
        if not above and (named := _NAMED_DELIMITER.fullmatch(line)):
            delimiters = named[1]
            continue
        n_known, cells, delimiter = _as_headings(line, wanted, delimiters)
        title = [split_line(text, delimiter) for _, text in above] if n_known else []
        widths = [sum(map(bool, row)) for row in title if any(row)]
        is_widest = len(widths) <= TITLE_ROWS and max(widths, default=0) < sum(map(bool, cells))
        if (
            n_known
            and (n_known > 1 or is_widest or needs_headings)
            and not any(map(is_data, [*title, cells]))
        ):
            for (where, _), row in zip(above, title, strict=True):
                if is_filled(row):
                    source.note("Rows above the headings, left out", where)
            rows = _without_repeats(_RowReader(lines, delimiter, len(cells)), cells, source)
            return Table(cells, place, delimiter, rows, find_columns(cells, wanted))
        if isinstance(source.file.path, InMemory):  # whose first row is always its headings
            needed_first = sorted(wanted.values(), key=lambda column: not column.is_needed)
            mend = f"Name the columns like: {', '.join(column.names[0] for column in needed_first)}."
            raise InputError(source.file, f"has the columns {cells}.", mend, colon=False)
        above.append((place, line))
    return _without_headings(above, lines, delimiters, is_data, f"{source.file}:1")
