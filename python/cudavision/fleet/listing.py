"""Reads SOURCES: URIs and paths, one a line or in a table with names."""

import csv
import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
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
    text = charset_normalizer.from_bytes(content, cp_isolation=encodings, threshold=1).best()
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


def is_one_uri(cells: list[str]) -> bool:
    """Passwords and queries hold commas and semicolons too."""
    rest = "".join(cells[1:])
    return bool(SCHEME.match(cells[0]) and re.search("[@=&]", rest) and "://" not in rest)


def columns_headed(headings: list[str], known: str) -> list[int]:
    """Those whose heading has a known word, the best first."""
    spaced = [re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).lower() for heading in headings]
    fits = [
        (rank, len(words), column)
        for column, words in enumerate(re.findall("[a-z]+", heading) for heading in spaced)
        for rank, word in enumerate(known.split())
        if word in words or f"{word}s" in words
    ]
    return list(dict.fromkeys(column for *_, column in sorted(fits)))


class Listing:
    """Its errors name a line but do not repeat it, as it may hold a password."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.folders = [path.absolute().parent, Path.cwd()] if path.is_file() else [Path.cwd()]
        self.lines = []
        for number, text in enumerate(re.split(r"\r\n?|\n", read_text(path)), 1):
            if len(text) > MOST_LINE_LENGTH:
                raise self.error(number, f"It is over {MOST_LINE_LENGTH} characters long.")
            # Comments, Excel's `sep=;`, and the empty rows of a spreadsheet.
            if not re.fullmatch(rf"#.*|\"?sep=.\"?|[\s\"{DELIMITERS}]*", trim(text)):
                self.lines.append(Line(number, text))

    def error(self, line: int, problem: str) -> CudavisionError:
        return CudavisionError(f"{self.path}, line {line}: {problem}")

    def entries(self) -> Iterator[Entry]:
        if heading := self.find_heading():
            return self.entries_under(*heading)
        return map(self.entry_without_heading, self.lines)

    def find_file(self, cell: str) -> str | None:
        for folder in self.folders:
            for spelling in dict.fromkeys([cell, cell.replace("\\", "/")]):
                path = folder / os.path.expanduser(spelling)  # noqa: PTH111, as pathlib's can raise
                if os.path.isfile(path):  # noqa: PTH113, likewise
                    return str(path)
        return None

    def entry(self, line: int, cell: str, name: str) -> Entry:
        if not SCHEME.match(cell):
            cell = self.find_file(cell) or str(self.folders[0] / cell)
        return Entry(line, cell, name)

    def likeness(self, cell: str) -> Likeness:
        if SCHEME.match(cell) or self.find_file(cell):
            return Likeness.CERTAIN
        return Likeness.PATH if PATH.search(cell) else Likeness.NONE

    def find_heading(self) -> tuple[int, str] | None:
        """Its place among the lines, and its delimiter. What stands above it is a title."""
        candidates = []
        may_be_below_a_file = False
        for place, (_, text) in enumerate(self.lines[:MOST_TITLE_LINES]):
            splits = {delimiter: split(text, delimiter) for delimiter in DELIMITERS}
            likeness = max(self.likeness(cell) for cells in splits.values() for cell in cells)
            if likeness == Likeness.CERTAIN or "://" in text:
                break
            may_be_below_a_file |= likeness == Likeness.PATH
            delimiter = max(splits, key=lambda each: (len(splits[each]), each in text))
            cells = splits[delimiter]
            is_known = bool(columns_headed(cells, SOURCE_WORDS)) and not re.search(r"\d", text)
            is_table = len(cells) > 1
            if not likeness and is_known + is_table > may_be_below_a_file:
                candidates.append((is_table, is_known, place, delimiter))
        return max(candidates)[2:] if candidates else None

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
        source = self.source_column(heading.number, headings, [*rows.values()][:100])
        names = [column for column in columns_headed(headings, NAME_WORDS) if column != source]
        names += [1 - source] * (len(headings) == 2)
        for number, cells in rows.items():
            if not cells[source]:
                raise self.error(number, f'It has nothing under "{headings[source]}".')
            yield self.entry(number, cells[source], cells[names[0]] if names else "")

    def rows(self, lines: list[Line], delimiter: str) -> Iterator[tuple[int, list[str]]]:
        """A quoted cell, such as a note, can go on over several lines."""
        texts = (f"{text}\n" for _, text in lines)
        rows = csv.reader(texts, delimiter=delimiter, skipinitialspace=True)
        first = 0
        unclosed = "A quotation mark is not closed."
        try:
            for cells in rows:
                if "".join(text for _, text in lines[first : rows.line_num]).count('"') % 2 and any(
                    "\n" in cell for cell in cells
                ):
                    raise self.error(lines[first].number, unclosed)
                yield lines[first].number, trim_row(cells)
                first = rows.line_num
        except csv.Error as error:
            raise self.error(lines[first].number, unclosed) from error

    def source_column(self, line: int, headings: list[str], rows: list[list[str]]) -> int:
        """By what the columns hold, so that headings may be in any language."""
        scores = [sum(map(self.likeness, column)) for column in zip(*rows, strict=True)]
        headed = columns_headed(headings, SOURCE_WORDS)
        best = [column for column in headed if headings[column].lower() == "uri"]
        best = best or [column for column, score in enumerate(scores) if score == max(scores)]
        if len(best) > 1:
            best = [column for column in headed if column in best]
        if not best:
            raise self.error(line, 'It is unclear which column has the sources. Head it "uri".')
        return best[0]

    def entry_without_heading(self, line: Line) -> Entry:
        whole = trim(line.text)
        for delimiter in "" if self.find_file(whole) else DELIMITERS:
            cells = [cell for cell in split(line.text, delimiter) if cell]
            if delimiter not in whole or is_one_uri(cells):
                continue
            likeness = [*map(self.likeness, cells)]
            if len(cells) > 1 and not any(likeness):
                continue
            if len(cells) > 2 or likeness.count(max(likeness)) > 1:
                raise self.error(line.number, f"It is not just a source and a name. {ADD_HEADINGS}")
            source = cells.pop(likeness.index(max(likeness)))
            if "://" in source and not SCHEME.match(source):
                continue
            return self.entry(line.number, source, "".join(cells))
        if "://" in whole and not re.fullmatch(rf"file://.*|{SCHEME.pattern}\S*", whole, re.I):
            problem = "Put a comma between a name and its URI, and write a URI's spaces as %20."
            raise self.error(line.number, problem)
        return self.entry(line.number, whole, "")
