"""The rows of `ppca explore` as CSV, and as a page with a plot for each kernel."""

import csv
import io
from collections.abc import Mapping, Sequence
from typing import Any

from ppca.report.pages import render

COLUMNS = ("file", "target", "flow", "cycles", "bytes", "registers", "pareto", "error")
Rows = Sequence[Mapping[str, Any]]


def as_csv(rows: Rows) -> str:
    def inert(cell: object) -> object:
        """A spreadsheet would run text that starts like a formula."""
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell

    text = io.StringIO()
    csv.writer(text).writerows([COLUMNS, *([inert(row.get(column)) for column in COLUMNS] for row in rows)])
    return text.getvalue()


def as_page(rows: Rows) -> str:
    files = dict.fromkeys(row["file"] for row in rows)
    return render("explore.html", kernels={file: [row for row in rows if row["file"] == file] for file in files})
