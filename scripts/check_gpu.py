#!/usr/bin/env python3
"""Checks and times mlptrain on this machine's GPU, and writes report.json. It is `check` in the bundle."""

import argparse
import importlib.util
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

BUNDLE = Path(__file__).resolve().parent
PROGRAM = BUNDLE / "bin" / "mlptrain"
TESTS = BUNDLE / "bin" / "engines_tests"

ENGINES = ("fused", "fused_graph", "fused_deep", "cublas", "cublas_mixed")
# A few steps on a few blocks, which pass every barrier of every kernel. Racecheck is too slow for more.
SMALLEST_TESTS = ":".join(f"*.TakesEveryKindOfRound*/{engine}" for engine in ENGINES)
# Those, and whole teams, early stopping and several members.
SMALL_TESTS = SMALLEST_TESTS + "".join(
    f":*{name}"
    for engine in ENGINES
    for name in (
        f"/{engine}_on_one_past_a_slab",
        f"/{engine}_on_every_option",
        f"/{engine}_on_bins",
        f"/{engine}_on_silu",
        f"/{engine}_on_more_slabs_than_blocks",
        f".StopsEarly*/{engine}",
        f".MembersTrain*/{engine}",
    )
)
Result = dict[str, Any]


class Check:
    def __init__(self, out: Path, minutes: float) -> None:
        self.out = out
        self.end = time.monotonic() + 60 * minutes
        self.log = (out / "log.txt").open("w")

    def seconds_left(self) -> float:
        return max(self.end - time.monotonic(), 0)

    def run(self, command: list[object], limit: float) -> Result:
        """Runs a command for at most `limit` seconds, with its output going to the log."""
        words = [str(word) for word in command]
        print("$", *words, file=self.log, flush=True)
        first = self.log.tell()
        start = time.perf_counter()
        with subprocess.Popen(words, stdout=self.log, stderr=self.log, start_new_session=True) as process:
            try:
                status = "failed" if process.wait(min(limit, self.seconds_left())) else "passed"
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                status = "out of time"
        seconds = round(time.perf_counter() - start, 3)
        output = Path(self.log.name).read_bytes()[first:].decode(errors="replace")
        return {"status": status, "seconds": seconds, "output": output[-2000:]}

    def tests(self, wrapper: list[object], selection: str, limit: float) -> Result:
        with tempfile.NamedTemporaryFile("r") as file:
            flags = ["--gtest_brief=1", f"--gtest_filter={selection}", f"--gtest_output=json:{file.name}"]
            result = self.run([*wrapper, TESTS, *flags], limit)
            suites = json.loads(file.read() or "{}").get("testsuites", [])
        cases = [case for suite in suites for case in suite["testsuite"]]
        result["failed"] = [case["name"] for case in cases if "failures" in case]
        result["skipped"] = [case["name"] for case in cases if case["result"] == "SKIPPED"]
        result["passed"] = len(cases) - len(result["failed"]) - len(result["skipped"])
        if result["status"] == "passed" and result["passed"] == 0:
            result["status"] = "failed"
        return result

    def sanitized(self, tool: str, selection: str) -> Result:
        program = shutil.which("compute-sanitizer") or shutil.which("compute-sanitizer", path="/usr/local/cuda/bin")
        if program is None:
            return {"status": "not run", "output": "compute-sanitizer is not installed"}
        return self.tests([program, "--tool", tool, "--error-exitcode", 9], selection, 50)

    def main_job(self, epochs: int) -> Result:
        with tempfile.TemporaryDirectory() as folder:
            job = ["--data", BUNDLE / "data" / "amps.csv", "--epochs", epochs, "--bs", 4000, "--device", "cuda"]
            result = self.run([PROGRAM, *job, "--out", folder], 40)
            if result["status"] == "passed":
                summary = json.loads((Path(folder) / "summary.json").read_text())
                result["summary"] = {key: summary[key] for key in ("engine", "steps", "seconds", "test")}
        return result

    def benchmark(self, parts: list[str]) -> Result:
        minutes = (self.seconds_left() - 15) / 60
        if importlib.util.find_spec("numpy") is None or minutes < 0.5:
            return {"status": "not run", "output": "it needs NumPy, and half a minute"}
        results = self.out / "benchmark.json"
        results.unlink(missing_ok=True)
        where = ["--programs", BUNDLE / "bin", "--device", "cuda", "--out", results]
        script = [sys.executable, BUNDLE / "bench" / "run", *parts]
        result = self.run([*script, *where, "--quick", "--minutes", minutes], 3600)
        # The benchmark records a contender's failure and goes on, so its exit code does not say that ours were timed.
        if result["status"] == "passed" and "step" in (parts or ["step"]) and not timed_our_engines(results):
            result["status"] = "failed"
        return result


