"""Reads SOURCES: URIs and paths, one a line or in a table with names and settings."""

import csv
import os
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from cudavision.errors import CudavisionError
from cudavision.files import as_text
from cudavision.fleet.lookup import Lookup, existing, is_folder

MOST_BYTES = 64 << 20
MOST_LINE_LENGTH = 16384
MOST_TITLE_LINES = 20
ENCODINGS = ["utf-8", "cp1252", "utf-16le", "utf-16be"]
DELIMITERS = "\t;,|"
SCHEME = re.compile(r"[a-z][a-z0-9+.-]*://", re.IGNORECASE)
RTSP = re.compile("rtsp.*://", re.IGNORECASE)
PATH = re.compile(r"^(/|~/|\.\.?[/\\]|[a-z]:\\)|\.(?=\d*[a-z])[a-z0-9]{2,5}$", re.IGNORECASE)
# Words in a heading, the most telling first.
SOURCE_WORDS = "uri url rtsp path source file filename address link video clip stream camera"
NAME_WORDS = "name id camera label title stream"
LOGIN_HEADING = re.compile("user|login|pass|pwd|token|key|secret", re.IGNORECASE)
# A cell with this is some address, however mistyped, and no heading.
ADDRESS_PART = re.compile(r"\S/\S|@|\d\.\d+\.\d+\.\d")
# Comments, Excel's `sep=;`, and a spreadsheet's empty rows. "#1 Gate" and "#,name" are cells.
BLANK = re.compile(rf"#(?![\d{DELIMITERS}]).*|\"?sep=.\"?|[\s\"{DELIMITERS}]*")
UNCLOSED = "A quotation mark is not closed."
# How much a cell is like a source. A URI, or a file that exists, is certain.
UNLIKELY, LIKELY, CERTAIN = range(3)
type Lines = list[tuple[int, str]]  # each with its number
type Row = tuple[int, list[str]]


@dataclass(frozen=True, repr=False)  # it may hold a password
class Entry:
    line: int
    address: str  # a URI, or an absolute path
    name: str
    cells: tuple[str, ...] = ()  # those under the listing's `further` headings


def read_text(path: Path, is_of_names: Callable[[str], bool] = lambda text: False) -> str:
    """`is_of_names` tells whether it holds files' own names, which are in no one encoding."""
    from bs4 import UnicodeDammit  # here, so that workers do not need it

    with sys.stdin.buffer if str(path) == "-" else path.open("rb") as file:
        content = file.read(MOST_BYTES + 1)
    if len(content) > MOST_BYTES:
        raise CudavisionError(f"{path} is over {MOST_BYTES >> 20} MiB. Give a list of sources.")
    if is_of_names(names := os.fsdecode(content)):
        return names
    # It tries these in order, after a byte-order mark. A short list is too little to guess from.
    read = UnicodeDammit(content, user_encodings=["utf-8", "cp1252"])
    text = read.unicode_markup or ""
    is_guess = read.original_encoding not in ENCODINGS or read.contains_replacement_characters
    if (text and is_guess) or "\0" in text:
        remedy = "List the sources one a line, or save a table as CSV."
        raise CudavisionError(f"{path} is not UTF-8 text. {remedy}")
    return text


def lines_of(text: str) -> list[str]:
    """`find -print0` ends each name with a zero, as a name may hold a line break."""
    return text.split("\0") if "\0" in text else re.split(r"\r\n?|\n", text)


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


def delimiter_of(heading: str) -> str:
    """Rows would mislead the sniffer, as passwords, queries and notes hold delimiters too."""
    sniffer = csv.Sniffer()
    # In a single line any delimiter fits, so this order decides unless quotation marks do.
    sniffer.preferred = sorted(DELIMITERS, key=heading.rstrip(f"{DELIMITERS} ").count, reverse=True)
    return sniffer.sniff(heading, DELIMITERS).delimiter if set(heading) & set(DELIMITERS) else ","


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
    headed = [column for column in columns_headed(headings, NAME_WORDS) if column != source]
    if headed or len(headings) != 2:
        return next(iter(headed), None)
    # It may be a heading in another language, but also an index, a length or a password.
    other = 1 - source
    has_words = any(re.search(r"[^\W\d]", cells[other]) for cells in rows)
    is_plausible = has_words and headings[other] and not LOGIN_HEADING.search(headings[other])
    return other if is_plausible else None


