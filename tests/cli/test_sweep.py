"""A sweep gives the same trials and leaderboard however its work is shared out or broken off."""

import fcntl
import json
import os
import shlex
import shutil
import signal
import subprocess

import pytest
from conftest import FIXTURES, PROGRAM, SAMPLE_HEADER, Program, Run, sample_rows, shim, write_csv

TWELVE = ("--lr", "0.03,0.01,0.001", "--bs", "32,64", "--dropout", "0,0.2", "--epochs", 4, "--hidden", "8,8")
TWO = ("--lr", "0.03,0.001", "--epochs", 3, "--bs", 32, "--hidden", 8)


class Sweep(Run):
    @property
    def board(self):
        return self.table("leaderboard.csv")

    def trial(self, row):
        return Run(self.path / row["run"])

    @property
    def results(self):
        """All that must not depend on who trained what."""
        models = {row["run"]: self.trial(row).model for row in self.board if row["status"] == "finished"}
        return (self.path / "leaderboard.csv").read_text(), models, Run(self.path / "best").model

    @property
    def stamps(self):
        return {file: file.stat().st_mtime_ns for file in self.path.glob("*/model.safetensors")}


@pytest.fixture
def sweep(mlptrain, data, tmp_path):
    def run(*flags, out="sweep", env=None, **options):
        process = mlptrain("sweep", "--data", data, "--out", out, *flags, env={**shim(), **(env or {})}, **options)
        return Sweep(tmp_path / out, process)

    return run


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    """The twelve trials, from one unbroken process."""
    folder = tmp_path_factory.mktemp("alone")
    data = write_csv(folder / "data.csv", SAMPLE_HEADER, sample_rows())
    return Sweep(folder / "sweep", Program(folder)("sweep", "--data", data, *TWELVE, "--out", "sweep", env=shim()))


def test_the_folder_has_a_ranking_ordinary_runs_and_the_best(alone, mlptrain, data):
    assert alone.process.stderr.startswith("device cpu")
    assert list(alone.board[0])[:8] == ["run", "epochs", "bs", "lr", "dropout", "seed", "val_r2", "status"]
    scores = [float(row["val_r2"]) for row in alone.board]
    assert len(set(scores)) == 12 and scores == sorted(scores, reverse=True)
    assert scores == [alone.trial(row).summary["val"]["r2"] for row in alone.board]
    assert {path.parent.name for path in alone.path.glob("*/*.png")} == {"best"}

    best, first = Run(alone.path / "best"), alone.trial(alone.board[0])
    assert best.model == first.model and best.summary["out"] == "sweep/best"
    plots = {"scatter.png", "loss.png", "report.html"}
    assert {name for name in set(best.files) - set(first.files) if not name.startswith("events")} == plots
    page = (alone.path / "report.html").read_text()
    assert all(row["run"] in page for row in alone.board)
    assert mlptrain("predict", "--model", first.path, "--data", data).stdout.count("\n") == 201


def test_every_trial_is_the_single_run_with_its_settings(sweep, train):
    shared = ("--epochs", 6, "--schedule", "cosine", "--ensemble", 2, "--patience", 2, "--lr", 0.05)
    lists = ("--hidden", "8,4", "--hidden", 6, "--seed", "3,5", "--weight-decay", "0,0.5", "--bs", 50)
    swept = sweep(*shared, *lists, "--threads", 5)
    assert len(swept.board) == 8
    for row in swept.board[::2]:
        own = ("--hidden", row["hidden"].replace("x", ","), "--seed", row["seed"], "--bs", row["bs"])
        same_split = ("--split-seed", 3, "--val-fraction", 0.1)
        single = train(*shared, *own, "--weight-decay", row["weight_decay"], *same_split, out=row["run"])
        assert single.model == swept.trial(row).model
        assert single.column("val_loss") == swept.trial(row).column("val_loss")


def test_test_rows_choose_nothing(sweep, tmp_path):
    rows = sample_rows(40, seed=1)
    fair = write_csv(tmp_path / "fair.csv", SAMPLE_HEADER, rows)
    upside_down = write_csv(tmp_path / "unfair.csv", SAMPLE_HEADER, [[*row[:3], -row[3]] for row in rows])
    assert sweep(*TWO, "--test-data", fair).results == sweep(*TWO, "--test-data", upside_down, out="other").results


def test_a_diverged_trial_ranks_last_and_is_not_tried_again(sweep):
    flags = ("--lr", "1e30,0.01", "--epochs", 3, "--hidden", "8,8", "--bs", 32, "--threads", 2, "--json")
    swept = sweep(*flags)
    assert [(row["status"], row["val_r2"] == "") for row in swept.board] == [("finished", False), ("diverged", True)]
    summary = json.loads(swept.process.stdout)
    assert (summary["best"], summary["diverged"]) == (swept.board[0]["run"], 1)
    assert "2 done already" in sweep(*flags).process.stderr
    hopeless = sweep("--lr", "1e30,1e31", "--epochs", 3, "--hidden", "8,8", out="hopeless", code=4)
    assert "every trial diverged" in hopeless.process.stderr and not (hopeless.path / "best").exists()


