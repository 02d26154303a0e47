"""A long run stays steady, and a run keeps to its threads. These count events; none is timed."""

import json
import os

import pytest
from conftest import SAMPLE_HEADER, Run, sample_rows, shim, write_csv


@pytest.fixture
def counts(train, tmp_path):
    """Trains, and gives what shim.cpp counted."""

    def run(*flags, env=None, **options):
        train("--force", *flags, env={**shim(COUNTS="counts.json"), **(env or {})}, **options)
        return json.loads((tmp_path / "counts.json").read_text())

    return run


def test_late_epochs_write_no_more_than_early_ones(counts):
    tiny = ("--hidden", 2, "--bs", 1000, "--test-fraction", 0.9, "--val-fraction", 0.2, "--checkpoint-every", 3600)
    first, second, last = (counts(*tiny, "--epochs", epochs) for epochs in (10000, 20000, 100000))
    assert second["renames"] == last["renames"]  # No file is written again and again.
    assert last["writes"] < 100000 / 100
    assert (last["bytes"] - second["bytes"]) / 80000 == pytest.approx((second["bytes"] - first["bytes"]) / 10000, 0.1)


def test_a_checkpoint_costs_no_more_late_in_a_run(counts, mlptrain, tmp_path):
    tiny = ("--hidden", 2, "--bs", 1000, "--test-fraction", 0.9, "--checkpoint-every", 0)
    counted = counts(*tiny, "--epochs", 300000)
    # An epoch goes once to the log and the archive, and to both copies of metrics.csv. A checkpoint takes at least
    # four renames, and holds at most 16,384 epochs of 24 bytes.
    assert counted["renames"] > 4 * 30
    assert counted["bytes"] < 300000 * 250 + counted["renames"] / 4 * 400000
    run = Run(tmp_path / "run")
    assert run.column("epoch") == list(range(1, 300001))
    before = run.files["metrics.csv"]
    mlptrain("resume", "run", "--epochs", 300001)
    assert run.files["metrics.csv"].startswith(before)


def test_an_ensemble_writes_its_state_once(counts, tmp_path):
    counted = counts("--ensemble", 16, "--hidden", "128,128", "--epochs", 1)
    assert counted["bytes"] < 1.01 * sum(map(len, Run(tmp_path / "run").files.values()))
    assert (tmp_path / "run" / "checkpoint.previous.safetensors").stat().st_size < 10000


def test_the_threads_do_not_change_the_plots_or_the_analysis(train):
    flags = ("--target", "amps,heat", "--ensemble", 2)
    one, many = (train(*flags, "--threads", threads, out=f"run{threads}").files for threads in (1, 4))
    for name in ("scatter.png", "loss.png", "analysis.json", "test_predictions.csv"):
        assert one[name] == many[name], name


@pytest.fixture
def wide_job(tmp_path):
    """Has work for many threads, in training and in scoring."""
    table = write_csv(tmp_path / "long.csv", SAMPLE_HEADER, sample_rows(5000))
    return "--data", table, "--bs", 4000, "--epochs", 2, "--val-fraction", 0.2


@pytest.mark.parametrize(
    ("flags", "variable", "threads"), [("--threads 1", 8, 1), ("--threads 3", 8, 3), ("", 1, 1), ("", 3, 3)]
)
def test_no_phase_has_more_threads_than_the_cap(counts, wide_job, flags, variable, threads):
    assert counts(*wide_job, *flags.split(), env={"OMP_NUM_THREADS": variable})["threads"] == threads


def test_the_default_keeps_to_the_affinity_mask(counts, wide_job):
    one_cpu = {min(os.sched_getaffinity(0))}
    pinned = counts(*wide_job, env={"OMP_NUM_THREADS": None}, preexec_fn=lambda: os.sched_setaffinity(0, one_cpu))
    assert pinned["threads"] == 1
