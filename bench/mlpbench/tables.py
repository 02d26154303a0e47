"""The tables of docs/performance.md."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from . import results, targets
from .results import Json, best_us, counted, figure, label, median_us, part, ratio, spread
from .workload import Workload

PAGE = Path(__file__).resolve().parents[2] / "docs" / "performance.md"
BEGIN, END = "<!-- Made by bench/publish from bench/results. -->", "<!-- End of what bench/publish makes. -->"
VARIATIONS = {
    "batch": ("Batch size", "Batch"),
    "width": ("Width of both hidden layers", "Width"),
    "rows": ("Training rows, at batch 5,000", "Rows"),
    "members": ("Many models at once", "Models"),
    "deep": ("Networks of 4×96 at batch 128", "Networks"),
    "bins": ("Networks of 30-128-128-128-1 with 21 bins at batch 256", "Networks"),
}


def table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [heading, ["---"] * len(heading), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def targets_table(rows: list[targets.Target]) -> str:
    def cells(target: targets.Target) -> list[str]:
        goal = f"{'at least' if target.at_least else 'at most'} {target.bound:g}{target.unit}"
        measured = "" if target.value is None else figure(target.value) + target.unit
        return [target.name, goal, measured, target.verdict]

    return table(["Figure", "Target", "Measured", "Verdict"], map(cells, rows))


def _race_table(race: Json) -> str:
    flop = Workload(**race["workload"]).step_flop
    rows = [
        [
            label(entry),
            spread(entry["us_per_step"]),
            figure(flop / median_us(entry) / 1e3),
            f"{entry['loss']:.4f}" if "loss" in entry else "",
        ]
        for entry in sorted(counted(race), key=lambda entry: entry["threads"] or 0)
    ]
    rows += [[label(entry), results.outcome(entry), "", ""] for entry in race["entries"] if "error" in entry]
    return table(["Contender", "µs a step: median (range)", "GFLOP/s", "Loss"], rows)


def _variation_table(races: dict[str, Json], heading: str) -> str:
    """Each of our engines beside the best PyTorch, in µs for a step of one model."""
    ours = [entry for entry in next(iter(races.values()))["entries"] if entry["family"] == "mlptrain"]
    threads = ours[0]["threads"]

    def cells(name: str, race: Json) -> list[str]:
        models = race["workload"]["members"]
        found = [next(iter(counted(race, variant=each["variant"], threads=each["threads"])), None) for each in ours]
        times = [
            figure(median_us(entry) / models) + (f" ({entry['engine']})" if entry["variant"] == "auto" else "")
            if entry
            else "failed"
            for entry in found
        ]
        rival = best_us(race, family="PyTorch", threads=threads)
        lead = ratio(rival, best_us(race, family="mlptrain", variant=ours[0]["variant"], threads=threads))
        return [name, *times, figure(rival / models) if rival else "failed", f"{lead:.1f}×" if lead else ""]

    ordered = sorted(races.items(), key=lambda item: tuple(item[1]["workload"].values()))
    rival_heading = "PyTorch, 1 thread" if threads else "Best PyTorch"
    columns = [heading, *(f"{each} (µs)" for each in (*map(label, ours), rival_heading)), "PyTorch ÷ first"]
    return table(columns, (cells(*item) for item in ordered))


def _flat(value: object, path: str = "") -> Iterator[list[str]]:
    """Any JSON, as rows of a name and a value."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _flat(inner, f"{path}: {key}" if path else key)
    elif isinstance(value, list) and value and all(isinstance(each, int | float) for each in value):
        yield [path, spread(value)]
    else:
        yield [path, figure(value) if isinstance(value, float) else " ".join(str(value).split())]


