"""Reads SOURCES: URIs and paths, one a line or in a table with names."""

import csv
import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import charset_normalizer

from cudavision.errors import CudavisionError

MOST_BYTES = 64 << 20
MOST_LINE_LENGTH = 16384
MOST_TITLE_LINES = 20
DELIMITERS = "\t;,|"
SCHEME = re.compile(r"[a-z][a-z0-9+.-]*://", re.IGNORECASE)
PATH = re.compile(r"^(/|~/|\.\.?[/\\]|[a-z]:\\)|\.(?=\d*[a-z])[a-z0-9]{2,5}$", re.IGNORECASE)
# Words in a heading, the most telling first.
SOURCE_WORDS = "uri url rtsp path source file filename address link video clip stream camera"
NAME_WORDS = "name id camera label title stream"
LOGIN_HEADING = re.compile("user|login|pass|pwd|token|key|secret", re.IGNORECASE)
# A cell with this is some address, however mistyped, and no heading.
ADDRESS_PART = re.compile(r"\S/\S|@|\d\.\d+\.\d+\.\d")
# Comments, Excel's `sep=;`, and a spreadsheet's empty rows. "#1 Gate" and "#,name" are cells.
BLANK = re.compile(rf"#(?![\d{DELIMITERS}]).*|\"?sep=.\"?|[\s\"{DELIMITERS}]*")
ADD_HEADINGS = "Start the list with a line of headings, such as name,uri."


@dataclass(frozen=True, repr=False)  # it may hold a password
class Entry:
    line: int
    address: str  # a URI, or an absolute path
    name: str


class Line(NamedTuple):
    number: int
    text: str


class Likeness(IntEnum):
    """Of a cell to a source."""

    NONE = 0
    PATH = 1
    CERTAIN = 2  # a URI, or a file that exists


def read_text(path: Path) -> str:
    if path.is_dir():
        raise CudavisionError(
            f"{path} is a folder. List its videos, as with: find FOLDER -name '*.mp4' > list.txt"
        )
    with sys.stdin.buffer if str(path) == "-" else path.open("rb") as file:
        content = file.read(MOST_BYTES + 1)
    if len(content) > MOST_BYTES:
        raise CudavisionError(f"{path} is over {MOST_BYTES >> 20} MiB. Give a list of sources.")
    encodings = ["utf_8", "utf_16", "cp1252"]
    readings = charset_normalizer.from_bytes(content, cp_isolation=encodings, threshold=1)
    # Its own choice goes by the language, which a short list does not show.
    in_utf_8 = (each for each in readings if "utf_8" in each.could_be_from_charset)
    text = next(in_utf_8, readings.best())
    if text is None or "\0" in str(text):
        raise CudavisionError(
            f"{path} is not UTF-8 text. List the sources one a line, or save a table as CSV."
        )
    return str(text)


def trim(cell: str) -> str:
    cell = cell.strip().strip("\ufeff\u200b\x1a").strip()
    is_quoted = re.fullmatch(r"\"[^\"]*\"|'[^']*'|\u201c.*\u201d", cell)
    return cell[1:-1].strip() if is_quoted else cell


def trim_row(cells: list[str]) -> list[str]:
    """Without the empty cells at its end."""
    cells = [*map(trim, cells)]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def split(text: str, delimiter: str) -> list[str]:
    return trim_row(next(csv.reader([text], delimiter=delimiter, skipinitialspace=True)))


def is_one_uri(cells: list[str], delimiter: str) -> bool:
    """Passwords and queries hold commas and semicolons too."""
    rest = "".join(cells[1:])
    goes_on = delimiter != "\t" and re.fullmatch(r"\S*[@=]\S*", rest) and "://" not in rest
    return bool(goes_on and SCHEME.match(cells[0]))


def words_of(heading: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).lower()
    return [word.removesuffix("s") for word in re.findall("[a-z]+", spaced)]


