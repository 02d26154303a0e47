"""Starting, confining and measuring the benchmark's child processes."""

import contextlib
import json
import os
import select
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

BENCH = Path(__file__).resolve().parents[1]
CPUS = sorted(os.sched_getaffinity(0))


class Failure(Exception):
    """One measurement could not be made. It is recorded, and the rest go on."""


@dataclass(frozen=True)
class Finished:
    output: str
    seconds: float
    cpu_seconds: float
    peak_bytes: int


@contextlib.contextmanager
def _confined(cpus: int | None) -> Iterator[None]:
    os.sched_setaffinity(0, CPUS[:cpus])
    try:
        yield
    finally:
        os.sched_setaffinity(0, CPUS)


class Child:
    """A process that may use only the first `cpus` CPUs. Leaving the `with` block ends it, and all that it started."""

    def __init__(self, command: Sequence[object], cpus: int | None = None, env: dict[str, str] | None = None) -> None:
        self._errors = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        self._start = time.perf_counter()
        try:
            with _confined(cpus):
                self._process = subprocess.Popen(
                    list(map(str, command)),
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=self._errors,
                    env={**os.environ, **(env or {})},
                    start_new_session=True,
                )
        except OSError as error:
            raise Failure(str(error)) from error
        assert self._process.stdin and self._process.stdout
        self._input, self._output = self._process.stdin, self._process.stdout

    def __enter__(self) -> "Child":
        return self

    def __exit__(self, *_: object) -> None:
        if self._process.returncode is None:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
        for file in (self._input, self._output, self._errors):
            with contextlib.suppress(BrokenPipeError):
                file.close()

    def _read(self, deadline: float) -> bytes:
        if not select.select([self._output], [], [], max(deadline - time.monotonic(), 0))[0]:
            raise Failure("ran out of time")
        return os.read(self._output.fileno(), 1 << 16)

    def finish(self, deadline: float) -> Finished:
        self._input.close()
        output = b"".join(iter(lambda: self._read(deadline), b""))
        _, status, usage = os.wait4(self._process.pid, 0)
        seconds = time.perf_counter() - self._start
        self._process.returncode = os.waitstatus_to_exitcode(status)
        if self._process.returncode != 0:
            self._errors.seek(0)
            raise Failure(f"exit code {self._process.returncode}: {self._errors.read().strip()[-1500:]}")
        return Finished(output.decode(), seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)

    def ask(self, request: dict[str, Any], deadline: float) -> dict[str, Any]:
        """Sends a line of JSON, and waits for one."""
        with contextlib.suppress(BrokenPipeError):
            os.write(self._input.fileno(), json.dumps(request).encode() + b"\n")
        line = b""
        while not line.endswith(b"\n"):
            more = self._read(deadline)
            if not more:
                self.finish(deadline)
                raise Failure("ended without an answer")
            line += more
        return dict(json.loads(line))


def run(command: Sequence[object], deadline: float, cpus: int | None = None) -> Finished:
    with Child(command, cpus) as child:
        return child.finish(deadline)


def run_for_json(command: Sequence[object], deadline: float, cpus: int | None = None) -> dict[str, Any]:
    try:
        return dict(json.loads(run(command, deadline, cpus).output))
    except ValueError as error:
        raise Failure(f"printed no JSON: {error}") from error


def busy_cpus() -> float:
    """How many of our CPUs other processes keep busy, over a moment in which the benchmark does nothing."""

    def idle_ticks() -> int:
        lines = {words[0]: words for words in map(str.split, Path("/proc/stat").read_text().splitlines())}
        return sum(int(ticks) for cpu in CPUS for ticks in lines.get(f"cpu{cpu}", [])[4:6])

    before, start = idle_ticks(), time.monotonic()
    time.sleep(0.3)
    idle = (idle_ticks() - before) / os.sysconf("SC_CLK_TCK") / (time.monotonic() - start)
    return round(max(len(CPUS) - idle, 0), 1)


def start_worker(threads: int | None, on_gpu: bool) -> Child:
    env = {
        "PYTHONPATH": os.pathsep.join(filter(None, [str(BENCH), os.environ.get("PYTHONPATH")])),
        # Keeps freed tensors in the heap, as a better allocator would; otherwise each new one is paged in afresh.
        "MALLOC_MMAP_THRESHOLD_": str(1 << 25),
        "MALLOC_TRIM_THRESHOLD_": str(1 << 32),
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    }
    if threads:
        env |= dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(threads))
    if not on_gpu:
        env["JAX_PLATFORMS"] = "cpu"
    return Child([sys.executable, "-m", "mlpbench.worker"], threads, env)


def output_of(*command: object) -> str:
    """For a script of its own, which ends if the command fails."""
    finished = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False)
    if finished.returncode != 0:
        raise SystemExit(f"{command[0]} exited with {finished.returncode}:\n{finished.stderr}")
    return finished.stdout
