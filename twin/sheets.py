"""Tables as people save them: CSV with any separator and decimal mark, or xlsx."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from twin.errors import InputError, LimitError
from twin.files import check_readable, read_text
from twin.units import FloatArray

MAX_SHEET_BYTES, MAX_SHEET_ROWS = 200_000_000, 1_000_000
_HEADER_WITHIN_ROWS = 50
_BLANK = {"", "na", "n/a", "nan", "null", "none", "-", "#n/a"}
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ".,"}
_UNITS = {"m", "metres", "meters", "deg", "degrees", "db", "dbm", "hz", "mhz", "ghz"}
_TOTALS = {"total", "totals", "subtotal", "grand total", "sum", "average", "mean"}

Row = tuple[int, list[str]]  # the line in the file, and the cells
Vocabulary = Mapping[str, Sequence[str]]  # a column's name here, and what people call it


def _words(heading: str) -> tuple[str, str]:
    """A heading's name and its unit: "Height (m)" gives height and m."""
    words = re.findall(r"[^\W_]+", heading.lower())
    unit = words.pop() if len(words) > 1 and words[-1] in _UNITS else ""
    return "".join(words), unit


def _bare(cell: str) -> str:
    """A number without its spacing, and without a unit that is the one expected anyway."""
    plain = unicodedata.normalize("NFKC", cell).replace("−", "-")
    return re.sub(r"[\s'’]|(°|deg|m|dBm?|Hz)$", "", plain)


def _is_data(cells: list[str]) -> bool:
    """Not a comment, a row of units or a spreadsheet's total."""
    filled = [cell.lower() for cell in cells if cell]
    is_remark = len(filled) == 1 and filled[0].startswith(("#", "```"))
    bare = {cell.strip("()[]:") for cell in filled}
    return not (is_remark or bare <= {"m", "deg", "°", "db", "dbm", "hz", "-"} or bare & _TOTALS)


@dataclass(frozen=True)
class Sheet:
    """Columns of text, under the names that the vocabulary gives them."""

    path: Path
    lines: list[int]
    columns: dict[str, list[str]]
    units: dict[str, str]
    numeric: frozenset[str]
    separator: str

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def fail(self, row: int, problem: str) -> InputError:
        """An error that names the file and the line."""
        return InputError(f"{self.path}, line {self.lines[row]}: {problem}")

    @cached_property
    def _decimal_marks(self) -> set[str]:
        """The marks that some number in the table can only be using as its decimal point."""
        marks = set()
        for name in self.numeric & self.columns.keys():
            for cell in map(_bare, set(self.columns[name])):
                mark = "." if cell.rfind(".") > cell.rfind(",") else ","
                if mark in cell and not _GROUPED[mark].fullmatch(cell):
                    marks.add(mark)
        return marks

    def _number(self, cell: str) -> float:
        cell = _bare(cell)
        mark = "." if cell.rfind(".") > cell.rfind(",") else ","
        other = "," if mark == "." else "."
        if _GROUPED[mark].fullmatch(cell):
            if cell.count(mark) > 1 or self._decimal_marks == {other}:
                return float(cell.replace(mark, ""))
            usual = "," if self.separator == ";" else "."
            if self._decimal_marks != {mark} and (self._decimal_marks or mark != usual):
                raise ValueError("could be a decimal or thousands. Write it without grouping")
        whole = cell.rpartition(mark)[0]
        try:
            if other not in whole or _GROUPED[other].fullmatch(whole):
                return float(cell.replace(other, "").replace(mark, "."))
        except ValueError:
            pass
        raise ValueError("is not a number")

    def numbers(self, name: str, default: float | None = None) -> FloatArray:
        """A column of finite numbers. Blank cells, or no such column, need a `default`."""
        values = np.empty(len(self.lines))
        for row, cell in enumerate(self.columns.get(name, [""] * len(values))):
            if cell.lower() in _BLANK and default is not None:
                values[row] = default
                continue
            try:
                values[row] = self._number(cell)
                if not np.isfinite(values[row]):
                    raise ValueError("is not a finite number")
            except ValueError as error:
                problem = f'"{cell:.40}" {error}' if cell else "is missing"
                raise self.fail(row, f"{name} {problem}.") from None
        return values


def _readings(path: Path) -> Iterator[tuple[str, Iterable[Row]]]:
    """The file's rows under each separator, or for each worksheet."""
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        import openpyxl

        check_readable(path, MAX_SHEET_BYTES)
        book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
        for sheet in book.worksheets:
            rows = ([_cell_text(cell) for cell in row] for row in sheet.values)
            yield "", enumerate(rows, 1)
        return
    text = read_text(path, MAX_SHEET_BYTES)
    for separator in ",;\t| ":
        reader = csv.reader(
            io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True
        )
        yield separator, ((r.line_num, row) for r in [reader] for row in r)


def _cell_text(cell: object) -> str:
    # The exponent keeps a true number such as 1.234 from looking like grouped digits.
    if isinstance(cell, float) and _GROUPED["."].fullmatch(str(cell)):
        return f"{cell}e0"
    return "" if cell is None else str(cell)


def read_sheet(
    path: Path, vocabulary: Vocabulary, is_header: Callable[[set[str]], bool], needs: str
) -> Sheet:
    """The table under the first row that `is_header` accepts; `needs` says what that takes."""
    names = {alias: name for name, aliases in vocabulary.items() for alias in (name, *aliases)}
    try:
        for separator, rows in _readings(path):
            stripped = ((line, [cell.strip() for cell in cells]) for line, cells in rows)
            filled = (row for row in stripped if any(row[1]))
            for _, cells in islice(filled, _HEADER_WITHIN_ROWS):
                headings = [(names.get(word, word), unit) for word, unit in map(_words, cells)]
                if is_header({name for name, _ in headings}):
                    body = [row for row in islice(filled, MAX_SHEET_ROWS + 1) if row[1] != cells]
                    return _sheet(path, headings, body, frozenset(vocabulary), separator)
    except (csv.Error, BadZipFile, KeyError) as error:
        raise InputError(f"{path}: it is damaged, or not a CSV or xlsx table ({error}).") from error
    raise InputError(f"{path}: no header row was found. The table needs {needs}.")


def _sheet(
    path: Path,
    headings: list[tuple[str, str]],
    body: list[Row],
    known: frozenset[str],
    separator: str,
) -> Sheet:
    if len(body) > MAX_SHEET_ROWS:
        raise LimitError(f"{path}: it has more rows than the limit of {MAX_SHEET_ROWS:,}.")
    body = [row for row in body if _is_data(row[1])]
    if not body:
        raise InputError(f"{path}: it has a header and no rows.")
    names = [name for name, _ in headings]
    for name in known:
        if names.count(name) > 1:
            raise InputError(f"{path}: two columns both mean {name}. Remove or rename one.")
        for other in names:
            if other != name and re.fullmatch(f"{name}(ft|feet|cm|mm|km|in|rad)", other):
                raise InputError(
                    f"{path}: {name} is in {other[len(name) :]}. Use metres and degrees."
                )
    for line, cells in body:
        if any(cells[len(names) :]):
            raise InputError(
                f"{path}, line {line}: it has {len(cells)} values under {len(names)} headings. "
                "With decimal commas, separate the values with semicolons."
            )
    columns = {
        name: [cells[i] if i < len(cells) else "" for _, cells in body]
        for i, name in enumerate(names)
        if name
    }
    return Sheet(path, [line for line, _ in body], columns, dict(headings), known, separator)
