"""A long run stays steady, and a run keeps to its threads. These count events; none is timed."""

import json
import os

import pytest
from conftest import SAMPLE_HEADER, sample_rows, shim, write_csv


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
    assert first["renames"] == last["renames"]  # No file is written again and again.
    assert last["writes"] < 100000 / 100
    assert (last["bytes"] - second["bytes"]) / 80000 == pytest.approx((second["bytes"] - first["bytes"]) / 10000, 0.1)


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
