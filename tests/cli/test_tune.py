"""`tune` and `curve`. No test here holds the program to a time."""

import json
import math
import random
import signal

import pytest
from conftest import SAMPLE_HEADER, Run, sample_rows, shim, write_csv

SMALL = ("--trials", 7, "--epochs", 54, "--hidden", "16,16", "--ensemble", 3)


@pytest.fixture
def command(mlptrain, data, tmp_path):
    def run(name, *flags, out="out", **options):
        return Run(tmp_path / out, mlptrain(name, "--data", data, "--out", out, *flags, **{"env": shim(), **options}))

    return run


def test_tune_weighs_its_candidates_and_writes_the_run_that_train_would(command, mlptrain, tmp_path):
    tuned = command("tune", *SMALL, "--json")
    assert tuned.process.stderr.startswith("device cpu") and json.loads(tuned.process.stdout) == tuned.summary
    assert tuned.summary["test"]["r2"] > 0.98 and tuned.summary["members"] == 3
    assert tuned.summary["rows"] == {"train": 160, "val": 0, "test": 40, "dropped": 0}
    assert "Chosen by" in (tuned.path / "report.html").read_text()

    attempts = tuned.table("tuning.csv")
    assert [(row["round"], row["hidden"]) for row in attempts] == 7 * [("1", "16x16")]
    assert sum(float(row["weight"]) for row in attempts) == pytest.approx(1, abs=0.01)
    heaviest = max(attempts, key=lambda row: float(row["weight"]))
    assert all(float(heaviest[name]) == tuned.summary["options"][name] for name in ("bs", "lr", "weight_decay", "bins"))

    mlptrain("train", "--config", tuned.path / "config.toml", "--out", "plain")
    plain = Run(tmp_path / "plain")
    assert plain.model == tuned.model and plain.column("train_loss") == tuned.column("train_loss")
    assert "are done" in mlptrain("resume", "out").stderr


def test_trials_make_it_repeatable_on_any_threads_and_test_rows_choose_nothing(command, tmp_path):
    flags = ("--trials", 20, "--epochs", 4)
    rows = sample_rows(40, seed=1)
    fair = write_csv(tmp_path / "fair.csv", SAMPLE_HEADER, rows)
    upside_down = write_csv(tmp_path / "unfair.csv", SAMPLE_HEADER, [[*row[:3], -row[3]] for row in rows])
    first = command("tune", *flags, "--test-data", fair)
    second = command("tune", *flags, "--test-data", upside_down, "--threads", 11, out="second")
    assert first.model == second.model and first.table("tuning.csv") == second.table("tuning.csv")
    assert " + " in first.summary["network"] and first.table("tuning.csv")[-1]["round"] == "2"
    assert command("tune", *flags, "--test-data", fair, "--seed", 1, out="third").model != first.model


def test_on_noise_the_search_turns_to_shorter_or_more_regular_trainings(command, tmp_path):
    rows = [[*row[:3], other[3]] for row, other in zip(sample_rows(60), sample_rows(60, seed=9), strict=True)]
    noise = write_csv(tmp_path / "noise.csv", SAMPLE_HEADER, rows)
    tuned = command("tune", "--data", noise, "--trials", 24, "--hidden", "16,16", "--ensemble", 1)
    attempts = tuned.table("tuning.csv")
    chosen = next(row for row in attempts if row["weight"] == "1")
    assert chosen["round"] != "1" and float(chosen["error"]) < float(attempts[0]["error"])
    assert int(chosen["epochs"]) < int(attempts[0]["epochs"]) or float(chosen["dropout"]) > 0.1
    assert list(tuned.path.glob("*.pt")) and tuned.summary["network"] == "3-16-16-1"


def test_max_weights_bounds_the_whole_model(command):
    for flags, members in (((), 1), (("--ensemble", 3), 3)):
        tuned = command("tune", "--trials", 9, "--epochs", 60, "--max-weights", 300, *flags, out=str(members))
        assert tuned.summary["members"] == members and 100 < tuned.summary["weights"] <= 300
    assert "3-1-1-1-1, has 10" in command("tune", "--max-weights", 5, code=2).process.stderr
    assert "3-50-1, has 251" in command("tune", "--max-weights", 250, "--hidden", 50, code=2).process.stderr


def test_a_generous_limit_ends_when_there_is_no_more_to_gain(command):
    tuned = command("tune", "--time-limit", 1e6, "--epochs", 2, "--hidden", 4, "--split", "tail")
    assert tuned.summary["members"] == 8 and "--time-limit" not in tuned.process.stderr


