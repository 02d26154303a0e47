"""The parts of the benchmark. Each yields named results, which are stored as they come."""

import contextlib
import json
import statistics
import sys
from collections.abc import Callable, Iterator
from csv import DictReader
from dataclasses import replace
from pathlib import Path
from typing import Any

from . import contenders, data, processes
from .contenders import Contender
from .processes import BENCH, CPUS, Child, Failure
from .session import Session, request_for
from .workload import INPUTS, Workload

Results = Iterator[tuple[str, dict[str, Any]]]
THREAD_COUNTS = sorted({1, min(2, len(CPUS))})


def step(session: Session) -> Results:
    """every engine and rival on the default model, with the floors"""
    if not session.on_gpu:
        # Neighbours in the order are the pairs whose ratios matter most.
        fields = zip(*map(contenders.cpu_field, THREAD_COUNTS), strict=True)
        yield (
            "default",
            session.race(Workload(), [each for group in fields for each in group], 1 if session.quick else 3),
        )
        return
    try:
        yield "floors", processes.run_for_json([session.program("gpu_floors"), session.device], session.deadline())
    except Failure as failure:
        yield "floors", {"error": str(failure)}
    yield "default", session.race(Workload(), contenders.gpu_field(session.quick))


def threads(session: Session) -> Results:
    """the cpu engine and sgemm on one thread, two and all, in many short turns (CPU)"""
    if not session.on_gpu:
        each_count = sorted({*THREAD_COUNTS, len(CPUS)})
        field = [make(count) for make in (contenders.cpu_engine, contenders.sgemm) for count in each_count]
        yield "default", session.race(Workload(), field, 3 if session.quick else 7)


def tuning(session: Session) -> Results:
    """the fused engine's parameters (GPU)"""
    if session.on_gpu:
        yield "default", session.race(Workload(), contenders.fused_tunings())
        yield "batch 256", session.race(Workload(batch=256, rows=40960), contenders.fused_tunings())
        yield "128 models", session.race(Workload(members=128), contenders.fused_tunings()[:2])


def _short_field(session: Session) -> list[Contender]:
    if not session.on_gpu:
        return [*map(contenders.cpu_engine, THREAD_COUNTS), contenders.cpu_resident(1)]
    graphs = contenders.gpu_graphs(("",) if session.quick else ("", "default"))
    return [contenders.gpu_engine("auto"), *contenders.cublas_engines(), *graphs]


def batch(session: Session) -> Results:
    """batches of 64 to 65,536 rows"""
    for size in (64, 256, 1024, 16384, 65536):
        yield f"{size:,}", session.race(Workload(batch=size, rows=max(40960, 10 * size)), _short_field(session))


def width(session: Session) -> Results:
    """layers of 32 to 1,024 units"""
    for units in (1024, 256, 64, 32):
        yield f"{units:,}", session.race(Workload(width=units), _short_field(session))


def rows(session: Session) -> Results:
    """10 thousand to 10 million rows, at batch 5,000"""
    for count in (10**4, 10**5, 10**6, 10**7):
        yield f"{count:,}", session.race(Workload(batch=5000, rows=count), _short_field(session))


def members(session: Session) -> Results:
    """many models at once"""
    count = 128 if session.on_gpu else 4
    field = _short_field(session)
    if session.on_gpu:
        compiled = [contenders.gpu_graph("bf16", "default")] if session.quick else []
        field = [each for each in field if each.options.get("engine") != "cublas"] + compiled
    for workload in (Workload(members=count), Workload(batch=256, rows=40960, members=count)):
        yield f"{count} at batch {workload.batch:,}", session.race(workload, field)


def deep(session: Session) -> Results:
    """many networks of four layers of 96, as tune trains them (GPU)"""
    options: dict[str, Any] = {"depth": 4, "init": ""}
    field = [contenders.gpu_engine("fused", **options), contenders.gpu_engine("cublas", "tf32", **options)]
    for count in (16, 128) if session.on_gpu else ():
        yield str(count), session.race(Workload(width=96, batch=128, rows=40960, members=count), field)


