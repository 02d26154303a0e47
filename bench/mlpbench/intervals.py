"""The stored results of bench/intervals.py, as a table."""

import json
import statistics

from . import results
from .results import Json
from .tables import replaced, table

FILE = results.FOLDER / "intervals" / "results.json"
PAGE = results.FOLDER.parents[1] / "docs" / "deploy.md"


def markdown(stored: Json) -> str:
    def cells(runs: list[Json], side: str) -> list[str]:
        shares = [100 * run[side]["coverage"] for run in runs]
        width = statistics.mean(run[side]["width"] for run in runs)
        return [f"{statistics.mean(shares):.1f}% ({min(shares):.1f} to {max(shares):.1f})", f"{width:.3g}"]

    rows = [
        [f"`{name}`", f"`{command}`", *cells(runs, "mlptrain"), *cells(runs, "MAPIE")]
        for name, commands in stored["tables"].items()
        for command, runs in commands.items()
    ]
    heading = ["table", "model", "coverage", "mean width", "MAPIE's coverage", "MAPIE's width"]
    return f"{table(heading, rows)}\n\nWith {stored['program']} and MAPIE {stored['mapie']}."


def load_all() -> list[Json]:
    return [json.loads(FILE.read_text())]


def updated(page: str, stored: list[Json]) -> str:
    return replaced(page, map(markdown, stored))
