"""The command line of bench/run."""

import argparse
import datetime
import importlib.metadata
import json
import math
import os
import re
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from . import parts, processes, results, tables, targets
from .processes import BENCH, CPUS, Failure
from .results import Json
from .session import Session, find_program

QUICK_MINUTES = 4


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="bench/run",
        description="Times mlptrain and its rivals on one device, and stores the results.",
        epilog="parts:\n" + "\n".join(f"  {name:12}{part.__doc__}" for name, part in parts.ALL.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help="run only these; the others' stored results are kept")
    add("--programs", "--build", type=Path, default=BENCH.parent / "build", help="the folder of the built programs")
    add("--device", default="auto", help="auto, cpu, cuda or cuda:N")
    add("--out", type=Path, help="the JSON file to add to (default: bench/results/HARDWARE.json)")
    add("--quick", action="store_true", help=f"fewer rivals and rounds, and at most {QUICK_MINUTES} minutes")
    add("--minutes", type=float, help="stop after this long; what is left is recorded as not run")
    add("--gpusim", type=Path, help="the simulator's folder, for the counts")
    add("--check", action="store_true", help="compare with the stored results, and exit 1 if a lead has shrunk")
    arguments = parser.parse_args()
    for name in set(arguments.parts) - set(parts.ALL):
        parser.error(f"there is no part {name!r}; choose from {', '.join(parts.ALL)}")
    return arguments


def installed_versions() -> dict[str, str]:
    installed = {each.name: each.version for each in importlib.metadata.distributions()}
    return {name: installed[name] for name in ("torch", "jax", "numpy") if name in installed}


def describe_cpu() -> str:
    fields = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    name = fields.get("model name", os.uname().machine)
    return f"{name} (family {fields['cpu family']}, model {fields['model']})" if "cpu family" in fields else name


def run_parts(session: Session, names: list[str], machine: Json, save: Callable[[], None]) -> None:
    provenance = {
        "program": processes.run([session.program("mlptrain"), "--version"], session.deadline()).output.split("\n")[0],
        "date": datetime.date.today().isoformat(),
        "software": installed_versions(),
        "quick": session.quick,
    }
    for name in names:
        print(f"{name}:", file=sys.stderr)
        record: Json = {**provenance, "results": {}}
        try:
            session.deadline()
            record["cpus_busy_before"] = processes.busy_cpus()
            if record["cpus_busy_before"] > len(CPUS) / 4:
                print(f"  warning: other processes keep {record['cpus_busy_before']} CPUs busy", file=sys.stderr)
            for key, result in parts.ALL[name](session):
                record["results"][key] = result
                machine["parts"][name] = record
                save()
        except Failure as failure:
            print(f"  {failure}", file=sys.stderr)
            record["error"] = str(failure)
            machine["parts"].setdefault(name, record)  # A part that gave nothing leaves what was stored alone.
            save()


def report_regressions(stored: Json, machine: Json) -> int:
    rows = targets.compare(stored, machine)
    for name, then, now in rows:
        verdict = "REGRESSED" if targets.has_regressed(then, now) else "ok"
        print(f"{verdict:10}{name}: was {then:.2f}×, " + ("failed" if now is None else f"is {now:.2f}×"))
    if not rows:
        raise Failure("nothing could be compared: no race has PyTorch's time in both runs")
    return int(any(targets.has_regressed(then, now) for _, then, now in rows))


def benchmark(arguments: argparse.Namespace) -> int:
    minutes = arguments.minutes or (QUICK_MINUTES if arguments.quick else math.inf)
    start = time.monotonic()
    programs = arguments.programs.resolve()
    found = processes.run_for_json([find_program(programs, "step_timer"), "--device", arguments.device], start + 60)
    hardware = {"cpu": describe_cpu(), "cpus": len(CPUS), "simd": found["simd"], "gpu": found["gpu"]}
    path = arguments.out or results.path_for(hardware)
    stored = json.loads(path.read_text()) if path.exists() else None
    if arguments.check and stored is None:
        raise Failure(f"there is no {path} to compare with; name one with --out")
    if not arguments.check and stored and stored["hardware"] != hardware:
        raise Failure(f"{path} is from other hardware ({results.describe(stored['hardware'])}); pass another --out")
    machine = stored if stored and not arguments.check else {"hardware": hardware, "parts": {}}

    with tempfile.TemporaryDirectory(prefix="mlptrain-bench-") as scratch:
        session = Session(
            programs, arguments.gpusim, found["device"], Path(scratch), arguments.quick, start + 60 * minutes
        )
        try:
            run_parts(
                session,
                arguments.parts or list(parts.ALL),
                machine,
                lambda: None if arguments.check else results.save(machine, path),
            )
        finally:
            session.end_workers()

    print(tables.targets_table(targets.targets(machine)))
    if arguments.check and stored:
        return report_regressions(stored, machine)
    print(f"\nStored in {path}")
    return 0


def main() -> int:
    try:
        return benchmark(parse_arguments())
    except Failure as failure:
        print(f"bench/run: {failure}", file=sys.stderr)
        return 2
