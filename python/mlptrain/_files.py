"""Decodes a Parquet file or a workbook for the command, which reads the columns from standard output.

src/csv/typed_file.cpp starts this with the file's path and any --header-row, and describes what is written.
"""

import math
import re
import sys
from collections import Counter
from typing import Any

import numpy as np

from ._columns import Column, as_levels, from_arrow, objects

TOTAL = re.compile(r"\s*(sub|grand )?(totals?|summe?|gesamt|average|mean|min|max|count)\b", re.IGNORECASE)


def read_parquet(path: str) -> tuple[list[Column], str]:
    import pyarrow as pa
    import pyarrow.parquet

    table = pyarrow.parquet.read_table(path)
    # A time of day is text, so that it can join a date as it does in other files.
    fields = [each.with_type(pa.string()) if pa.types.is_time(each.type) else each for each in table.schema]
    columns = from_arrow(table.cast(pa.schema(fields)))
    stored = table.schema.pandas_metadata or {}
    declared = {each["field_name"] for each in stored.get("columns", []) if each["pandas_type"] == "categorical"}
    columns = [as_levels(column) if column.name in declared else column for column in columns]
    # pandas stores its index last. It comes first here, so that it is never the default target.
    index = [column for column in columns if column.name in stored.get("index_columns", [])]
    others = [column for column in columns if column.name not in {each.name for each in index}]
    for column in index:
        if column.name.startswith("__index_level_") and column.kind == "time":
            column.name = "index" if any(each.name == "time" for each in others) else "time"
    return [column for column in index if not column.name.startswith("__index_level_")] + others, ""


def _filled(row: list[Any]) -> list[Any]:
    return [cell for cell in row if cell is not None]


def _is_value(cell: object) -> bool:
    return cell is not None and (not isinstance(cell, str) or re.fullmatch(r"\s*[-+]?[\d.,]+\s*", cell) is not None)


def _find_header(rows: list[list[Any]]) -> tuple[int | None, int]:
    """The positions of the header, if there is one, and of the first data row."""
    with_values = [i for i, row in enumerate(rows) if any(map(_is_value, row))]
    width = Counter(len(_filled(rows[i])) for i in with_values).most_common(1)[0][0]
    used = [
        i for i in range(len(rows[0])) if 2 * sum(_is_value(rows[row][i]) for row in with_values) > len(with_values)
    ]

    def is_wide(row: list[Any]) -> bool:
        return 2 * len(_filled(row)) > width

    def is_data(row: list[Any]) -> bool:
        return is_wide(row) and 2 * sum(_is_value(row[i]) for i in used) > len(used)

    first = next((i for i in with_values if is_data(rows[i])), with_values[0])
    above = [i for i in range(first) if is_wide(rows[i]) and not any(_is_value(rows[i][column]) for column in used)]
    if not above:
        return None, first
    # Rows of units may stand between the header and the data, and the first data rows may have gaps.
    header = above[-1]
    while header - 1 in above and len(_filled(rows[header - 1])) >= len(_filled(rows[header])):
        header -= 1
    units = [i for i in range(above[-1], first) if _filled(rows[i]) and not any(map(_is_value, rows[i]))]
    return header, max([above[-1], *units]) + 1


def _holds_sums(last: list[Any], rows: list[list[Any]]) -> bool:
    sums = [
        (cell, sum(row[i] for row in rows if isinstance(row[i], float)))
        for i, cell in enumerate(last)
        if isinstance(cell, float)
    ]
    return len(rows) > 9 and any(cell != 0 for cell, _ in sums) and all(math.isclose(*pair) for pair in sums)


def read_workbook(path: str, header_row: int | None) -> tuple[list[Column], str]:
    from python_calamine import CalamineWorkbook

    book = CalamineWorkbook.from_path(path)
    sheets = {name: book.get_sheet_by_name(name).to_python(False) for name in book.sheet_names}
    tables = [rows for rows in sheets.values() if any(isinstance(cell, int | float) for row in rows for cell in row)]
    tables = tables or [rows for rows in sheets.values() if any(_is_value(cell) for row in rows for cell in row)]
    if len(tables) != 1:
        raise ValueError(f"{len(tables)} of its sheets {list(sheets)} hold numbers; save the one to use by itself")
    rows = [[None if cell == "" else float(cell) if type(cell) is int else cell for cell in row] for row in tables[0]]
    header, first = _find_header(rows) if header_row is None else (header_row - 1 if header_row else None, header_row)
    names = [None] * len(rows[0]) if header is None else rows[header]
    data = [row for row in rows[first:] if _filled(row) and row != names]
    # Totals and notes may follow the table.
    while len(data) > 1 and (
        not any(map(_is_value, data[-1]))
        or (isinstance(label := _filled(data[-1])[0], str) and TOTAL.match(label) and label not in data[0])
        or _holds_sums(data[-1], data[:-1])
    ):
        data.pop()
    columns = [
        objects("" if name is None else str(name).removesuffix(".0"), cells)
        for name, *cells in zip(names, *data, strict=True)
        if name is not None or _filled(cells)
    ]
    skipped = sum(1 for row in rows if _filled(row)) - len(data) - (header is not None)
    return columns, f"Skipped {skipped} of its rows as titles, units, totals or notes." if skipped else ""


def write(columns: list[Column], note: str) -> None:
    def put(*parts: Any) -> None:
        for part in parts:
            content = part.encode() if isinstance(part, str) else part.tobytes()
            sys.stdout.buffer.write(len(content).to_bytes(8, sys.byteorder) + content)

    put(note)
    for each in columns:
        if each.kind in ("text", "levels"):
            put(each.name, each.kind, each.values, np.int32(len(each.labels)), *each.labels)
        else:
            put(each.name, each.kind, each.values.astype(np.float64), each.utc_offsets, each.zone)


def main() -> None:
    path, header_row = sys.argv[1], int(sys.argv[2]) if sys.argv[2] else None
    is_parquet = path.lower().endswith(("parquet", "pq"))
    try:
        write(*(read_parquet(path) if is_parquet else read_workbook(path, header_row)))
    except ImportError as error:
        sys.exit(
            f"that needs {error.name}, which comes with this package's extra [{'parquet' if is_parquet else 'xlsx'}]"
        )
    except Exception as error:
        sys.exit(str(error))