def timed_our_engines(results: Path) -> bool:
    step = json.loads(results.read_text())["parts"].get("step", {}) if results.exists() else {}
    race = step.get("results", {}).get("default", {}).get("entries", [])
    ours = [entry for entry in race if entry["family"] == "mlptrain"]
    return bool(ours) and all(entry.get("us_per_step") and "error" not in entry for entry in ours)


def add_cuda_libraries() -> None:
    """cuBLAS and cuDNN may be those that came with PyTorch, which must find its own first, or else a toolkit's."""
    wheels = importlib.util.find_spec("nvidia")
    folders = [lib for root in (wheels and wheels.submodule_search_locations) or [] for lib in Path(root).glob("*/lib")]
    paths = [os.environ.get("LD_LIBRARY_PATH"), *map(str, folders), "/usr/local/cuda/lib64"]
    os.environ["LD_LIBRARY_PATH"] = ":".join(filter(None, paths))


STAGES: dict[str, Callable[[Check, argparse.Namespace], Result]] = {
    "verify": lambda check, _: check.run([PROGRAM, "verify", "--device", "cuda"], 40),
    "main-job": lambda check, arguments: check.main_job(arguments.epochs),
    "tests": lambda check, _: check.tests([], "*fused*:*cublas*", 60),
    "memcheck": lambda check, _: check.sanitized("memcheck", SMALL_TESTS),
    "racecheck": lambda check, _: check.sanitized("racecheck", SMALLEST_TESTS),
    "synccheck": lambda check, _: check.sanitized("synccheck", SMALL_TESTS),
    "benchmark": lambda check, arguments: check.benchmark(arguments.parts),
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("stages", nargs="*", metavar="STAGE", help=f"run only these, in the order given: {', '.join(STAGES)}")
    add("--out", type=Path, default=Path("gpu-report"), help="the folder for the report and the log")
    add("--minutes", type=float, default=7.8, help="the most that all of it may take")
    add("--epochs", type=int, default=10000, help="of the main job")
    add("--parts", type=lambda text: text.split(","), default=[], help="of the benchmark, such as step,tuning")
    arguments = parser.parse_args()
    arguments.stages = [name for word in arguments.stages for name in word.split(",")] or list(STAGES)
    for name in set(arguments.stages) - set(STAGES):
        parser.error(f"there is no stage {name!r}; choose from {', '.join(STAGES)}")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    arguments.out.mkdir(parents=True, exist_ok=True)
    add_cuda_libraries()

    check = Check(arguments.out, arguments.minutes)
    devices = check.run([PROGRAM, "devices"], 30)["output"]
    if "auto picks cuda" not in devices:
        print(devices, "There is no usable GPU, so nothing was checked.", sep="", file=sys.stderr)
        return 3
    card = devices.rpartition("auto picks ")[2].strip()
    report: Result = {"card": card, "version": check.run([PROGRAM, "--version"], 30)["output"].strip(), "stages": {}}
    for name in arguments.stages:
        result = report["stages"][name.replace("-", " ")] = STAGES[name](check, arguments)
        (arguments.out / "report.json").write_text(json.dumps(report, indent=1) + "\n")
        print(f"==== {name}: {result['status']} ({result.get('seconds', 0)} s)\n{result['output']}", flush=True)
    return int(any(result["status"] in ("failed", "out of time") for result in report["stages"].values()))


if __name__ == "__main__":
    sys.exit(main())