def columns_headed(headings: list[str], known: str) -> list[int]:
    """Those whose heading has a known word, the best first."""
    ranked = words_of(known)
    fits = [
        (len(set(words) - set(ranked)), ranked.index(word), column)
        for column, words in enumerate(map(words_of, headings))
        for word in words
        if word in ranked and not LOGIN_HEADING.search(headings[column])
    ]
    return list(dict.fromkeys(column for *_, column in sorted(fits)))


def name_column(headings: list[str], rows: list[list[str]], source: int) -> int | None:
    for column in columns_headed(headings, NAME_WORDS):
        if column != source:
            return column
    if len(headings) != 2:
        return None
    # It may be a heading in another language, but also an index, a length or a password.
    other = 1 - source
    has_words = any(re.search(r"[^\W\d]", cells[other]) for cells in rows)
    is_plausible = has_words and headings[other] and not LOGIN_HEADING.search(headings[other])
    return other if is_plausible else None


class Listing:
    """Its errors name a line but do not repeat it, as it may hold a password."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.folders = [path.absolute().parent, Path.cwd()] if path.is_file() else [Path.cwd()]
        self.find_file = lru_cache(16)(self.look_for_file)
        self.lines = []
        for number, text in enumerate(re.split(r"\r\n?|\n", read_text(path)), 1):
            if len(text) > MOST_LINE_LENGTH:
                raise self.error(number, f"It is over {MOST_LINE_LENGTH} characters long.")
            if not BLANK.fullmatch(trim(text)):
                self.lines.append(Line(number, text))

    def error(self, line: int, problem: str) -> CudavisionError:
        return CudavisionError(f"{self.path}, line {line}: {problem}")

    def entries(self) -> Iterator[Entry]:
        heading = self.find_heading()
        if not heading:
            return map(self.entry_without_heading, self.lines)
        place, _ = heading
        title = ", and what is above it as a title" if place else ""
        print(f"{self.path}: line {self.lines[place].number} is read as headings{title}")
        return self.entries_under(*heading)

    def look_for_file(self, cell: str) -> str | None:
        for folder in self.folders:
            for spelling in dict.fromkeys([cell, cell.replace("\\", "/")]):
                path = folder / os.path.expanduser(spelling)  # noqa: PTH111, as pathlib's can raise
                if os.path.isfile(path):  # noqa: PTH113, likewise
                    return str(path)
        return None

    def entry(self, line: int, cell: str, name: str) -> Entry:
        if "://" not in cell:
            cell = self.find_file(cell) or str(self.folders[0] / cell)
        elif not re.fullmatch(rf"file://.*|{SCHEME.pattern}(?!.*[;,|]\w+://)\S*", cell, re.I):
            problem = "Put a comma between a name and its one URI, and write a URI's spaces as %20."
            raise self.error(line, problem)
        return Entry(line, cell, name)

    def likeness(self, cell: str) -> Likeness:
        if SCHEME.match(cell) or self.find_file(cell):
            return Likeness.CERTAIN
        return Likeness.PATH if PATH.search(cell) else Likeness.NONE

    def find_heading(self) -> tuple[int, str] | None:
        """Its place among the lines, and its delimiter. What stands above it is a title."""
        best, best_fit = None, (False, 0)
        may_be_below_a_source = False
        for place, (_, text) in enumerate(self.lines[:MOST_TITLE_LINES]):
            splits = {delimiter: split(text, delimiter) for delimiter in DELIMITERS}
            likeness = max(self.likeness(cell) for cells in splits.values() for cell in cells)
            if likeness == Likeness.CERTAIN or "://" in text:
                break
            if likeness or ADDRESS_PART.search(text):
                may_be_below_a_source = True
                continue
            delimiter = max(splits, key=lambda each: (len(splits[each]), each in text))
            is_table = len(splits[delimiter]) > 1
            known = len(columns_headed(splits[delimiter], f"{SOURCE_WORDS} {NAME_WORDS}"))
            if may_be_below_a_source and not (is_table and known):
                continue
            if (is_table or not re.search(r"\d", text)) and (is_table, known) > best_fit:
                best, best_fit = (place, delimiter), (is_table, known)
        return best

    def entries_under(self, place: int, delimiter: str) -> Iterator[Entry]:
        heading, *lines = self.lines[place:]
        headings = split(heading.text, delimiter)
        if len(headings) == 1:
            yield from map(self.entry_without_heading, lines)
            return
        rows = {number: cells for number, cells in self.rows(lines, delimiter) if cells != headings}
        for number, cells in rows.items():
            if len(cells) > len(headings):
                problem = "It has more cells than there are headings."
                raise self.error(number, f"{problem} Quote any that holds {delimiter!r}.")
            cells += [""] * (len(headings) - len(cells))
        if not rows:
            return
        sample = [*rows.values()][:100]
        source = self.source_column(heading.number, headings, sample)
        name = name_column(headings, sample, source)
        for number, cells in rows.items():
            if not cells[source]:
                raise self.error(number, f'It has nothing under "{headings[source]}".')
            ends_in_login = re.fullmatch(r"\w+://[^/@]*:[^/@]*", cells[source])
            if ends_in_login and is_one_uri(cells[source : source + 2], delimiter):
                raise self.error(
                    number, f"Quote its URI, whose password seems to hold {delimiter!r}."
                )
            yield self.entry(number, cells[source], "" if name is None else cells[name])

    def rows(self, lines: list[Line], delimiter: str) -> Iterator[tuple[int, list[str]]]:
        """A quoted cell, such as a note, can go on over several lines."""
        texts = (f"{text}\n" for _, text in lines)
        rows = csv.reader(texts, delimiter=delimiter, skipinitialspace=True)
        first = 0
        unclosed = "A quotation mark is not closed."
        try:
            for cells in rows:
                long_cells = "\n".join(cell for cell in cells if "\n" in cell)
                swallowed = long_cells.replace(delimiter, "\n").splitlines()
                if any(self.likeness(trim(part)) for part in swallowed):
                    raise self.error(lines[first].number, unclosed)
                yield lines[first].number, trim_row(cells)
                first = rows.line_num
        except csv.Error as error:
            raise self.error(lines[first].number, unclosed) from error

    def source_column(self, line: int, headings: list[str], rows: list[list[str]]) -> int:
        """By what the columns hold, so that headings may be in any language."""
        if "uri" in (lowered := [heading.lower() for heading in headings]):
            return lowered.index("uri")
        # A camera's web page or snapshot may stand beside its stream.
        scores = [
            (
                any(cell.lower().startswith("rtsp") and "://" in cell for cell in cells),
                max(map(self.likeness, cells)),
            )
            for cells in zip(*rows, strict=True)
        ]
        best = [column for column, score in enumerate(scores) if score == max(scores)]
        if len(best) > 1 and max(scores)[1] < Likeness.CERTAIN:
            headed = [column for column in columns_headed(headings, SOURCE_WORDS) if column in best]
            best = headed[:1]
        if len(best) != 1:
            raise self.error(line, 'It is unclear which column has the sources. Head it "uri".')
        return best[0]

    def entry_without_heading(self, line: Line) -> Entry:
        whole = trim(line.text)
        if self.find_file(whole):
            return self.entry(line.number, whole, "")
        splits = []
        for delimiter in DELIMITERS:
            cells = [cell for cell in split(line.text, delimiter) if cell]
            if cells and delimiter in whole and not is_one_uri(cells, delimiter):
                splits.append([(self.likeness(cell), cell) for cell in cells])
        rated = sorted(max(splits, key=lambda cells: max(cells)[0], default=[]), reverse=True)
        if not rated or (len(rated) > 1 and not rated[0][0]):
            return self.entry(line.number, whole, "")
        (likeness, source), *others = rated
        if len(others) > 1 or any(other == likeness for other, _ in others):
            raise self.error(line.number, f"It is not just a source and a name. {ADD_HEADINGS}")
        return self.entry(line.number, source, "".join(name for _, name in others))
