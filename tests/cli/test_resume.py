"""Checkpoints and `resume`. $MLPTRAIN_KILLS sets the number of random kills, and $MLPTRAIN_SEED their seed."""

import itertools
import json
import os
import random
import resource
import shutil
import signal
import struct
import subprocess
import time
import zlib

import pytest
from conftest import FIXTURES, SAMPLE_HEADER, Run, safetensors_header, sample_rows, shim, write_csv

# Its checkpoints fall within epochs, and it has every kind of state.
JOB = ("--epochs", 8, "--patience", 5, "--ensemble", 2, "--schedule", "cosine", "--checkpoint-every", 0)
SECOND_CHECKPOINT = 6  # The rename, after the two of config.toml and the first checkpoint, that saves two steps.


def logged_epochs(run):
    """The step of each Loss/train scalar in the folder's TensorBoard logs."""
    steps = []
    for log in run.path.glob("events.out.tfevents.*"):
        content, at = log.read_bytes(), 0
        while at < len(content):
            (size,) = struct.unpack_from("<Q", content, at)
            event = content[at + 12 : at + 12 + size]
            at += size + 16
            if b"Loss/train" in event:  # The step is a varint, after the wall time and its own tag.
                last = next(i for i in range(10, size) if event[i] < 128)
                steps.append(sum((byte & 127) << 7 * i for i, byte in enumerate(event[10 : last + 1])))
    return steps


def assert_same(run, unbroken):
    assert run.model == unbroken.model
    assert run.files["test_predictions.csv"] == unbroken.files["test_predictions.csv"]
    losses = [[(row["train_loss"], row["val_loss"]) for row in each.table("metrics.csv")] for each in (run, unbroken)]
    assert losses[0] == losses[1]
    assert logged_epochs(run) == run.column("epoch") == list(range(1, len(losses[0]) + 1))
    assert run.column("seconds") == sorted(run.column("seconds"))
    assert not [name for name in run.files if name.startswith(".")]


def assert_whole(run):
    """No file stands half-written under its final name."""
    for name, content in run.files.items():
        if name.endswith(".safetensors"):
            ends = [tensor["data_offsets"][1] for tensor in safetensors_header(content).values() if "dtype" in tensor]
            assert len(content) == 8 + struct.unpack_from("<Q", content)[0] + max(ends), name
        elif name.endswith((".csv", ".toml", ".json", ".html")):
            assert content.endswith(b"\n"), name


def interrupted(train, *flags, number=signal.SIGINT, **options):
    return train(*JOB, *flags, env=shim(KILL=SECOND_CHECKPOINT, SIGNAL=int(number)), code=128 + number, **options)


@pytest.fixture
def unbroken(train):
    return train(*JOB, out="unbroken")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_the_run(mlptrain, train, unbroken, tmp_path, number):
    run = interrupted(train, "--data", "data.csv", number=number)
    assert run.process.stderr.endswith("`mlptrain resume run` goes on from there\n")
    assert "model.safetensors" not in run.files
    assert "resuming after epoch 0 of 8" in mlptrain("resume", run.path, cwd=tmp_path.parent).stderr
    assert_same(run, unbroken)


def test_a_signal_between_checkpoints_loses_no_step(mlptrain, data, tmp_path):
    with mlptrain.start("--data", data, "--epochs", 10**9, "--hidden", 8, "--out", "run") as process:
        try:
            next(line for line in process.stderr if line.startswith("using the CPU"))
            while sum(log.stat().st_size for log in tmp_path.glob("run/events.*")) < 1000:
                time.sleep(0.01)
            assert "in use by another" in mlptrain("resume", "run", code=2).stderr
            assert "in use by another" in mlptrain("--data", data, "--out", "run", "--force", code=2).stderr
            process.terminate()
            assert process.wait(60) == 128 + signal.SIGTERM
        finally:
            process.kill()
    run = Run(tmp_path / "run")
    saved = json.loads(safetensors_header(run.files["checkpoint.safetensors"])["__metadata__"]["mlptrain_checkpoint"])
    assert saved["members"][0]["epoch"] == logged_epochs(run)[-1] == run.column("epoch")[-1]


def test_a_kill_at_any_rename_loses_nothing(mlptrain, train, unbroken):
    for number in itertools.count(2):  # Before the first there is no run yet.
        run = train(*JOB, out=f"run{number}", env=shim(KILL=number), code=None)
        if run.process.returncode == 0:
            break
        assert_whole(run)
        mlptrain("resume", run.path, env=shim())
        assert_same(run, unbroken)
    assert number > 15


LONG_JOB = (*JOB, "--epochs", 600, "--patience", 600)
TICK = 2_000_000  # With the shim's clock, where a run is killed depends on nothing but the number of the event.


