"""Folders and files that other processes, or the user, touch during a command."""

import os
import shutil
import signal
import stat

import pytest
from conftest import Run, shim

SWEEP = ("--epochs", 2, "--hidden", 4, "--bs", 64, "--seed", ",".join(map(str, range(12))))


@pytest.mark.parametrize("command", ["train", "sweep"])
def test_a_job_whose_folder_was_replaced_leaves_the_new_run_alone(mlptrain, train, data, tmp_path, command):
    with mlptrain.start(command, "--data", data, "--epochs", 10**9, "--hidden", 8, "--out", "run") as first:
        try:
            next(line for line in first.stderr if line.startswith("using the CPU"))
            while not list(tmp_path.glob("run/**/checkpoint.safetensors")):
                assert first.poll() is None
            shutil.rmtree(tmp_path / "run")
            second = train().files
            first.terminate()
            assert "was deleted, moved or" in first.communicate(timeout=60)[1]
            assert first.returncode == 1
        finally:
            first.kill()
    assert Run(tmp_path / "run").files == second


def test_shards_share_a_folder_on_a_file_system_without_locks(mlptrain, data, tmp_path):
    shards = [
        mlptrain.start("sweep", "--data", data, *SWEEP, "--shard", f"{i}/12", "--out", "all", env=shim(NO_FLOCK=1))
        for i in range(12)
    ]
    for shard in shards:
        stderr = shard.communicate(timeout=300)[1]
        assert shard.returncode == 0 and "warning" not in stderr, stderr
    mlptrain("sweep", "--data", data, *SWEEP, "--out", "alone", env=shim())
    assert Run(tmp_path / "all").table("leaderboard.csv") == Run(tmp_path / "alone").table("leaderboard.csv")
    assert Run(tmp_path / "all" / "best").model == Run(tmp_path / "alone" / "best").model
    assert not list(tmp_path.glob("all/**/.*"))


def test_a_sweep_that_was_killed_without_locks_goes_on(mlptrain, data, tmp_path):
    job = ("sweep", "--data", data, "--epochs", 2, "--hidden", 4, "--out", "run")
    mlptrain(*job, env=shim(NO_FLOCK=1, KILL=1), code=-signal.SIGKILL)
    assert list(tmp_path.glob("run/.sweep.json.*.tmp"))
    mlptrain(*job, env=shim(NO_FLOCK=1))
    assert not list(tmp_path.glob("run/.*"))


def test_another_machines_temporary_file_stays_until_it_is_old(mlptrain, train):
    theirs = train().path / ".metrics.csv.0123abcd-1.tmp"
    theirs.touch()
    mlptrain("resume", "run")
    assert theirs.exists()
    os.utime(theirs, (0, 0))
    mlptrain("resume", "run")
    assert not theirs.exists()


def test_no_output_replaces_a_file_that_is_read_as_standard_input(mlptrain, train, data):
    run = train()
    content = data.read_bytes()
    with open(data) as file:
        assert (
            "being read"
            in mlptrain("predict", "--model", "run", "--data", "-", "--out", data, stdin=file, code=2).stderr
        )
    with open(data, "a") as file:
        assert "being read" in mlptrain("predict", "--model", "run", "--data", data, stdout=file, code=2).stderr
    assert data.read_bytes() == content
    with open(run.path / "metrics.csv") as file:
        assert "would write its metrics.csv" in train("--data", "-", "--force", stdin=file, code=2).process.stderr


@pytest.mark.parametrize("command", ["predict --data data.csv --out kept.onnx", "export --to kept.onnx"])
def test_a_replaced_file_keeps_its_mode(mlptrain, train, tmp_path, command):
    train()
    kept = tmp_path / "kept.onnx"
    kept.touch(mode=0o600)
    mlptrain(*command.split(), "--model", "run")
    assert kept.stat().st_size > 0 and stat.S_IMODE(kept.stat().st_mode) == 0o600
