"""The process in which rivals run: it reads one request a line, and answers each with one line of JSON.

It ends at the first failure, since a failed CUDA call can spoil all that follow. bench/run then starts another.
"""

import functools
import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any, Protocol

from .workload import Job, Workload


class Rival(Protocol):
    def shuffle(self) -> None: ...

    def run_lap(self, first_step: int) -> float:
        """Takes a lap of steps from this step of the epoch, waits for them, and gives their mean loss."""


class Training:
    def __init__(self, rival: Rival, job: Job) -> None:
        self.rival, self.job = rival, job
        self.step = 0
        self.epoch_losses: list[float] = []

    def lap(self) -> None:
        if self.step == 0:
            self.rival.shuffle()
            self.epoch_losses.clear()
        self.epoch_losses.append(self.rival.run_lap(self.step))
        self.step = (self.step + self.job.lap) % self.job.workload.epoch_steps


def seconds_per_call(call: Callable[[], object], seconds: float) -> float:
    calls, start = 0, time.perf_counter()
    while calls == 0 or time.perf_counter() - start < seconds:
        call()
        calls += 1
    return (time.perf_counter() - start) / calls


def make_rival(kind: str, job: Job, options: dict[str, Any]) -> Rival:
    if kind == "jax":
        from .jax_rival import ScanLoop

        return ScanLoop(job, **options)
    from .torch_rivals import PlainLoop, ResidentLoop

    return PlainLoop(job) if kind == "plain" else ResidentLoop(job, **options)


def time_sgemm(job: Job) -> dict[str, Any]:
    """The time that a step's arithmetic would take at the best rate of PyTorch's and NumPy's BLAS."""
    import numpy as np
    import torch

    def samples(multiply: Callable[..., object], make: Callable[..., object], rows: int, size: int) -> list[float]:
        product = functools.partial(multiply, make((rows, size)), make((size, size)), out=make((rows, size)))
        product()
        share_of_step = 2 * rows * size * size / job.workload.step_flop
        return [1e6 * seconds_per_call(product, job.seconds / 4) / share_of_step for _ in range(job.samples)]

    libraries = ((torch.mm, torch.ones), (np.matmul, functools.partial(np.ones, dtype=np.float32)))
    timings = [samples(multiply, make, *shape) for multiply, make in libraries for shape in ((4000, 128), (1024, 1024))]
    return {"us_per_step": min(timings, key=statistics.median)}


def answer(kind: str, job: Job, options: dict[str, Any]) -> dict[str, Any]:
    if kind == "sgemm":
        return time_sgemm(job)
    training = Training(make_rival(kind, job, options), job)
    for _ in range(job.steps // job.lap):
        training.lap()
    loss = statistics.fmean(training.epoch_losses)
    samples = [1e6 * seconds_per_call(training.lap, job.seconds) / job.lap for _ in range(job.samples)]
    return {"loss": loss, "us_per_step": samples}


def main() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Whatever a library prints stays out of the answers.
    for line in sys.stdin:
        request = json.loads(line)
        job = Job(**{**request["job"], "workload": Workload(**request["job"]["workload"])})
        print(json.dumps(answer(request["kind"], job, request["options"])), file=answers, flush=True)


if __name__ == "__main__":
    main()