def test_random_kills_lose_nothing(mlptrain, train, tmp_path):
    unbroken = train(*LONG_JOB, out="unbroken", env=shim(TICK=TICK, COUNTS="counts.json"))
    events = json.loads((tmp_path / "counts.json").read_text())["events"]
    seed = int(os.environ.get("MLPTRAIN_SEED", 0))
    print(f"to replay: MLPTRAIN_SEED={seed}")
    moments = random.Random(seed)
    kills_left = int(os.environ.get("MLPTRAIN_KILLS", 20))
    for number in itertools.count():
        run = Run(tmp_path / f"run{number}")
        code = None
        while code != 0:
            resumable = (run.path / "config.toml").exists()
            command = ("resume", run.path) if resumable else ("--config", "unbroken/config.toml", "--out", run.path)
            event = moments.randint(1, events // 2) if kills_left > 0 else 0
            process = mlptrain(*command, env=shim(TICK=TICK, KILL_EVENT=event), code=None)
            code = process.returncode
            assert code in (0, -signal.SIGKILL), process.stderr
            kills_left -= code != 0
            if run.path.exists():
                assert_whole(run)
        assert_same(run, unbroken)
        if kills_left == 0:
            break


def test_a_random_kill_can_be_replayed(train):
    first, second = (
        train(*LONG_JOB, out=name, env=shim(TICK=TICK, KILL_EVENT=700), code=-signal.SIGKILL) for name in ("a", "b")
    )
    assert 0 < len(first.table("metrics.csv")) < 600
    for name in ("checkpoint.safetensors", "metrics.csv"):
        assert first.files[name] == second.files[name]


@pytest.mark.parametrize("stay_full", [0, 1])
def test_a_failed_write_gives_one_message_and_loses_nothing(mlptrain, train, tmp_path, stay_full):
    # Three steps are cut into the same chunks, and so make the same writes, however busy the machine is.
    job = ("--epochs", 3, "--bs", 1000, "--checkpoint-every", 0, "--hidden", 4)
    unbroken = train(*job, out="unbroken", env=shim(COUNTS="counts.json"))
    writes = json.loads((tmp_path / "counts.json").read_text())["writes"]
    assert writes > 30
    for number in range(1 + stay_full, writes + 1, 2):
        run = train(*job, out=f"run{number}", env=shim(FAIL=number, STAY_FULL=stay_full), code=None)
        stderr = run.process.stderr
        assert "No space left on device" in stderr
        assert run.process.returncode == stderr.count("error: cannot write ") <= 1, stderr
        if run.process.returncode == 0:  # Only an extra was lost.
            assert run.model == unbroken.model
        elif run.path.exists():
            assert_whole(run)
            mlptrain("resume", run.path, env=shim())
            assert_same(run, unbroken)
        else:
            assert "config.toml" in stderr


def test_a_limit_on_file_size_is_a_failed_write(train):
    run = train(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)), code=1)
    assert run.process.stderr.endswith("File too large\n")
    assert_whole(run)
    assert not [name for name in run.files if name.startswith(".")]


@pytest.mark.parametrize("network", ["--hidden 2048,2048", "--hidden 1024,1024 --ensemble 8"])
def test_a_run_resumes_under_the_memory_limit_that_it_fitted(mlptrain, train, network):
    def limit(megabytes):
        return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_AS, (megabytes << 20,) * 2), "env": shim()}

    job = ("--epochs", 1, "--bs", 1000, *network.split(), "--force")
    fitted = next(size for size in range(160, 800, 20) if train(*job, code=None, **limit(size)).process.returncode == 0)
    assert fitted > 160
    mlptrain("resume", "run", "--epochs", 2, **limit(fitted))


def test_a_closed_pipe_loses_nothing(train, unbroken):
    reader, writer = os.pipe()
    os.close(reader)
    assert_same(train(*JOB, stderr=writer, stdout=subprocess.DEVNULL), unbroken)
    run = train(*JOB, out="piped", stdout=writer, code=1)
    os.close(writer)
    assert run.process.stderr.endswith("error: cannot write to standard output: Broken pipe\n")
    assert_same(run, unbroken)


def test_closed_streams_do_not_become_the_runs_files(train, unbroken):
    assert_same(train(*JOB, preexec_fn=lambda: os.closerange(0, 3)), unbroken)