def bins(session: Session) -> Results:
    """networks of three layers of 128 with 21 bins, whose step is mostly memory traffic (GPU)"""
    options: dict[str, Any] = {"depth": 3, "bins": 21, "init": ""}
    field = [contenders.gpu_engine("fused", **options), contenders.gpu_engine("cublas", "tf32", **options)]
    for count in (4, 16, 128) if session.on_gpu else ():
        yield str(count), session.race(Workload(batch=256, rows=40960, members=count), field)


def tune(session: Session) -> Results:
    """five seconds of tune on the card, beside a minute on two CPU threads (GPU)"""
    job = [session.program("mlptrain"), "tune", "--data", BENCH.parent / "data" / "amps.csv", "--force", "--json"]
    for device, seconds in ((session.device, 5), ("cpu", 60)) if session.on_gpu else ():
        flags = ["--device", device, "--time-limit", seconds, "--threads", 2, "--out", session.scratch / "tune"]
        summary = json.loads(processes.run([*job, *flags], session.deadline()).output)
        yield "cpu" if device == "cpu" else "gpu", {"rmse": summary["test"]["rmse"], "members": summary["members"]}


def validation(session: Session) -> Results:
    """what a validation row costs beside a training row"""
    options: dict[str, Any] = {"val-rows": 4000}
    if session.on_gpu:
        field = [contenders.gpu_engine(engine, "auto", **options) for engine in ("fused", "cublas")]
    else:
        field = [contenders.cpu_engine(1, **options)]
    yield "default", session.race(Workload(), field)


def _train(session: Session, csv: Path, epochs: int, *flags: object, out: str = "run") -> list[object]:
    program = session.program("mlptrain")
    return [program, "--data", csv, "--epochs", epochs, "--out", session.scratch / out, "--force", "--json", *flags]


def unlike(session: Session) -> Results:
    """two networks of each architecture that tune begins with: all in one mixture, and each pair alone (GPU)"""
    if not session.on_gpu:
        return
    csv, search = BENCH.parent / "data" / "amps.csv", session.scratch / "portfolio"
    device = ("--device", session.device)
    job = [session.program("mlptrain"), "tune", "--data", csv, "--trials", 8, "--epochs", 1, "--out", search, "--force"]
    processes.run([*job, *device], session.deadline())
    with (search / "tuning.csv").open(newline="") as file:
        rows = sorted((row for row in DictReader(file) if row["linear"] == "false"), key=lambda row: int(row["trial"]))
    recipes = [" ".join(f"{name}={row[name]}" for name in ("hidden", "activation", "bins", "bs")) for row in rows]

    def train(chosen: list[str]) -> dict[str, Any]:
        mixture = [word for recipe in chosen for seed in (0, 1) for word in ("--member", f"{recipe} seed={seed}")]
        runs = [processes.run(_train(session, csv, 200, *device, *mixture), session.deadline()) for _ in range(3)]
        return {"seconds": [json.loads(run.output)["seconds"]["train"] for run in runs]}

    yield "all together", train(recipes)
    for recipe in recipes:
        yield recipe, train([recipe])


