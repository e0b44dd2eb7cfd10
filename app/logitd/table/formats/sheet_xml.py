"""What an xlsx workbook's XML says and fastexcel does not: number formats, merged cells, formulas."""

import posixpath
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple
from xml.etree import ElementTree

from logitd.table.values.units import HOURS_FIRST, MINUTES_FIRST, PERCENT

_CELL = rb"<(?:\w+:)?c(?=[\s>/])"
_ADDRESS = rb"""\sr=["']([A-Za-z]+)(\d{1,18})"""
_FORMULA = rb"<(?:\w+:)?f\b[^<>]*(?:/>|>[^<]*</[\w:]+>)\s*"
_FILLED_CELL = re.compile(_CELL + rb"(?:[^<>]*?" + _ADDRESS + rb")?[^<>]*(?<!/)>(?!\s*</)")
_ROW_OR_CELL = re.compile(rb"<(?:\w+:)?(row|c)(?=[\s>/])(?=[^<>]*?\sr=[\"']([A-Za-z]*)(\d{1,18}))?")
_ERROR_TYPE = re.compile(rb"(" + _CELL + rb"""[^<>]*?\st=["'])e(?=["'])""")
_NUMBER_TYPE = re.compile(rb"""\st=["']n["']""")
_ANY_FORMULA = re.compile(rb"</(?:\w+:)?f>")
_STORED_VALUE = rb"(<(?:\w+:)?(?:v|is)\b[^<>]*>([^<]*))?"
_FORMULA_CELL = re.compile(rb"%b(?=[^<>]*?%b)([^<>]*)>\s*%b%b" % (_CELL, _ADDRESS, _FORMULA, _STORED_VALUE))
_MERGED = re.compile(rb"""mergeCell\s+ref=["']([A-Za-z]+)(\d{1,18}):([A-Za-z]+)(\d{1,18})""")
# In a number format: quoted text, an escaped or padding character, and a colour, condition or locale.
_NOT_A_PLACEHOLDER = re.compile(r'"[^"]*"|[\\_*].|\[(?![hms]+\])[^\]]*\]|am/pm|a/p')
_BUILT_IN = {9: "0%", 10: "0%", 45: "mm:ss", 47: "mm:ss"} | dict.fromkeys([18, 19, 20, 21, 46], "h:mm")
_CHUNK_BYTES = 2**20

Styles = dict[str, list[int]]  # by unit, the numbers of the cell styles that show a number in it


class CellAddress(NamedTuple):
    row: int  # both from 1
    column: int

    @classmethod
    def of(cls, letters: bytes, digits: bytes) -> "CellAddress":
        return cls(int(digits), _column_number(letters))

    def __str__(self) -> str:
        letters, rest = "", self.column
        while rest:
            rest, letter = divmod(rest - 1, 26)
            letters = chr(ord("A") + letter) + letters
        return f"{letters}{self.row}"


@dataclass(frozen=True)
class Sheet:
    name: str
    is_visible: bool
    member: str  # its file in the archive
    n_cells: int  # that hold something
    rows: list[int]  # that have such cells, in order
    columns: list[int]


def find_sheets(archive: zipfile.ZipFile) -> list[Sheet]:
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    members = {name.lower(): name for name in archive.namelist()}
    sheets = []
    for entry in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
        target = next(targets.get(link, "") for key, link in entry.items() if key.endswith("}id"))
        path = posixpath.normpath(posixpath.join("/xl", target.removeprefix("xl/")))
        if member := members.get(path[1:].lower()):
            is_visible = entry.get("state", "visible") == "visible"
            sheets.append(Sheet(entry.attrib["name"], is_visible, member, *_filled(archive.read(member))))
    return sheets


def find_styles(archive: zipfile.ZipFile) -> Styles:
    styles: Styles = {PERCENT: [], HOURS_FIRST: [], MINUTES_FIRST: []}
    if "xl/styles.xml" not in archive.namelist():
        return styles
    root = ElementTree.fromstring(archive.read("xl/styles.xml"))
    custom = {e.get("numFmtId", ""): e.get("formatCode", "") for e in root.iterfind("{*}numFmts/{*}numFmt")}
    codes = {str(number): code for number, code in _BUILT_IN.items()} | custom
    for number, style in enumerate(root.iterfind("{*}cellXfs/{*}xf")):
        code = _NOT_A_PLACEHOLDER.sub("", codes.get(style.get("numFmtId", ""), "").lower())
        if "%" in code:
            styles[PERCENT].append(number)
        elif re.search(r"[hs]|\[m", code) and not re.search("[dy]", code):
            styles[HOURS_FIRST if "h" in code else MINUTES_FIRST].append(number)
    return styles


