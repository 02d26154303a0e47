"""The stored results of bench/accuracy.py, as a table and as a chart of error against time."""

import json
import statistics
from dataclasses import dataclass
from pathlib import Path

from . import results
from .results import Json
from .tables import replaced, table

FOLDER = results.FOLDER / "accuracy"
PAGE = results.FOLDER.parents[1] / "docs" / "accuracy.md"

# The lowest test RMSEs on the same rows of the three boosted trees and of RealMLP at its defaults.
BEST_KNOWN = {
    "bike": 37.535,
    "california": 45491,
    "elevators": 0.0018777,
    "pol": 2.7388,
    "steel": 0.69755,
    "ur3": 0.18872,
}


@dataclass(frozen=True)
class Standing:
    contender: str
    rmse: dict[str, float]  # By table, and the mean over seeds.
    ratio: float  # To the best rival's, as the geometric mean over the tables.
    seconds: float
    seeds: int

    @property
    def is_ours(self) -> bool:
        return self.contender.startswith("tune")


def best_rivals(stored: Json) -> dict[str, float]:
    best = {run["table"]: BEST_KNOWN.get(run["table"], float("inf")) for run in stored["runs"]}
    for run in stored["runs"]:
        if not run["contender"].startswith("tune"):
            best[run["table"]] = min(best[run["table"]], run["rmse"])
    return dict(sorted(best.items()))


def standings(stored: Json) -> list[Standing]:
    """The standings of the contenders that have run on every table, best first."""
    best, found = best_rivals(stored), []
    for name in {run["contender"] for run in stored["runs"]}:
        runs = [run for run in stored["runs"] if run["contender"] == name]
        if {run["table"] for run in runs} != set(best):
            continue
        rmse = {each: statistics.mean(run["rmse"] for run in runs if run["table"] == each) for each in best}
        ratio = statistics.geometric_mean(rmse[each] / best[each] for each in best)
        found.append(
            Standing(name, rmse, ratio, statistics.mean(run["seconds"] for run in runs), len(runs) // len(best))
        )
    return sorted(found, key=lambda each: (each.ratio, each.contender))


def markdown(stored: Json) -> str:
    best = best_rivals(stored)
    heading, rows = ["test RMSE", *best, "against the best rival", "core seconds", "seeds"], []
    for each in standings(stored):
        cells = [f"{each.rmse[name]:.5g}" + each.is_ours * f" ({each.rmse[name] / best[name]:.2f})" for name in best]
        rows.append([each.contender, *cells, f"{each.ratio:.3f}", f"{each.seconds:.0f}", str(each.seeds)])
    rows.append(["the best rival known", *(f"{value:.5g}" for value in best.values()), "1", "", ""])
    versions = "; ".join(sorted({run["version"] for run in stored["runs"]}))
    return table(heading, rows) + f"\n\nOn {stored['cpu']}, with {versions}."


def load_all() -> list[Json]:
    return [json.loads(path.read_text()) for path in sorted(FOLDER.glob("*.json"))]


def updated(page: str, machines: list[Json]) -> str:
    return replaced(page, map(markdown, machines))


def draw(stored: Json, path: Path) -> None:
    from matplotlib.figure import Figure

    from .chart import OTHERS, OURS, save

    chart = Figure(figsize=(8, 4.2), layout="constrained")
    axes = chart.subplots()
    for each in standings(stored):
        axes.plot(each.seconds, each.ratio, "o", color=OURS if each.is_ours else OTHERS)
        label = each.contender.partition(" on cpu")[0]
        axes.annotate(label, (each.seconds, each.ratio), xytext=(7, -3), textcoords="offset points", fontsize=9)
    axes.axhline(1, color=OTHERS, linestyle="--", linewidth=1)
    axes.set(xscale="log", xlabel="core seconds a table", ylabel="test RMSE against the best rival's; less is better")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.margins(x=0.25, y=0.1)
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_title(f"The geometric mean of {len(best_rivals(stored))} tables\n{stored['cpu']}", fontsize=10)
    save(chart, path)