def command(session: Session) -> Results:
    """the whole command, beside a PyTorch script that only reads the file and trains"""
    csv = data.csv_file(session.scratch, 1)  # 40,000 rows are left after the test rows.
    epochs = 10_000 if session.on_gpu else 50
    cpus = None if session.on_gpu else THREAD_COUNTS[-1]

    def train(count: int) -> processes.Finished:
        return processes.run(_train(session, csv, count, "--device", session.device), session.deadline(), cpus)

    runs = [train(epochs) for _ in range(3)]
    phases = json.loads(runs[-1].output)["seconds"]
    yield "mlptrain", {"epochs": epochs, "threads": cpus, "seconds": [run.seconds for run in runs], "phases": phases}

    if session.on_gpu:
        # Starting and ending cost the same in a longer run, so the difference is the cost of training.
        longer = train(5 * epochs)
        cpu_seconds = longer.cpu_seconds - statistics.median(run.cpu_seconds for run in runs)
        yield "host", {"cpu_share": cpu_seconds / (json.loads(longer.output)["seconds"]["train"] - phases["train"])}
        flags = ("--device", session.device, "--ensemble", 128, "--bs", 128)
        many = processes.run(_train(session, csv, 40, *flags), session.deadline())
        phases = json.loads(many.output)["seconds"]
        name = "mlptrain, 128 members at batch 128"
        yield name, {"epochs": 40, "threads": None, "seconds": [many.seconds], "phases": phases}

    rival = contenders.gpu_graph("bf16") if cpus is None else contenders.cpu_resident(cpus)
    job = replace(session.job(Workload()), data=str(csv), steps=epochs * Workload().epoch_steps, samples=0)
    with processes.start_worker(cpus, session.on_gpu) as worker:
        worker.ask(request_for(rival, job), session.deadline())
        seconds = worker.finish(session.deadline()).seconds
    yield f"PyTorch, {rival.variant}", {"epochs": epochs, "threads": cpus, "seconds": [seconds]}


def loading(session: Session) -> Results:
    """CSV files of a million rows, and --help"""
    helps = [processes.run([session.program("mlptrain"), "--help"], session.deadline()) for _ in range(21)]
    yield "help", {"seconds": [run.seconds for run in helps]}

    def load(csv: Path, thread_count: int, *flags: str) -> dict[str, Any]:
        train = _train(session, csv, 1, "--device", "cpu", "--threads", thread_count, "--hidden", 16, *flags)
        runs = [processes.run(train, session.deadline()) for _ in range(5)]
        return {
            "threads": thread_count,
            "file_bytes": csv.stat().st_size,
            "matrix_bytes": 4 * 10**6 * (INPUTS + 1),
            "seconds": [json.loads(run.output)["seconds"]["load"] for run in runs],
            "peak_bytes": max(run.peak_bytes for run in runs),
        }

    yield "csv", load(data.csv_file(session.scratch, 10**6 // data.BLOCK_ROWS), 1)
    short_numbers = data.repeated_amps(session.scratch, 100)
    yield "short numbers", load(short_numbers, 1)
    yield "short numbers, history", load(short_numbers, 1, "--history", "5,30,200")
    yield "short numbers, threads", load(short_numbers, min(4, len(CPUS)))


def crowding(session: Session) -> Results:
    """two runs that each want both of two cores (CPU)"""
    if session.on_gpu or len(CPUS) < 2:
        return
    csv = data.csv_file(session.scratch, 1)

    def slowest(count: int, size: int) -> float:
        flags = ("--device", "cpu", "--threads", 2, "--bs", size)
        with contextlib.ExitStack() as stack:
            commands = [_train(session, csv, 20, *flags, out=f"run{i}") for i in range(count)]
            children = [stack.enter_context(Child(each, cpus=2)) for each in commands]
            return max(json.loads(child.finish(session.deadline()).output)["seconds"]["train"] for child in children)

    for size in (4000, 256):
        alone, together = zip(*((slowest(1, size), slowest(2, size)) for _ in range(3)), strict=True)
        yield f"{size:,}", {"alone_seconds": alone, "together_seconds": together}


def counts(session: Session) -> Results:
    """what ptxas and the simulator count in the kernels (in the build folder of a CUDA build)"""
    if (BENCH / "counts.py").exists() and (session.programs / "kernels").is_dir():
        simulator = ["--gpusim", session.gpusim] if session.gpusim else []
        script = [sys.executable, BENCH / "counts.py", "--build", session.programs, *simulator]
        yield "kernels", processes.run_for_json(script, session.deadline())


# In the order of their worth, for a run that is short of time.
ALL: dict[str, Callable[[Session], Results]] = {
    part.__name__: part
    for part in (
        step,
        deep,
        bins,
        unlike,
        tuning,
        command,
        members,
        tune,
        validation,
        width,
        batch,
        loading,
        rows,
        threads,
        crowding,
        counts,
    )
}
