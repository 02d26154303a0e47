"""Writes a Parquet file or a workbook as CSV, for the program to read.

A number such as 1.234 gets a closing 0, so that a model trained on decimal commas cannot take it for thousands.
"""

import csv
import re
import sys

AMBIGUOUS = r"^(-?\d{1,3}\.\d{3})$"


def convert_parquet(path: str) -> None:
    import pyarrow as pa
    import pyarrow.compute
    import pyarrow.csv
    import pyarrow.parquet

    def as_written(name: str, column: pa.Array) -> pa.Array:
        if pa.types.is_nested(column.type):
            raise ValueError(f'column "{name}" holds {column.type}, and a cell can hold only one value')
        if pa.types.is_floating(column.type):
            column = column.cast(pa.float64())  # With all the digits that Python would hand over.
        elif not pa.types.is_decimal(column.type):
            return column
        return pyarrow.compute.replace_substring_regex(column.cast(pa.string()), AMBIGUOUS, r"\10")

    file = pyarrow.parquet.ParquetFile(path)
    names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]  # pandas' row labels.
    for number, batch in enumerate(file.iter_batches(columns=names)):
        table = pa.table(list(map(as_written, names, batch.columns)), names)
        pyarrow.csv.write_csv(table, sys.stdout.buffer, pyarrow.csv.WriteOptions(include_header=number == 0))


def convert_workbook(path: str) -> None:
    from python_calamine import CalamineWorkbook

    def as_written(cell: object) -> object:
        return re.sub(AMBIGUOUS, r"\g<1>0", repr(cell).removesuffix(".0")) if isinstance(cell, float) else cell

    book = CalamineWorkbook.from_path(path)
    sheets = {name: rows for name in book.sheet_names if (rows := book.get_sheet_by_name(name).to_python(False))}
    tables = {
        name: rows
        for name, rows in sheets.items()
        if any(isinstance(cell, int | float) for row in rows for cell in row)
    }
    if len(tables) != 1:
        raise ValueError(f"{len(tables)} of its sheets {list(sheets)} hold numbers; save the one to use by itself")
    with open(sys.stdout.fileno(), "w", encoding="utf-8", newline="", closefd=False) as out:
        csv.writer(out).writerows(map(as_written, row) for row in next(iter(tables.values())))


def main() -> None:
    path = sys.argv[1]
    extra, convert = (
        ("parquet", convert_parquet) if path.lower().endswith(("parquet", "pq")) else ("xlsx", convert_workbook)
    )
    try:
        convert(path)
    except ImportError as error:
        sys.exit(f"that needs {error.name}, which comes with this package's extra [{extra}]")
    except Exception as error:
        sys.exit(str(error))
