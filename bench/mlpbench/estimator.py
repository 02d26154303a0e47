"""The stored results of bench/estimator.py, as a table."""

import json
import statistics

from . import results
from .results import Json
from .tables import replaced, table

FILE = results.FOLDER / "estimator" / "results.json"
PAGE = results.FOLDER.parents[1] / "docs" / "python.md"


def markdown(stored: Json) -> str:
    command = statistics.median(next(iter(stored["seconds"].values())))
    rows = [
        [name, results.spread(seconds), f"{statistics.median(seconds) / command:.2f}"]
        for name, seconds in stored["seconds"].items()
    ]
    return (
        f"{table(['what', 'seconds', 'relative'], rows)}\n\n"
        f"Importing both estimators adds {1000 * statistics.median(stored['import_seconds']):.0f} ms "
        f"to `sklearn.base`. Epochs: {stored['epochs']}; device: {stored['device']}; threads: {stored['threads']}.\n"
        f"With {stored['program']} and scikit-learn {stored['scikit-learn']}, on {stored['cpu']}."
    )


def load_all() -> list[Json]:
    return [json.loads(FILE.read_text())]


def updated(page: str, stored: list[Json]) -> str:
    return replaced(page, map(markdown, stored))