def test_folds_rank_on_rows_that_each_network_did_not_see(sweep, train, tmp_path):
    # Nothing here can be predicted, but a large network can learn it by heart.
    rows = [[*row[:3], other[3]] for row, other in zip(sample_rows(60), sample_rows(60, seed=9), strict=True)]
    recipe = ("--data", write_csv(tmp_path / "noise.csv", SAMPLE_HEADER, rows), "--hidden", "64,64", "--dropout", 0)
    swept = sweep(*recipe, "--epochs", "2,400", "--lr", 0.01, "--folds", 4)
    brief, long = swept.board
    assert (brief["epochs"], long["epochs"]) == ("2", "400") and float(long["val_r2"]) < -0.3
    assert swept.trial(long).column("train_loss")[-1] < 0.1
    assert len(json.loads((swept.trial(long).path / "trial.json").read_text())["fold_r2"]) == 4
    assert train(*recipe, "--epochs", 400, "--lr", 0.01, "--bs", 4000).model == swept.trial(long).model


def test_shards_fill_one_folder(sweep, alone):
    first = sweep(*TWELVE, "--shard", "1/3")
    assert [row["status"] for row in first.board] == 4 * ["finished"] + 8 * ["pending"]
    sweep(*TWELVE, "--shard", "0/3", "--threads", 3)
    array = {"ID": 14, "MIN": 10, "MAX": 14, "STEP": 2, "COUNT": 3}
    last = sweep(*TWELVE, env={f"SLURM_ARRAY_TASK_{name}": value for name, value in array.items()})
    assert "shard 2/3 has 4" in last.process.stderr and last.results == alone.results


def test_report_merges_shards_that_were_copied_together(sweep, alone, mlptrain, data):
    here, there = sweep(*TWELVE, "--shard", "0/2"), sweep(*TWELVE, "--shard", "1/2", out="there")
    assert "6 of 12 trials left" in mlptrain("report", "sweep").stderr
    data.unlink()
    shutil.rmtree(here.path / "best")
    for trial in there.path.glob("[0-9]*"):
        trial.rename(here.path / trial.name)
    assert mlptrain("report", "sweep").stdout == "sweep/report.html\n"
    assert here.results == alone.results
    assert "Feature importance" in (here.path / "best" / "report.html").read_text()


