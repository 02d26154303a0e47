"""The README's chart: a step of the default model, with a panel for each machine."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from .results import Json, counted, describe, figure, median_us, part

OURS, OTHERS = "#1f6fd0", "#9aa3ad"


def _bars(machine: Json) -> list[Json]:
    """The contenders that the chart shows. On a CPU, they are those with one thread."""
    race = part(machine, "step").get("default")
    return [entry for entry in counted(race) if entry["family"] != "floor" and entry["threads"] in (None, 1)]


def draw(machines: list[Json], path: Path) -> None:
    machines = sorted(filter(_bars, machines), key=lambda machine: not machine["hardware"]["gpu"])
    heights = [1.1 + 0.26 * len(_bars(machine)) for machine in machines]
    chart = Figure(figsize=(8, sum(heights)), layout="constrained")
    panels = chart.subplots(len(machines), squeeze=False, height_ratios=heights)[:, 0]
    for axes, machine in zip(panels, machines, strict=True):
        entries = _bars(machine)
        times = list(map(median_us, entries))
        names = [f"{entry['family']}: {entry['variant']}" for entry in entries]
        bars = axes.barh(names, times, color=[OURS if entry["family"] == "mlptrain" else OTHERS for entry in entries])
        axes.bar_label(bars, list(map(figure, times)), padding=4)
        axes.invert_yaxis()
        axes.margins(x=0.12)
        axes.spines[["top", "right"]].set_visible(False)
        axes.xaxis.set_major_formatter("{x:,.0f}")
        hardware = machine["hardware"]["gpu"] or f"One thread of {describe(machine['hardware'])}"
        axes.set_title(f"{hardware}\n{machine['parts']['step']['program']}", fontsize=10)
        axes.set_xlabel("µs a step (30-128-128-1, dropout 0.2, batch 4,000); less is better")
    save(chart, path)


def save(chart: Figure, path: Path) -> None:
    with matplotlib.rc_context({"svg.hashsalt": "mlptrain", "svg.fonttype": "none"}):
        chart.savefig(path, metadata={"Date": None})
