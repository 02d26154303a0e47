"""One run of the benchmark: its programs, device, scratch files and clock, and the race that times steps."""

import contextlib
import math
import sys
import time
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from . import data, processes, results
from .contenders import Contender
from .processes import Child, Failure
from .workload import INPUTS, Job, Workload, lap_and_steps

LONGEST_JOB_SECONDS = 900


@dataclass
class Session:
    programs: Path
    gpusim: Path | None
    device: str
    scratch: Path
    quick: bool
    end: float  # By time.monotonic.
    workers: dict[tuple[bool, int | None], Child] = field(default_factory=dict)

    @property
    def on_gpu(self) -> bool:
        return self.device != "cpu"

    def deadline(self) -> float:
        """For the next job."""
        now = time.monotonic()
        if now >= self.end:
            raise Failure("not started: out of time")
        return min(self.end, now + (60 if self.quick else LONGEST_JOB_SECONDS))

    def program(self, name: str) -> Path:
        return find_program(self.programs, name)

    def job(self, workload: Workload) -> Job:
        rows, weights = data.rows_file(self.scratch, workload.rows), data.weights_file(self.scratch, workload)
        lap, steps = lap_and_steps(workload, self.on_gpu)
        return Job(workload, self.device, str(rows), str(weights), lap, steps, 5 if self.on_gpu else 3, 0.1)

    def race(self, workload: Workload, contenders: list[Contender], rounds: int = 1) -> dict[str, Any]:
        """Runs the contenders in turn, `rounds` times over, so that a machine's slow spells fall on all alike."""
        self.deadline()
        job = self.job(workload)
        entries = [{**asdict(contender), "us_per_step": []} for contender in contenders]
        for _ in range(rounds):
            for contender, entry in zip(contenders, entries, strict=True):
                if "error" not in entry:
                    self._take_turn(contender, job, entry)
            job = replace(job, steps=job.lap)  # The loss is known; later rounds only warm up.
        results.check_losses(entries)
        for entry in entries:
            print(f"  {results.label(entry)}: {results.outcome(entry)}", file=sys.stderr)
        return {"workload": asdict(workload), "entries": entries}

    def _take_turn(self, contender: Contender, job: Job, entry: dict[str, Any]) -> None:
        try:
            answer = self._measure(contender, job)
        except Failure as failure:
            if not entry["us_per_step"] or time.monotonic() < self.end:
                entry["error"] = str(failure)
            return
        for key, value in answer.items():
            if isinstance(value, list):
                entry[key] = entry.get(key, []) + [float(f"{sample:.5g}") for sample in value]
            else:
                entry.setdefault(key, value if not isinstance(value, float) or math.isfinite(value) else None)

    def _measure(self, contender: Contender, job: Job) -> dict[str, Any]:
        deadline = self.deadline()
        if contender.kind in ("step_timer", "cudnn_step"):
            work = job.workload
            flags = {"data": job.data, "rows": work.rows, "inputs": INPUTS, "width": work.width, "batch": work.batch}
            flags |= {"steps": job.steps, "init": job.init, "device": job.device}
            if contender.kind == "step_timer":
                flags |= {"members": work.members, "lr": work.learning_rate}
                flags |= {"samples": job.samples, "seconds": job.seconds, **contender.options}
            arguments = [word for name, value in flags.items() for word in (f"--{name}", value)]
            return processes.run_for_json([self.program(contender.kind), *arguments], deadline, contender.threads)

        key = (contender.kind == "jax", contender.threads)
        if key not in self.workers:
            self.workers[key] = processes.start_worker(contender.threads, self.on_gpu)
        try:
            return self.workers[key].ask(request_for(contender, job), deadline)
        except Failure:
            self.workers.pop(key).__exit__()
            raise

    def end_workers(self) -> None:
        with contextlib.ExitStack() as stack:
            while self.workers:
                stack.push(self.workers.popitem()[1])


def request_for(contender: Contender, job: Job) -> dict[str, Any]:
    return {"kind": contender.kind, "options": contender.options, "job": asdict(job)}


def find_program(folder: Path, name: str) -> Path:
    """In a build folder, or in a bundle's flat one."""
    for place in (folder, folder / "bench"):
        if (place / name).is_file():
            return place / name
    raise Failure(f"there is no {name} in {folder}; build with -DMLPTRAIN_BENCH=ON, or pass --programs")