def with_addresses(xml: bytes) -> bytes:
    """The sheet with an address on every cell. Without one, a cell follows the one before it."""
    last = CellAddress(0, 0)

    def addressed(tag: re.Match[bytes]) -> bytes:
        nonlocal last
        if tag[1] == b"row":
            last = CellAddress(int(tag[3] or last.row + 1), 0)
        elif tag[2]:
            last = CellAddress.of(tag[2], tag[3])
        else:
            last = CellAddress(last.row, last.column + 1)
            return tag[0] + f' r="{last}"'.encode()
        return tag[0]

    return _ROW_OR_CELL.sub(addressed, xml)


def as_csv_has_it(xml: bytes, styles: Styles) -> tuple[bytes, Counter[tuple[int, str]]]:
    """The sheet with errors and times as text. fastexcel reads #N/A as empty, and 9:30 as a day in 1899.

    Also, by column and unit, how many numbers are shown in a unit that their text does not tell.
    """
    if (first := _FILLED_CELL.search(xml)) and first[1] is None:
        xml = with_addresses(xml)
    if b't="e"' in xml or b"t='e'" in xml:  # far quicker than the pattern
        xml = _ERROR_TYPE.sub(rb"\1str", xml)
    shown = Counter[tuple[int, str]]()
    for unit in filter(styles.get, (PERCENT, MINUTES_FIRST)):
        by_letters = Counter(cell["letters"] for cell in _numbers_in(styles[unit]).finditer(xml))
        shown.update({(_column_number(letters), unit): count for letters, count in by_letters.items()})
    times = styles[HOURS_FIRST] + styles[MINUTES_FIRST]
    return _numbers_in(times).sub(_as_time, xml) if times else xml, shown


def merged_ranges(xml: bytes) -> Iterator[tuple[CellAddress, CellAddress]]:
    """The first and the last cell of each."""
    for found in _MERGED.finditer(xml):
        yield CellAddress.of(*found.group(1, 2)), CellAddress.of(*found.group(3, 4))


def formulas_without_value(xml: bytes, awaits_calculation: bool) -> list[CellAddress]:
    """Programs that cannot calculate store no value, or store 0 throughout and ask for a calculation."""
    if b"f>" not in xml or not _ANY_FORMULA.search(xml):
        return []
    lacking, zeros, has_result = [], [], False
    for cell in _FORMULA_CELL.finditer(xml):
        letters, digits, attributes, stored, value = cell.groups(b"")
        is_text = b"str" in attributes.lower()  # which may well be empty
        if not (value or (stored and is_text)):
            lacking.append(CellAddress.of(letters, digits))
        elif value != b"0":
            has_result = True
        elif awaits_calculation and not has_result:
            zeros.append(CellAddress.of(letters, digits))
    return lacking if has_result else sorted(lacking + zeros)


def awaits_calculation(archive: zipfile.ZipFile) -> bool:
    return bool(re.search(rb"""fullCalcOnLoad=["'](?:1|true)""", archive.read("xl/workbook.xml")))


def filled_cells(xml: bytes) -> Iterator[CellAddress]:
    return (CellAddress.of(*cell.groups()) for cell in _FILLED_CELL.finditer(with_addresses(xml)))


def _filled(xml: bytes) -> tuple[int, list[int], list[int]]:
    """The count, rows and columns of the cells that hold something. A chunk at a time, to spare memory."""
    n_cells, rows, columns, start = 0, set[bytes](), set[bytes](), 0
    while start < len(xml):
        end = xml.find(b"row>", start + _CHUNK_BYTES) + 1 or len(xml)
        if cells := _FILLED_CELL.findall(xml, start, end):
            letters, numbers = zip(*cells, strict=True)
            columns.update(letters)
            rows.update(numbers)
        n_cells, start = n_cells + len(cells), end
    if b"" in rows:
        return _filled(with_addresses(xml))
    return n_cells, sorted(set(map(int, rows))), sorted(set(map(_column_number, columns)))


def _numbers_in(styles: list[int]) -> re.Pattern[bytes]:
    """Matches a cell that has one of these styles, up to the end of its number."""
    numbers = "|".join(map(str, styles)).encode()
    return re.compile(
        rb"""(?P<tag>%b(?=[^<>]*?\ss=["'](?:%b)["'])""" % (_CELL, numbers)
        + rb"""(?=[^<>]*?\sr=["'](?P<letters>[A-Za-z]+))"""
        + rb"""(?![^<>]*\st=["'][^n])[^<>]*)(?P<between>>\s*(?:%b)?<(?:\w+:)?v>)""" % _FORMULA
        + rb"(?P<number>-?\d*\.?\d+(?:[eE](?:-\d+|\+?\d\d?))?)(?=<)"
    )


def _as_time(cell: re.Match[bytes]) -> bytes:
    days = float(cell["number"])
    seconds, milliseconds = divmod(round(abs(days) * 86_400_000), 1000)
    text = f"{'-' if days < 0 else ''}{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    text += f".{milliseconds:03}".rstrip(".0")
    return _NUMBER_TYPE.sub(b"", cell["tag"]) + b' t="str"' + cell["between"] + text.encode()


def _column_number(letters: bytes) -> int:
    return sum(26**place * (letter - ord("@")) for place, letter in enumerate(letters.upper()[:8][::-1]))