@pytest.mark.parametrize("engine", ["cpu", "reference"])
def test_extending_a_run_equals_the_longer_run(mlptrain, train, engine):
    job = ("--engine", engine, "--patience", 50)
    run = train(*job)
    assert "all 5 epochs are done" in mlptrain("resume", "run").stderr
    assert "already reached epoch 5" in mlptrain("resume", "run", "--epochs", 4, code=2).stderr
    mlptrain("resume", "run", "--epochs", 200, "--device", "cpu", "--threads", 2)
    assert_same(run, train(*job, "--epochs", 200, out="unbroken"))
    assert [name for name in run.files if name.endswith(".pt")] == ["e_200-bs_64-lr_0.001.pt"]
    assert "--epochs 200 " in run.summary["command"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_extension_keeps_the_finished_results(mlptrain, train, number):
    run = train("--checkpoint-every", 0)
    before = run.files
    for epochs in 10**8, 10**9:
        assert mlptrain("resume", "run", "--epochs", epochs, env=shim(KILL=8, SIGNAL=int(number)), code=None).returncode
    for name in "e_5-bs_64-lr_0.001.pt", "model.safetensors", "report.html":
        assert run.files[name] == before[name]
    assert "summary.json" not in run.files and run.files["summary.previous.json"] == before["summary.json"]
    assert "is not finished" in mlptrain("report", "run", code=2).stderr
    mlptrain("resume", "run", "--epochs", 300)
    assert_same(run, train("--epochs", 300, out="unbroken"))
    assert [name for name in run.files if name.endswith((".pt", "previous.json"))] == ["e_300-bs_64-lr_0.001.pt"]


def test_a_run_moves_between_engines(mlptrain, train, unbroken):
    run = interrupted(train, "--engine", "reference")
    assert "was on engine reference" in mlptrain("resume", "run", "--engine", "cpu").stderr
    assert run.summary["engine"] == "cpu"
    assert run.column("val_loss") == pytest.approx(unbroken.column("val_loss"), rel=1e-5)


def test_changed_data_is_refused_and_moved_data_is_not(mlptrain, train, unbroken, data):
    run = interrupted(train)
    files = run.files
    data.rename(data.with_name("moved.csv"))
    assert "is gone; name the same data with --data" in mlptrain("resume", "run", code=2).stderr
    rows = sample_rows()
    rows[117][1] += 0.0001
    write_csv(data, SAMPLE_HEADER, rows)
    assert "the data has changed" in mlptrain("resume", "run", code=2).stderr
    assert run.files == files
    mlptrain("resume", "run", "--data", "moved.csv")
    assert_same(run, unbroken)


def test_changed_settings_are_refused(mlptrain, train):
    config = interrupted(train).path / "config.toml"
    config.write_text(config.read_text().replace("bs = 64", "bs = 32"))
    assert 'bs is "32", but the run began with "64"' in mlptrain("resume", "run", code=2).stderr


def test_data_from_standard_input_is_piped_in_again(mlptrain, train, unbroken, data):
    run = interrupted(train, "--data", "-", input=data.read_text())
    assert "standard input" in mlptrain("resume", "run", code=2).stderr
    mlptrain("resume", "run", input=data.read_text())
    assert_same(run, unbroken)


def test_a_run_does_not_need_its_initial_model_again(mlptrain, train, tmp_path):
    train("--seed", 9, out="start")
    unbroken = train(*JOB, "--init", "start", out="unbroken")
    run = interrupted(train, "--init", "start")
    shutil.rmtree(tmp_path / "start")
    mlptrain("resume", "run")
    assert_same(run, unbroken)


def test_a_damaged_checkpoint_gives_way_to_the_previous_one(mlptrain, train, unbroken):
    def damage(name):
        (run.path / name).write_bytes(run.files[name][:-1])

    run = interrupted(train)
    damage("checkpoint.safetensors")
    assert "going on from the previous checkpoint" in mlptrain("resume", "run").stderr
    assert_same(run, unbroken)
    damage("checkpoint.safetensors")
    damage("checkpoint.previous.safetensors")
    assert "and so is the previous" in mlptrain("resume", "run", code=2).stderr


def test_a_finished_model_without_checkpoints_is_not_trained_over(mlptrain, train):
    for file in train().path.glob("checkpoint*"):
        file.unlink()
    assert "--init" in mlptrain("resume", "run", "--epochs", 9, code=2).stderr


def test_a_newer_checkpoint_format_is_refused(mlptrain, train):
    file = train().path / "checkpoint.safetensors"
    content = file.read_bytes().replace(b'\\"format\\":3', b'\\"format\\":9')
    blank = content.replace(safetensors_header(content)["__metadata__"]["crc32"].encode(), b"0" * 8, 1)
    file.write_bytes(blank.replace(b"0" * 8, b"%08x" % zlib.crc32(blank), 1))
    assert "checkpoint format 9" in mlptrain("resume", "run", code=2).stderr


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_run_still_resumes(mlptrain, tmp_path, version):
    run = Run(shutil.copytree(FIXTURES / "run_format_1", tmp_path / "run"))
    shutil.copytree(FIXTURES / f"run_format_{version}", run.path, dirs_exist_ok=True)
    expected = run.column("val_loss", "unbroken_metrics.csv")
    assert "resuming after epoch 3 of 8" in mlptrain("resume", ".", cwd=run.path).stderr
    assert run.column("val_loss") == pytest.approx(expected, rel=1e-5)


def test_a_folder_without_a_run_is_explained(mlptrain, tmp_path):
    assert "no such folder" in mlptrain("resume", "absent", code=2).stderr
    assert "no config.toml" in mlptrain("resume", ".", code=2).stderr
    assert os.listdir(tmp_path) == []
