"""The figures that the project is held to, and the check that none of its leads has shrunk."""

import statistics
from dataclasses import dataclass

from .results import Json, best_us, counted, label, median_us, part, races, ratio
from .workload import INPUTS, Workload

# A lead may shrink by this share before it is called a regression. Shared machines are about this noisy.
ALLOWED_LOSS = 0.2


@dataclass(frozen=True)
class Target:
    name: str
    bound: float
    at_least: bool
    unit: str
    value: float | None  # None: not measured.

    @property
    def verdict(self) -> str:
        if self.value is None:
            return "not measured"
        return "met" if (self.value >= self.bound if self.at_least else self.value <= self.bound) else "missed"


def at_least(name: str, bound: float, unit: str, value: float | None) -> Target:
    return Target(name, bound, True, unit, value)


def at_most(name: str, bound: float, unit: str, value: float | None) -> Target:
    return Target(name, bound, False, unit, value)


def _median(result: Json | None, key: str, scale: float = 1) -> float | None:
    return scale * statistics.median(result[key]) if result and key in result else None


def megabytes_a_second(loading: Json) -> float | None:
    return ratio(loading.get("file_bytes"), _median(loading, "seconds", 1e6))


def _validation(machine: Json, engine: str) -> Target:
    value = None
    for entry in counted(part(machine, "validation").get("default"), engine=engine):
        per_row = _median(entry, "us_per_validation", 1 / entry["options"]["val-rows"])
        value = ratio(per_row, median_us(entry) / Workload().batch)
    return at_most(f"`{engine}`: cost of a validation row, against a training row", 1, "×", value)


def cpu_targets(machine: Json) -> list[Target]:
    race = part(machine, "step").get("default")
    one = best_us(race, family="mlptrain", threads=1)
    scaling = ratio(*(best_us(part(machine, "threads").get("default"), family="mlptrain", threads=n) for n in (1, 2)))
    lead = ratio(best_us(race, family="PyTorch", threads=1), one)
    share = ratio(best_us(race, family="floor", threads=1), one)
    crowded = [
        ratio(_median(result, "together_seconds"), _median(result, "alone_seconds"))
        for result in part(machine, "crowding").values()
    ]
    loading = part(machine, "loading")
    csv, threaded = loading.get("csv", {}), loading.get("short numbers, threads", {})
    plain, history = (_median(loading.get(name), "seconds") for name in ("short numbers", "short numbers, history"))
    per_thread = ratio(megabytes_a_second(threaded), threaded.get("threads"))
    return [
        at_least("`cpu`, one thread: speed against the best PyTorch", 2, "×", lead),
        at_least("`cpu`, one thread: share of the core's sgemm rate", 70, "%", ratio(share, 0.01)),
        at_least("`cpu`, two threads: speed against one", 1.8, "×", scaling),
        at_most("Two runs side by side: time against one alone", 2.5, "×", max(filter(None, crowded), default=None)),
        _validation(machine, "cpu"),
        at_least("Loading CSV on one thread", 120, " MB/s", megabytes_a_second(csv)),
        at_least("Loading short numbers on up to four threads, for each", 100, " MB/s", per_thread),
        at_most(
            "Peak memory, against the fp32 matrix", 3.5, "×", ratio(csv.get("peak_bytes"), csv.get("matrix_bytes"))
        ),
        at_most("Loading with three spans of history: time against without", 2, "×", ratio(history, plain)),
        at_most("`--help`", 20, " ms", _median(loading.get("help"), "seconds", 1e3)),
    ]


def _cublas_lead(race: Json | None, precision: str) -> float | None:
    ours = best_us(race, variant=f"cublas {precision}")
    return ratio(best_us(race, family="PyTorch", precision="bf16" if precision == "mixed" else precision), ours)


