"""The stored results, and the questions that are asked of them.

A file describes one machine: {"hardware": {...}, "parts": {PART: {"program", "date", "software", "results"}}}.
A race is a result with a "workload" and "entries", one for each contender. An entry with an "error" does not count.
"""

import json
import re
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).resolve().parents[1] / "results"
Json = dict[str, Any]

# All contenders start from the same weights but draw their own rows and masks, which moves the loss a few per cent.
LOSS_TOLERANCE = 0.1


def path_for(hardware: Json) -> Path:
    name = hardware["gpu"] or f"{hardware['cpu']} {hardware['simd']}"
    return FOLDER / (re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-") + ".json")


def load_all() -> list[Json]:
    return [json.loads(path.read_text()) for path in sorted(FOLDER.glob("*.json"))]


def save(machine: Json, path: Path) -> None:
    text = json.dumps(machine, indent=1)
    text = re.sub(r"\[[\s\d.,e+-]+\]", lambda numbers: json.dumps(json.loads(numbers[0])), text)  # A list to a line.
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_suffix(".tmp").write_text(text + "\n")
    path.with_suffix(".tmp").replace(path)


def part(machine: Json, name: str) -> dict[str, Json]:
    return dict(machine["parts"].get(name, {}).get("results", {}))


def races(machine: Json) -> Iterator[tuple[str, Json]]:
    for part_name in machine["parts"]:
        for name, result in part(machine, part_name).items():
            if "entries" in result:
                yield f"{part_name} {name}", result


def check_losses(entries: list[Json]) -> None:
    """Gives an error to each contender whose loss is far from the median, so that its time does not count."""
    trained = [entry for entry in entries if "error" not in entry and entry["family"] != "floor"]
    losses = [entry["loss"] for entry in trained if entry.get("loss") is not None]
    common = statistics.median(losses) if losses else None
    for entry in trained:
        if common is None or entry.get("loss") is None or abs(entry["loss"] - common) > LOSS_TOLERANCE * common:
            entry["error"] = f"reached a loss of {entry.get('loss')}, where the others reached {common}"


def counted(race: Json | None, **wanted: object) -> list[Json]:
    """The entries that count and have these fields or options, the fastest first."""

    def matches(entry: Json) -> bool:
        fields = {**entry["options"], **entry}
        return "error" not in entry and all(fields.get(key) == value for key, value in wanted.items())

    return sorted(filter(matches, race["entries"] if race else []), key=median_us)


def best_us(race: Json | None, **wanted: object) -> float | None:
    entries = counted(race, **wanted)
    return median_us(entries[0]) if entries else None


def median_us(entry: Json) -> float:
    return float(statistics.median(entry["us_per_step"]))


def ratio(above: float | None, below: float | None) -> float | None:
    return None if above is None or below is None else above / below


def figure(value: float) -> str:
    """Three significant digits, or all that stand before the point."""
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:#.3g}"


def spread(samples: list[float]) -> str:
    """The median, and the range of the samples."""
    if len(samples) == 1:
        return figure(samples[0])
    return f"{figure(statistics.median(samples))} ({figure(min(samples))} to {figure(max(samples))})"


def label(entry: Json) -> str:
    threads = entry["threads"]
    return f"{entry['family']} {entry['variant']}" + (f", {threads} thread{'s' * (threads > 1)}" if threads else "")


def outcome(entry: Json) -> str:
    return f"no time: {entry['error'].splitlines()[-1]}" if "error" in entry else f"{spread(entry['us_per_step'])} µs"


def describe(hardware: Json) -> str:
    host = f"{hardware['cpu']}, {hardware['cpus']} CPUs, {hardware['simd'].upper()}"
    return f"{hardware['gpu']} (host: {host})" if hardware["gpu"] else host
