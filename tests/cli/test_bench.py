"""The benchmark's judgement. Nothing is timed here."""

import copy
import sys
import time

import pytest
from conftest import ROOT

sys.path.insert(0, str(ROOT / "bench"))

from mlpbench import accuracy, contenders, estimator, intervals, processes, results, tables, targets  # noqa: E402
from mlpbench.workload import Workload, lap_and_steps  # noqa: E402


def entry(contender, us, loss=0.1, **fields):
    return {**vars(contender), "us_per_step": [us * 3, us, us / 2], "loss": loss, **fields}


def machine_with(entries, gpu=""):
    race = {"workload": vars(Workload()), "entries": entries}
    step = {"program": "mlptrain", "software": {}, "quick": False, "results": {"default": race}}
    return {"hardware": {"cpu": "A processor", "cpus": 2, "simd": "avx2", "gpu": gpu}, "parts": {"step": step}}


def cpu_machine(ours, rival):
    return machine_with([entry(contenders.cpu_engine(1), ours), entry(contenders.cpu_resident(1), rival)])


def test_a_time_counts_only_with_the_common_loss():
    losses = [0.1, 0.102, 0.097, 0.05, None]
    entries = [entry(contenders.cpu_resident(1), 10 - i, loss) for i, loss in enumerate(losses)]
    results.check_losses(entries)
    assert ["error" in each for each in entries] == [False, False, False, True, True]
    assert results.best_us({"entries": entries}) == 8


@pytest.mark.parametrize(("rival", "verdict"), [(21, "met"), (19, "missed")])
def test_a_target_is_met_missed_or_not_measured(rival, verdict):
    verdicts = [target.verdict for target in targets.targets(cpu_machine(10, rival))]
    assert verdicts[0] == verdict
    assert set(verdicts[1:]) == {"not measured"}


def test_gpu_engines_are_held_to_the_best_pytorch_that_ran():
    entries = [
        entry(contenders.gpu_engine("fused"), 8, engine="fused", gpu_bytes=14_960_000),
        entry(contenders.gpu_engine("cublas", "fp32"), 100, engine="cublas"),
        entry(contenders.gpu_graph("fp32"), 120),
        entry(contenders.gpu_graph("bf16"), 80),
        entry(contenders.gpu_graph("bf16", "default"), 1, error="Traceback\nno compiler"),
    ]
    machine = machine_with(entries, gpu="A card")
    values = {target.name: target.value for target in targets.targets(machine) if target.value is not None}
    assert values == {
        "`fused`: a step (H100 or H200)": 8,
        "`fused`: speed against the best PyTorch": 10,
        "`cublas`, fp32: speed against PyTorch": 1.2,
        "GPU memory beyond the context and the data": 10,
    }
    assert "no time: no compiler" in tables.updated(tables.BEGIN + tables.END, [machine])


def test_the_regression_check_compares_ratios_and_not_times():
    stored = cpu_machine(10, 30)
    failed = copy.deepcopy(stored)
    results.part(failed, "step")["default"]["entries"][0]["error"] = "crashed"
    for new, regressed in ((cpu_machine(20, 58), False), (cpu_machine(14, 30), True), (failed, True)):
        [(_, then, now)] = targets.compare(stored, new)
        assert targets.has_regressed(then, now) == regressed


@pytest.mark.parametrize("on_gpu", [False, True])
@pytest.mark.parametrize("workload", [Workload(), Workload(width=1024), Workload(batch=64, rows=40960)])
def test_laps_divide_the_epoch_and_the_steps(workload, on_gpu):
    lap, steps = lap_and_steps(workload, on_gpu)
    assert steps > 0
    assert workload.epoch_steps % lap == steps % lap == 0


@pytest.mark.parametrize(
    ("script", "seconds", "message"),
    [("raise SystemExit('no card')", 60, "exit code 1: no card"), ("import time; time.sleep(99)", 0, "out of time")],
)
def test_a_rival_that_fails_or_hangs_is_a_recorded_failure(script, seconds, message):
    with pytest.raises(processes.Failure, match=message), processes.Child([sys.executable, "-c", script]) as child:
        child.ask({}, time.monotonic() + seconds)


def test_the_published_tables_are_those_of_the_stored_results():
    page = tables.PAGE.read_text()
    assert page == tables.updated(page, results.load_all()), "run bench/publish"
    for module in (accuracy, estimator, intervals):
        page = module.PAGE.read_text()
        assert page == module.updated(page, module.load_all()), "run bench/publish"