def test_a_hopeless_limit_still_gives_a_model_and_says_so(command):
    tuned = command("tune", "--time-limit", 1e-6)
    assert math.isfinite(tuned.summary["test"]["mse"]) and tuned.summary["epochs"] == 1
    assert "more than --time-limit" in tuned.process.stderr


def test_an_ensemble_without_time_is_the_networks_that_were_judged_and_says_why(command):
    tuned = command("tune", "--time-limit", 1e-6, "--ensemble", 64)
    assert tuned.summary["members"] == 6 and "calibration" not in (tuned.path / "config.toml").read_text()
    assert "only 6 of the 64 networks that --ensemble asked for; a longer --time-limit" in tuned.process.stderr


def test_three_rows_are_enough(command, tmp_path):
    tiny = write_csv(tmp_path / "tiny.csv", SAMPLE_HEADER, sample_rows(3))
    assert command("tune", "--data", tiny, *SMALL).summary["rows"]["train"] == 2


def test_an_interrupted_search_keeps_its_best_network(mlptrain, data, tmp_path):
    with mlptrain.start("tune", "--data", data, "--trials", 1000, "--hidden", "16,16", "--out", "out") as process:
        next(line for line in process.stderr if line.startswith("round 1"))
        process.send_signal(signal.SIGINT)
        assert "best model so far" in process.communicate(timeout=60)[1] and process.returncode == 130
    assert Run(tmp_path / "out").summary["test"]["r2"] > 0.9


def test_the_curve_ends_at_the_plain_run_and_gives_every_part_its_steps(command, train):
    recipe = ("--epochs", 6, "--bs", 20, "--hidden", "16,16", "--ensemble", 2)
    curve = command("curve", *recipe, "--json")
    table, points = curve.table("curve.csv"), json.loads(curve.process.stdout)["points"]
    assert curve.process.stderr.startswith("device cpu") and list(table[0]) == ["fraction", "rows", "r2"]
    assert [(float(row["fraction"]), int(row["rows"])) for row in table] == [(n / 4, 40 * n) for n in (1, 2, 3, 4)]
    assert [point["epochs"] for point in points] == [24, 12, 8, 6]
    assert float(table[3]["r2"]) == train(*recipe).summary["test"]["r2"]
    assert (curve.path / "curve.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("target", "answer"),
    [
        (lambda x, noise: math.sin(5 * x[0]) * math.cos(4 * x[1]) + x[2] * x[3], "More data would help"),
        (lambda x, noise: x[0] + noise, "More data is unlikely to help"),
    ],
)
def test_the_curve_says_whether_more_data_would_help(command, tmp_path, target, answer):
    generator = random.Random(0)
    inputs = [[generator.uniform(-1, 1) for _ in range(4)] for _ in range(2400)]
    table = write_csv(tmp_path / "t.csv", list("abcdy"), [[*x, target(x, generator.gauss(0, 1))] for x in inputs])
    hard = answer == "More data would help"
    recipe = ("--hidden", "32,32", "--epochs", 200, "--test-fraction", 0.75) if hard else ("--hidden", 4, "--epochs", 9)
    assert answer in command("curve", "--data", table, *recipe, "--bs", 32, "--lr", 0.01, "--dropout", 0).process.stdout


@pytest.mark.parametrize(
    ("flags", "code", "message"),
    [
        ("tune --trials 3 --time-limit 5", 2, "only one"),
        ("tune --val-fraction 0", 2, "validation rows"),
        ("tune --test-fraction 0.995 --features speed", 2, "at least 2 training rows"),
        ("tune --device cuda", 3, "GPU"),
        ("curve --test-fraction 0", 2, "test rows"),
        ("curve --test-fraction 0.99", 2, "at least 4 training rows"),
        ("curve --device cuda", 3, "GPU"),
        ("curve --lr 1e30", 4, "diverged"),
    ],
)
def test_a_refusal_leaves_nothing(command, flags, code, message):
    refused = command(*flags.split(), code=code)
    assert message in refused.process.stderr and not refused.path.exists()


def test_the_folds_of_a_log_draw_its_sessions_at_random(mlptrain, tmp_path):
    rows = [[i // 20, i % 7, i % 5 + i % 7] for i in range(240)]
    (tmp_path / "log.csv").write_text("unit,a,y\n" + "".join(f"{unit},{a},{y}\n" for unit, a, y in rows))
    job = ("--data", "log.csv", "--group", "unit", "--split", "tail", "--trials", 1, "--epochs", 2, "--hidden", 4)
    mlptrain("tune", *job, "--out", "run")
    assert "holdout=1/4-mixed" in (tmp_path / "run" / "config.toml").read_text()
    mlptrain("--config", "run/config.toml", "--out", "again")
    assert len({(tmp_path / name / "model.safetensors").read_bytes() for name in ("run", "again")}) == 1