def gpu_targets(machine: Json) -> list[Target]:
    race, wide = part(machine, "step").get("default"), part(machine, "width").get("1,024")
    fused = best_us(race, engine="fused")
    memory = checking = None
    for entry in counted(race, engine="fused"):
        memory = (entry["gpu_bytes"] - 4 * Workload().rows * (INPUTS + 1)) / 1e6
        checking = entry.get("ms_to_choose")
    command = part(machine, "command")
    many = part(machine, "members").get("128 at batch 4,000")
    ours = best_us(many, family="mlptrain")
    return [
        at_most("`fused`: a step (H100 or H200)", 6.5, " µs", fused),
        at_least("`fused`: speed against the best PyTorch", 15, "×", ratio(best_us(race, family="PyTorch"), fused)),
        at_least("`fused`: speed against the plain loop", 50, "×", ratio(best_us(race, kind="plain"), fused)),
        at_most("`fused`: a step at batch 256", 5, " µs", best_us(part(machine, "batch").get("256"), engine="fused")),
        *(
            at_least(f"`cublas`, {precision}{where}: speed against PyTorch", bound, "×", _cublas_lead(each, precision))
            for where, each, bound in (("", race, 1.5), (", width 1,024", wide, 1))
            for precision in ("fp32", "tf32")
        ),
        at_least("`cublas`, mixed, width 1,024: speed against PyTorch in bf16", 1, "×", _cublas_lead(wide, "mixed")),
        at_most("The whole command, 10,000 epochs", 1.1, " s", _median(command.get("mlptrain"), "seconds")),
        at_most("`fused`: the check before training", 10, " ms", checking),
        at_most("Host CPU while training", 10, "% of a core", ratio(command.get("host", {}).get("cpu_share"), 0.01)),
        at_most("GPU memory beyond the context and the data", 64, " MB", memory),
        _validation(machine, "fused"),
        _validation(machine, "cublas"),
        at_most("128 models at batch 4,000: a step of one", 2, " µs", ratio(ours, 128)),
        at_least("128 models: speed against batched PyTorch", 5, "×", ratio(best_us(many, family="PyTorch"), ours)),
        *(
            at_most(
                f"{count} networks of 4×96 at batch 128: a step",
                bound,
                " µs",
                best_us(part(machine, "deep").get(count), engine="fused"),
            )
            for count, bound in (("16", 25), ("128", 80))
        ),
        at_most(
            "`tune` for 5 s: RMSE against two CPU threads' in 60 s",
            1,
            "×",
            ratio(*(part(machine, "tune").get(side, {}).get("rmse") for side in ("gpu", "cpu"))),
        ),
    ]


def targets(machine: Json) -> list[Target]:
    return gpu_targets(machine) if machine["hardware"]["gpu"] else cpu_targets(machine)


def _lead(race: Json, name: str, rival: str) -> float | None:
    times = {label(entry): median_us(entry) for entry in counted(race)}
    return ratio(times.get(rival), times.get(name))


def compare(stored: Json, new: Json) -> list[tuple[str, float, float | None]]:
    """Each engine's lead over the fastest PyTorch that both runs timed: then, and now (None: the engine failed).

    Ratios carry over between machines of a kind, and between a quiet day and a busy one, where times do not.
    """
    rows = []
    old_races = dict(races(stored))
    for race_name, race in races(new):
        old = old_races.get(race_name, {"entries": []})
        timed_now = set(map(label, counted(race)))
        rivals = [entry for entry in counted(old, family="PyTorch") if label(entry) in timed_now]
        for entry in counted(old, family="mlptrain") if rivals else []:
            rival = next((each for each in rivals if each["threads"] == entry["threads"]), rivals[0])
            then = median_us(rival) / median_us(entry)
            rows.append((f"{race_name}: {label(entry)}", then, _lead(race, label(entry), label(rival))))
    return rows


def has_regressed(then: float, now: float | None) -> bool:
    return now is None or now < (1 - ALLOWED_LOSS) * then