class Listing:
    """Its errors name a line but do not repeat it, as it may hold a password."""

    def __init__(self, path: Path, is_setting: Callable[[str], bool] = lambda _: False) -> None:
        """`is_setting` tells the headings whose columns hold neither sources nor names."""
        self.path, self.is_setting = path, is_setting
        self.further: Row = 0, []  # the headings of the other columns, once `entries` has begun
        folders = [path.absolute().parent, Path.cwd()] if path.is_file() else [Path.cwd()]
        self.lookup = Lookup([*dict.fromkeys(folders)])
        self.lines: Lines = []
        self.files: dict[int, str] = {}  # of the lines that are a file's name, whatever is in it
        texts = lines_of(read_text(path, self.is_of_names))
        left_out = 0
        for number, (text, found) in enumerate(
            zip(texts, self.lookup.listed(texts), strict=True), 1
        ):
            if len(text) > MOST_LINE_LENGTH:
                raise self.error(number, f"It is over {MOST_LINE_LENGTH} characters long.")
            if found and is_folder(found):
                left_out += 1
            elif found == path.absolute():
                pass  # as after `ls > list`
            elif found:
                self.files[number] = str(found)
                self.lines.append((number, text))
            elif not BLANK.fullmatch(trim(text)):
                self.lines.append((number, text))
        if left_out:
            print(f"{path}: lines that name a folder are left out ({left_out} of them)")

    def is_of_names(self, text: str) -> bool:
        """Whether it names a file by bytes that are no text."""
        if "\0" in text:  # as UTF-16 and videos have too
            if not text.endswith("\0") or "\0\0" in text:
                return False
            found = self.lookup.listed(name for name in lines_of(text) if len(name) > 1)
            return any(path and not is_folder(path) for path in found)
        if as_text(text) == text:
            return False
        lines = lines_of(text)
        return any(
            path or any(self.lookup.file(trim(cell)) for cell in cells if as_text(cell) != cell)
            for line, path in zip(lines, self.lookup.listed(lines), strict=True)
            if as_text(line) != line and (cells := re.split(f"[{DELIMITERS}]", line))
        )

    def error(self, line: int, problem: str) -> CudavisionError:
        return CudavisionError(f"{self.path}, line {line}: {problem}")

    def entries(self) -> Iterator[Entry]:
        lines = self.lines
        if (place := self.find_heading()) is not None:
            (number, heading), *lines = lines[place:]
            title = ", and what is above it as a title" if place else ""
            print(f"{self.path}: line {number} is read as headings{title}")
            delimiter = delimiter_of(heading)
            if len(headings := split(heading, delimiter)) > 1:
                return self.table(number, headings, delimiter, lines)
        return (self.entry_without_heading(*line) for line in lines)

    def entry(self, line: int, cell: str, name: str, cells: tuple[str, ...] = ()) -> Entry:
        if "://" not in cell:
            found = self.lookup.file(cell) or existing(cell, self.lookup.folders)
            cell = str(found or self.lookup.folders[0] / cell)
        elif not re.fullmatch(rf"file://.*|{SCHEME.pattern}(?!.*[;,|]\w+://)\S*", cell, re.I):
            problem = "Put a comma between a name and its one URI, and write a URI's spaces as %20."
            raise self.error(line, problem)
        return Entry(line, cell, as_text(name), cells)

    def likeness(self, cell: str) -> int:
        if SCHEME.match(cell) or self.lookup.file(cell):
            return CERTAIN
        return LIKELY if PATH.search(cell) else UNLIKELY

    def find_heading(self) -> int | None:
        """Its place among the lines. What stands above it is a title."""
        best, best_fit = None, (False, 0)
        may_be_below_a_source = False
        for place, (number, text) in enumerate(self.lines[:MOST_TITLE_LINES]):
            if number in self.files:
                break
            likeness = max(self.likeness(cell) for each in DELIMITERS for cell in split(text, each))
            if likeness == CERTAIN or "://" in text:
                break
            cells = split(text, delimiter_of(text))
            is_table = len(cells) > 1
            # A heading such as cudazones.lines looks like the name of a file.
            has_uri = not {"uri", "url"}.isdisjoint(map(str.lower, cells))
            if is_table and (any(map(self.is_setting, cells)) or (likeness and has_uri)):
                return place
            if likeness or ADDRESS_PART.search(text):
                may_be_below_a_source = True
                continue
            known = len(columns_headed(cells, f"{SOURCE_WORDS} {NAME_WORDS}"))
            if may_be_below_a_source and not (is_table and known):
                continue
            if (is_table or not re.search(r"\d", text)) and (is_table, known) > best_fit:
                best, best_fit = place, (is_table, known)
        return best

    def table(self, line: int, headings: list[str], delimiter: str, rest: Lines) -> Iterator[Entry]:
        rows = dict(self.rows(headings, delimiter, rest))
        if not (sample := [*rows.values()][:100]):
            return
        plain = [column for column, text in enumerate(headings) if not self.is_setting(text)]
        titles, *sample = [[cells[column] for column in plain] for cells in [headings, *sample]]
        found = self.source_column(line, titles, sample)
        named = name_column(titles, sample, found)
        source, name = plain[found], None if named is None else plain[named]
        others = [column for column in range(len(headings)) if column not in (source, name)]
        self.further = line, [headings[column] for column in others]
        for number, cells in rows.items():
            if not cells[source]:
                raise self.error(number, f'It has nothing under "{headings[source]}".')
            ends_in_login = re.fullmatch(r"\w+://[^/@]*:[^/@]*", cells[source])
            if ends_in_login and is_one_uri(cells[source : source + 2], delimiter):
                problem = f"Quote its URI, whose password seems to hold {delimiter!r}."
                raise self.error(number, problem)
            further = tuple(cells[column] for column in others)
            yield self.entry(number, cells[source], "" if name is None else cells[name], further)

    def rows(self, headings: list[str], delimiter: str, lines: Lines) -> Iterator[Row]:
        """A quoted cell, such as a note, can go on over several lines."""
        texts = (f"{text}\n" for _, text in lines)
        reader = csv.reader(texts, delimiter=delimiter, skipinitialspace=True)
        while reader.line_num < len(lines):
            number, _ = lines[reader.line_num]
            try:
                cells = next(reader)
            except csv.Error as error:
                raise self.error(number, UNCLOSED) from error
            swallowed = "\n".join(cell for cell in cells if "\n" in cell).replace(delimiter, "\n")
            if any(self.likeness(trim(part)) for part in swallowed.splitlines()):
                raise self.error(number, UNCLOSED)
            if len(cells := trim_row(cells)) > len(headings):
                problem = "It has more cells than there are headings."
                raise self.error(number, f"{problem} Quote any that holds {delimiter!r}.")
            if cells != headings:
                yield number, cells + [""] * (len(headings) - len(cells))

    def source_column(self, line: int, headings: list[str], rows: list[list[str]]) -> int:
        """By what the columns hold, so that headings may be in any language."""
        if "uri" in (lowered := [heading.lower() for heading in headings]):
            return lowered.index("uri")
        # A camera's web page or snapshot may stand beside its stream.
        scores = [
            (any(map(RTSP.match, cells)), max(map(self.likeness, cells)))
            for cells in zip(*rows, strict=True)
        ]
        best = [column for column, score in enumerate(scores) if score == max(scores)]
        if len(best) > 1 and max(scores)[1] < CERTAIN:
            best = [each for each in columns_headed(headings, SOURCE_WORDS) if each in best][:1]
        if len(best) != 1:
            raise self.error(line, 'It is unclear which column has the sources. Head it "uri".')
        return best[0]

    def entry_without_heading(self, line: int, text: str) -> Entry:
        if line in self.files:
            return Entry(line, self.files[line], "")
        whole = trim(text)
        if self.lookup.file(whole):
            return self.entry(line, whole, "")
        splits = []
        for delimiter in DELIMITERS:
            cells = [cell for cell in split(text, delimiter) if cell]
            if cells and delimiter in whole and not is_one_uri(cells, delimiter):
                splits.append([(self.likeness(cell), cell) for cell in cells])
        rated = sorted(max(splits, key=lambda cells: max(cells)[0], default=[]), reverse=True)
        if not rated or (len(rated) > 1 and not rated[0][0]):
            return self.entry(line, whole, "")
        (likeness, source), *others = rated
        if len(others) > 1 or any(other == likeness for other, _ in others):
            remedy = "Start the list with a line of headings, such as name,uri."
            raise self.error(line, f"It is not just a source and a name. {remedy}")
        return self.entry(line, source, "".join(name for _, name in others))