@pytest.mark.skipif(not shutil.which("mpirun"), reason="needs Open MPI")
def test_two_mpi_ranks_meet_in_one_automatic_folder(alone, data, tmp_path):
    local = ("--allow-run-as-root", "--oversubscribe", "--host", "localhost:2", "--mca", "oob_tcp_if_include", "lo")
    command = ["mpirun", "-n", 2, *local, PROGRAM, "sweep", "--data", data, *TWELVE, "--device", "cpu"]
    ranks = subprocess.run(list(map(str, command)), cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert ranks.returncode == 0, ranks.stderr
    assert "shard 0/2 has 6" in ranks.stderr and "shard 1/2 has 6" in ranks.stderr
    (folder,) = (tmp_path / "runs").iterdir()
    assert Sweep(folder).results == alone.results


def test_a_killed_sweep_is_finished_by_running_it_again(sweep, alone):
    killed = sweep(*TWELVE, env=shim(KILL=50), code=-signal.SIGKILL)
    finished = {file: stamp for file, stamp in killed.stamps.items() if (file.parent / "trial.json").exists()}
    assert 0 < len(finished) < 12
    again = sweep(*TWELVE)
    assert again.results == alone.results and finished.items() <= again.stamps.items()


def test_a_kill_before_any_file_appears_loses_nothing(sweep, tmp_path):
    flags = ("--epochs", 2, "--hidden", 4, "--test-fraction", 0)
    whole = sweep(*flags, env=shim(COUNTS="counts.json"))
    for rename in range(1, json.loads((tmp_path / "counts.json").read_text())["renames"] + 1, 2):
        sweep(*flags, out=f"killed{rename}", env=shim(KILL=rename), code=-signal.SIGKILL)
        again = sweep(*flags, out=f"killed{rename}")
        assert again.results == whole.results and not list(again.path.rglob(".*"))
        assert (again.path / "best" / "report.html").exists()


def test_an_interrupted_trial_and_its_folds_go_on_from_their_checkpoints(sweep):
    flags = ("--epochs", 300, "--bs", 32, "--hidden", 8, "--lr", "0.01,0.001", "--folds", 2)
    stopped = sweep(*flags, "--checkpoint-every", 0, env=shim(KILL=6, SIGNAL=int(signal.SIGTERM)), code=143)
    assert "the same command goes on" in stopped.process.stderr
    assert [row["status"] for row in stopped.board] == ["pending", "pending"]
    (checkpoint,) = stopped.path.glob("*/checkpoint.safetensors")
    assert (checkpoint.parent / "folds" / checkpoint.name).exists()
    saved = checkpoint.read_bytes()
    assert sweep(*flags).results == sweep(*flags, out="unbroken").results
    assert checkpoint.with_name("checkpoint.previous.safetensors").read_bytes() == saved
    assert not (checkpoint.parent / "folds").exists()


@pytest.mark.parametrize("name", ["model.safetensors", "summary.json", "trial.json"])
def test_a_trial_counts_only_when_whole(sweep, name):
    first = sweep(*TWO)
    results, broken = first.results, first.trial(first.board[1]).path / name
    broken.write_bytes(b"")
    assert "1 done already" in sweep(*TWO).process.stderr
    assert first.results == results and broken.stat().st_size > 0


def test_a_trial_that_another_process_holds_is_left_alone(sweep):
    half = sweep(*TWO, "--shard", "0/2")
    held = half.trial(half.board[1]).path
    held.mkdir()
    with open(held / ".mlptrain.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "left 1 trial to another process" in sweep(*TWO).process.stderr
        assert os.listdir(held) == [".mlptrain.lock"]
    assert [row["status"] for row in sweep(*TWO).board] == ["finished", "finished"]


def test_other_settings_or_data_are_refused_unless_forced(sweep, data):
    first = sweep(*TWO)
    results, notes = first.results, first.trial(first.board[0]).path / "notes.txt"
    notes.write_text("mine")
    assert '--lr is "0.03,0.001", not "0.03,0.001,0.5"' in sweep(*TWO, "--lr", 0.5, code=2).process.stderr
    assert "--split-seed" in sweep(*TWO, "--split-seed", 1, code=2).process.stderr
    write_csv(data, SAMPLE_HEADER, sample_rows(seed=1))
    assert "the data has changed" in sweep(*TWO, code=2).process.stderr
    with open(first.path / "sweep.json") as running:
        fcntl.flock(running, fcntl.LOCK_SH)
        assert "in use" in sweep(*TWO, "--force", code=2).process.stderr
    assert first.results == results

    replaced = sweep("--epochs", 1, "--hidden", 4, "--force")
    assert len(replaced.board) == 1 and len(replaced.stamps) == 2
    assert os.listdir(notes.parent) == ["notes.txt"]


def test_the_best_run_can_be_extended_and_stays_so(sweep, mlptrain):
    sweep(*TWO)
    mlptrain("resume", "sweep/best", "--epochs", 6)
    assert Run(sweep(*TWO).path / "best").summary["epochs"] == 6


def test_the_recorded_command_and_a_config_file_mean_the_same_sweep(sweep, mlptrain, tmp_path):
    first = sweep("--epochs", 2, "--hidden", "4,4", "--seed", "2,3,2", "--schedule", "cosine", "--patience", 1)
    command = json.loads((first.path / "sweep.json").read_text())["command"]
    assert "2 trials; 2 done already" in mlptrain(*shlex.split(command)[1:], "--out", "sweep").stderr
    (tmp_path / "grid.toml").write_text('epochs = 2\nhidden = [4, 4]\nseed = [2, 3]\nschedule = "cosine"\npatience = 1')
    assert "2 trials; 2 done already" in sweep("--config", "grid.toml").process.stderr


def test_a_sweep_of_format_1_goes_on(sweep, tmp_path):
    stored = Sweep(FIXTURES / "sweep_format_1")
    shutil.copytree(stored.path, tmp_path / "sweep")
    lists = ("--lr", "0.01,1e30", "--seed", "1,2", "--epochs", 3, "--hidden", "4,4", "--bs", 8, "--folds", 2)
    swept = sweep("--data", FIXTURES / "run_format_1" / "data.csv", *lists)
    assert "4 trials; 1 done already" in swept.process.stderr
    for row, expected in zip(swept.board, stored.board, strict=True):
        assert (row["run"], row["status"]) == (expected["run"], expected["status"])
        assert float(row["val_r2"] or 0) == pytest.approx(float(expected["val_r2"] or 0), abs=1e-4)


def test_a_manifest_cannot_name_a_folder_outside_the_sweep(sweep, mlptrain):
    manifest = sweep(*TWO).path / "sweep.json"
    manifest.write_text(manifest.read_text().replace('"01-', '"01/../../'))
    assert "is not the name of a trial" in mlptrain("report", "sweep", code=2).stderr


@pytest.mark.parametrize(
    ("flags", "code", "message"),
    [
        ("--shard 2/2", 2, "I from 0"),
        ("--val-fraction 0", 2, "validation rows"),
        ("--folds 161", 2, "only 160 training rows"),
        ("--lr 0.1,x", 2, "--lr"),
        ("--hidden 8,0", 2, "--hidden"),
        ("--device cuda:0,1", 3, "GPU"),
    ],
)
def test_a_refused_sweep_leaves_nothing(sweep, flags, code, message):
    refused = sweep(*flags.split(), code=code)
    assert message in refused.process.stderr and not refused.path.exists()