def _machine_blocks(machine: Json, measured: set[str]) -> Iterator[str]:
    """A machine's section. It leaves out a target that it lacks if that is among those `measured` on any machine."""
    yield f"## {results.describe(machine['hardware'])}"
    made_by: dict[str, list[str]] = {}
    for name, record in machine["parts"].items():
        software = ", ".join(f"{package} {version}" for package, version in record["software"].items())
        mode = " with `--quick`" * record["quick"]
        busy = ", while other processes kept a CPU or more busy" * (record.get("cpus_busy_before", 0) >= 1)
        beside = f", beside {software}" * bool(software)
        made_by.setdefault(f"{record['program']}{mode}{beside}{busy}", []).append(f"`{name}`")
    yield "\n".join(f"- {', '.join(names)}: {source}" for source, names in made_by.items())
    yield targets_table(
        [each for each in targets.targets(machine) if each.value is not None or each.name not in measured]
    )

    step = part(machine, "step")
    if "default" in step:
        yield from ("### A step of the default model", _race_table(step["default"]))
    if "floors" in step:
        yield from ("### The card's floors", table(["Floor", "Measured"], _flat(step["floors"])))
    for name, title in (("tuning", "Parameters of the fused engine"), ("threads", "Scaling with threads")):
        for case, race in part(machine, name).items():
            yield from (f"### {title}" + f", {case}" * (case != "default"), _race_table(race))
    commands = [
        [name, f"{result['epochs']:,}", str(result["threads"] or ""), spread(result["seconds"])]
        for name, result in part(machine, "command").items()
        if "seconds" in result
    ]
    if commands:
        yield from ("### The whole command", table(["Program", "Epochs", "Threads", "Seconds"], commands))
    if pairs := [[name, spread(result["seconds"])] for name, result in part(machine, "unlike").items()]:
        yield from ("### Unlike networks at once", table(["Two networks of", "Seconds for 200 epochs"], pairs))
    loads = [
        [
            ("`data/amps.csv` repeated (short numbers)" if name.startswith("short") else "the benchmark's rows")
            + (", with three spans of history" if name.endswith("history") else ""),
            str(result.get("threads", 1)),
            spread([result["file_bytes"] / seconds / 1e6 for seconds in result["seconds"]]),
            figure(result["peak_bytes"] / result["matrix_bytes"]) + "×",
        ]
        for name, result in part(machine, "loading").items()
        if "file_bytes" in result
    ]
    if loads:
        columns = ["File", "Threads", "MB/s: median (range)", "Peak memory, against the fp32 matrix"]
        yield from ("### Loading a million rows", table(columns, loads))
    for name, (title, heading) in VARIATIONS.items():
        if races := part(machine, name):
            yield from (f"### {title}", _variation_table(races, heading))


def _count_tables(counts: Json) -> Iterator[str]:
    """A table for each set of cases that have the same counts, with a column for each case."""
    cases_by_counts: dict[tuple[str, ...], list[str]] = {}
    for case, values in counts.items():
        cases_by_counts.setdefault(tuple(values), []).append(case)
    for names, cases in cases_by_counts.items():
        rows = ([name, *(_count_text(counts[case][name]) for case in cases)] for name in names)
        yield table(["Count", *cases], rows)


def _count_text(count: float) -> str:
    return figure(count) if isinstance(count, float) else f"{count:,}"


def _blocks(machines: list[Json]) -> Iterator[str]:
    measured = {each.name for machine in machines for each in targets.targets(machine) if each.value is not None}
    for machine in sorted(machines, key=lambda machine: not machine["hardware"]["gpu"]):
        if set(machine["parts"]) != {"counts"}:  # Those are the same on any machine, and follow below.
            yield from _machine_blocks(machine, measured)
    for machine in machines:
        for counts in part(machine, "counts").values():
            yield "## Counts in the GPU kernels"
            program = machine["parts"]["counts"]["program"]
            yield f"These are of {program}, from the compiler and from a simulator. They say nothing of time."
            yield from _count_tables(counts)


def replaced(page: str, blocks: Iterable[str]) -> str:
    """Returns the page with the blocks in place of all that stands between its two markers."""
    return "\n\n".join([page[: page.index(BEGIN)] + BEGIN, *blocks, page[page.index(END) :]])


def updated(page: str, machines: list[Json]) -> str:
    return replaced(page, _blocks(machines))
