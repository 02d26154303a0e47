"""Sensor logs: many files, groups, time and history, through every command."""

import csv
import gzip
import json
import math
import re
import shlex
import shutil
import subprocess
import sys
from datetime import datetime, timedelta

import pytest
from conftest import FIXTURES, ROOT, SAMPLE_HEADER, Run, rows_in, sample_rows, write_csv

WINDING = ROOT / "data" / "winding"
SESSIONS = ("--data", WINDING / "train", "--group-by-file")
START = datetime(2024, 1, 20)


def rows_of(file):
    with open(file, newline="") as opened:
        return list(csv.reader(opened))


def warnings(run):
    return " ".join(run.summary["notes"]["warnings"])


def timed(rows, step=timedelta(hours=1), form="%Y-%m-%d %H:%M:%S"):
    return [[(START + i * step).strftime(form), *row] for i, row in enumerate(rows)]


@pytest.fixture
def table(tmp_path):
    def write(name, rows, *first_columns):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        return write_csv(tmp_path / name, [*first_columns, *SAMPLE_HEADER], rows)

    return write


@pytest.fixture
def units(table):
    """Ten units of twenty rows each, interleaved."""
    return table("units.csv", [[f"={i % 10},\n", *row] for i, row in enumerate(sample_rows())], "unit")


# ---- Several files


def test_files_and_folders_are_joined_by_column_name(mlptrain, train, table, tmp_path):
    rows = sample_rows()
    table("logs/a.csv", rows[:50])
    table("logs/ab.csv", [])
    lines = [";".join(map(str, row[::-1])).replace(".", ",") for row in [SAMPLE_HEADER, *rows[50:]]]
    (tmp_path / "logs/b.CSV.gz").write_bytes(gzip.compress("\r\n".join(["Export", *lines, ""]).encode()))
    for other in "README.txt", ".hidden.csv", "plot.png":
        (tmp_path / "logs" / other).write_text("no table")
    whole = train(out="whole")
    expected = mlptrain("predict", "--model", "whole", "--data", "data.csv").stdout
    for paths in ["logs"], ["logs/a.csv", "logs/b.CSV.gz"]:
        run = train("--data", *paths, "--force")
        assert run.model == whole.model and run.files["test_predictions.csv"] == whole.files["test_predictions.csv"]
        assert mlptrain("predict", "--model", "run", "--data", *paths).stdout == expected
    assert run.summary["options"]["data"] == [str(tmp_path / path) for path in paths]
    mlptrain("--config", "run/config.toml", "--out", "again")
    mlptrain(*shlex.split(run.summary["command"])[1:], "--out", "typed")
    mlptrain("resume", "--data", "logs", "run")
    assert Run(tmp_path / "again").model == Run(tmp_path / "typed").model == run.model == whole.model


def test_files_that_disagree_are_named_with_the_column(train, table, tmp_path):
    write_csv(tmp_path / "less.csv", ["speed", "heat", "amps"], [[1, 2, 3]])
    table("more.csv", [[1, *row] for row in sample_rows(5)], "volts")
    table("text.csv", [[1, "idle", 3, 4]])

    def refusal(*files):
        return train("--data", *files, code=2).process.stderr

    assert 'less.csv has no column "load"' in refusal("data.csv", "less.csv")
    assert 'more.csv has a column "volts"' in refusal("data.csv", "more.csv")
    assert 'text.csv:2: column "load"' in refusal("data.csv", "text.csv")
    assert "is given twice" in refusal("data.csv", "./data.csv")
    assert '"vlots"' in refusal("data.csv", "less.csv", "--ignore", "vlots,load")
    assert "part of the data" in train("--data", ".", "--force", out=".", code=2).process.stderr
    assert (
        train("--data", "data.csv", "more.csv", "--ignore", "volts", "--split", "random").summary["rows"]["train"]
        == 164
    )


def test_levels_are_joined_by_their_text(train, table):
    rows = [[["low", "high", "mid"][i // 70], *row] for i, row in enumerate(sample_rows())]
    parts = train("--data", table("a.csv", rows[:100], "mode"), table("b.csv", rows[100:], "mode"), out="parts")
    assert parts.model == train("--data", table("all.csv", rows, "mode")).model


def test_validation_rows_can_come_from_a_file(mlptrain, train, table, data, tmp_path):
    val = table("val.csv", sample_rows(30, seed=1))
    run = train("--val-data", val, "--patience", 9)
    assert run.summary["rows"] == {"train": 160, "val": 30, "test": 40, "dropped": 0}
    scores = json.loads(mlptrain("eval", "--model", "run", "--data", val, "--json").stdout)
    assert scores["mse"] == run.summary["val"]["mse"]
    tuned = mlptrain("tune", "--data", data, "--val-data", val, "--trials", 1, "--epochs", 4, "--out", "tuned")
    assert "on 30 validation rows" in tuned.stdout
    mlptrain("--config", "tuned/config.toml", "--out", "again")
    assert Run(tmp_path / "again").model == Run(tmp_path / "tuned").model


# ---- Groups


def test_groups_stay_whole_and_are_scored_worst_first(mlptrain, train, units):
    run = train("--data", units, "--group", "unit", "--val-fraction", 0.25)
    summary = run.summary
    assert summary["features"] == ["speed", "load", "heat"] and warnings(run) == ""
    assert [len(names) for names in summary["groups"].values()] == [6, 2, 2]
    assert [summary["rows"][side] for side in summary["groups"]] == [120, 40, 40]
    predictions = run.table("test_predictions.csv")
    assert list(predictions[0]) == ["row", "actual", "predicted", "group"]
    for name, score in summary["test"]["per_group"].items():
        errors = [float(row["predicted"]) - float(row["actual"]) for row in predictions if row["group"] == f"'{name}"]
        wanted = 20, sum(errors) / 20, max(map(abs, errors))
        assert (score["rows"], score["bias"], score["max_error"]) == pytest.approx(wanted)
    scores = json.loads(mlptrain("eval", "--model", "run", "--data", units, "--json").stdout)
    errors = [group["rmse"] for group in scores["per_group"].values()]
    assert len(errors) == 10 and errors == sorted(errors, reverse=True)
    page = run.files["report.html"]
    mlptrain("report", "run")
    assert run.files["report.html"] == page and b"Each group" in page


def test_very_many_groups_are_all_in_the_summary_and_the_worst_on_the_page(train, table):
    run = train(
        "--data", table("many.csv", [[f"g{i}x", *row] for i, row in enumerate(sample_rows(5000))], "g"), "--group", "g"
    )
    names = list(run.summary["test"]["per_group"])
    page = run.files["report.html"].decode()
    assert len(names) == 1000 and [name for name in names if f">{name}<" in page] == names[:40]


def test_too_few_groups_are_explained(mlptrain, train, data, units):
    assert "has 1 group with a target, which is too few to split" in train("--group-by-file", code=2).process.stderr
    alone = ("--data", data, "--group-by-file", "--test-fraction", 0)
    assert "at least 2 training groups" in mlptrain("tune", *alone, code=2).stderr
    assert "4 training groups" in mlptrain("curve", *alone[:3], "--test-data", data, code=2).stderr
    assert (
        "only 8 training groups" in mlptrain("sweep", "--data", units, "--group", "unit", "--folds", 9, code=2).stderr
    )
    assert "never a feature" in train("--group", "load", "--features", "load", code=2).process.stderr


def test_sweep_and_tune_judge_on_whole_groups(mlptrain, table):
    # Each unit has a target of its own, which its rows give away to their neighbours and to nobody else.
    rows = [
        [i // 20, math.sin(7 * (i // 20)), math.cos(5 * (i // 20)), i % 2, (i // 20) ** 2 * 7 % 11] for i in range(400)
    ]
    job = ("--data", table("leaky.csv", rows, "unit"), "--test-fraction", 0, "--hidden", "32,32", "--epochs", 300)
    sweep = ("sweep", *job, "--folds", 4, "--bs", 32, "--lr", 0.01, "--dropout", 0, "--json")
    r2 = [
        json.loads(mlptrain(*sweep, flag, "unit").stdout)["leaderboard"][0]["val"]["r2"]
        for flag in ("--ignore", "--group")
    ]
    assert r2[0] > 0.5 and r2[1] < 0.2
    tuned = mlptrain("tune", *job, "--group", "unit", "--trials", 1, "--ensemble", 1).stdout
    assert float(re.search(r"R² (\S+) on 400 validation rows", tuned)[1]) < 0.2


def test_a_column_that_looks_like_a_session_is_named(train, table):
    in_runs = table("runs.csv", [[i // 40, *row] for i, row in enumerate(sample_rows())], "bench")
    assert "Looks like a session or a unit: bench." in warnings(train("--data", in_runs))
    mixed = table("mixed.csv", [[f"m{i % 4}", *row] for i, row in enumerate(sample_rows())], "bench")
    assert warnings(train("--data", mixed, out="mixed")) == ""
    unseen = table("unseen.csv", [["m9", *row] for row in sample_rows(20, seed=1)], "bench")
    validated = train("--data", mixed, "--test-data", unseen, "--val-fraction", 0.2, out="unseen")
    assert validated.summary["split"]["together"] == ["bench"]


# ---- Time


@pytest.mark.parametrize("form", ["%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y %H:%M", "%m/%d/%y %I:%M %p", "%s"])
def test_a_tail_split_follows_the_time_of_a_newest_first_file(train, table, form):
    rows = timed(sample_rows(), form=form)
    flags = ("--split", "tail", "--val-fraction", 0.1, "--history", 4)
    oldest_first = train("--data", table("up.csv", rows, "when"), *flags, out="up")
    run = train("--data", table("down.csv", rows[::-1], "when"), *flags)
    assert run.weights() == oldest_first.weights()
    assert [row["time"] for row in run.table("test_predictions.csv")] == [row[0] for row in rows[:-41:-1]]
    unordered = train("--data", "down.csv", *flags, "--time", "none", out="none")
    assert unordered.column("row", "test_predictions.csv") == list(range(161, 201))


def test_a_model_that_knows_no_time_is_retrained_on_the_past(train, table):
    train(out="first")
    run = train(
        "--init", "first", "--data", table("down.csv", timed(sample_rows(seed=1))[::-1], "when"), "--split", "tail"
    )
    assert run.column("row", "test_predictions.csv") == list(range(1, 41))


def test_a_tail_split_holds_out_the_latest_groups(train, table):
    rows = timed(sample_rows())
    for number, name in enumerate("ecabd"):
        table(f"logs/{name}.csv", rows[40 * number : 40 * number + 40], "when")
    groups = train("--data", "logs", "--group-by-file", "--split", "tail", "--val-fraction", 0.25).summary["groups"]
    assert (groups["val"], groups["test"]) == (["b.csv"], ["d.csv"])


def test_a_run_of_the_first_release_keeps_its_tail_split(mlptrain, tmp_path):
    run = Run(shutil.copytree(FIXTURES / "run_newest_first", tmp_path / "run"))
    mlptrain("resume", ".", "--epochs", 4, cwd=run.path)
    assert run.column("row", "test_predictions.csv") == list(range(25, 31))


def test_a_time_that_cannot_be_read_is_named(train):
    assert 'no column "when"' in train("--time", "when", code=2).process.stderr
    text = "when,x,y\n" + "".join(f"week {i},{i % 7},{i % 5}\n" for i in range(40))
    stderr = train("--data", "-", "--time", "when", input=text, code=2).process.stderr
    assert '"when" cannot be read as a time: "week 0" in data row 1' in stderr


def test_the_calendar_learns_a_working_week(mlptrain, train, table, tmp_path):
    def amps(time):
        return 5 * (time.weekday() < 5) + math.sin(time.hour * math.pi / 12)

    times = [START + timedelta(hours=i) for i in range(1000)]
    log = table(
        "week.csv", [[time, *row[:3], amps(time)] for time, row in zip(times, sample_rows(1000), strict=True)], "when"
    )
    run = train("--data", log, "--calendar", "--split", "tail", "--epochs", 60, "--lr", 0.01, "--dropout", 0)
    assert run.summary["test"]["r2"] > 0.98 and run.summary["features"][-1] == "when"
    assert json.loads(run.files["analysis.json"])["importance"][0]["feature"] == "when"
    predicted = mlptrain("predict", "--model", "run", "--data", log).stdout.split()[-200:]
    assert list(map(float, predicted)) == run.column("predicted", "test_predictions.csv")
    assert '"when"' in mlptrain("predict", "--model", "run", "--data", "data.csv", code=2).stderr


# ---- History


@pytest.fixture
def winding(train):
    flags = ("--test-data", WINDING / "new", "--history", "10,50,200", "--lags", 1, "--lr", 0.005, "--dropout", 0)
    return train(*SESSIONS, *flags, "--epochs", 15)


def test_the_bundled_sessions_are_what_their_script_writes(tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts" / "make_winding.py", "--out", tmp_path], check=True)
    files = sorted(WINDING.glob("*/*.csv"))
    assert len(files) == 15
    assert [(tmp_path / file.relative_to(WINDING)).read_text() for file in files] == [
        file.read_text() for file in files
    ]


def test_history_is_suggested_and_is_part_of_the_model(mlptrain, train, winding):
    plain = train(*SESSIONS, "--test-data", WINDING / "new", "--lr", 0.005, "--dropout", 0, out="plain")
    assert plain.process.stderr.count("--history auto") == 1 and "--history" not in winding.process.stderr
    assert winding.summary["test"]["rmse"] < plain.summary["test"]["rmse"] / 3
    analysis = json.loads(winding.files["analysis.json"])
    assert sorted(entry["feature"] for entry in analysis["importance"]) == ["coolant_c", "current_a", "speed_rpm"]
    heating = next(entry["predicted"] for entry in analysis["responses"] if entry["feature"] == "current_a")
    assert heating[-1] > heating[0] + 20
    predicted = mlptrain("predict", "--model", "run", "--data", WINDING / "new").stdout.split()[1:]
    assert list(map(float, predicted)) == winding.column("predicted", "test_predictions.csv")
    scores = json.loads(mlptrain("eval", "--model", "run", "--data", WINDING / "new", "--json").stdout)
    assert {key: scores[key] for key in winding.summary["test"]} == winding.summary["test"]


def test_no_future_row_and_no_other_group_changes_a_prediction(mlptrain, winding, tmp_path):
    (header, *own), (_, *other) = (rows_of(WINDING / "new" / f"session{day}.csv") for day in (13, 14))

    def predict(rows):
        write_csv(tmp_path / "mixed.csv", ["bench", *header], rows)
        answers = mlptrain("predict", "--model", "run", "--data", "mixed.csv", "--group", "bench").stdout.split()[1:]
        return sorted((row[1], answer) for row, answer in zip(rows, answers, strict=True) if row[0] == "own")[:300]

    alone = predict([["own", *row] for row in own[:300]])
    other_future = [
        ["own", *row] for row in own[:300] + [[a[0], *b[1:]] for a, b in zip(own, other, strict=True)][300:]
    ]
    mixed = [row for pair in zip(other_future, (["other", *row] for row in other), strict=True) for row in pair]
    assert predict(other_future) == predict(mixed) == predict(mixed[::-1]) == alone


@pytest.mark.parametrize("offset", [0, 30])
def test_several_machines_without_their_group_column_are_refused(mlptrain, train, tmp_path, offset):
    machines = [
        [
            [f"m{seed}", START + timedelta(minutes=60 * i + offset * seed), *row]
            for i, row in enumerate(sample_rows(40, seed))
        ]
        for seed in range(5)
    ]
    header = ["unit", "time", *SAMPLE_HEADER]
    train("--data", write_csv(tmp_path / "all.csv", header, sum(machines, [])), "--group", "unit", "--history", 3)

    def predict(rows, *flags, first=1, code=0):
        file = write_csv(tmp_path / "new.csv", header[first:], [row[first:] for row in rows])
        return mlptrain("predict", "--model", "run", "--data", file, *flags, code=code)

    assert predict(machines[0]).stdout == predict(machines[0], first=0).stdout
    refused = predict(machines[0] + machines[1], code=2)
    assert 'no column "unit"' in refused.stderr and not refused.stdout
    assert len(rows_in(predict(machines[0] + machines[1], "--group-by-file"))) == 80


def test_a_pipe_is_answered_in_bounded_memory_unless_a_row_comes_too_late(mlptrain, winding, tmp_path):
    lines = [f"{START + timedelta(seconds=5 * i)},{i % 30},1000,20\n" for i in range(40_000)]
    header = "time,current_a,speed_rpm,coolant_c\n"
    predict = ("predict", "--model", "run", "--data", "-")
    answers = mlptrain(*predict, input=header + "".join(lines)).stdout.split()[1:]
    assert mlptrain(*predict, input=header + "".join(lines[::-1])).stdout.split()[:0:-1] == answers
    late = mlptrain(*predict, input=header + "".join(lines[1:] + lines[:1]), code=2)
    assert "data row 40000 is earlier" in late.stderr and len(late.stdout.split()) > 16_000


def test_export_defines_every_derived_input(mlptrain, winding):
    text = mlptrain("export", "--model", "run", "--to", "winding.onnx").stdout
    inputs = re.search("Inputs, in order: (.*)", text)[1].split(", ")
    assert inputs[:5] == ["current_a", "current_a_ewm10", "current_a_ewm50", "current_a_ewm200", "current_a_lag1"]
    assert re.findall(r"^  (\w+):", text, re.MULTILINE) == [
        name for name in inputs if name not in winding.summary["features"]
    ]


def test_eval_writes_a_report_that_names_what_drifted(mlptrain, winding, tmp_path):
    header, *rows = rows_of(WINDING / "new" / "session13.csv")
    write_csv(tmp_path / "hot.csv", header, [[*row[:3], float(row[3]) + 40, row[4]] for row in rows])
    for files, drifted in ([WINDING / "train"], []), (["hot.csv"], ["coolant_c"]):
        process = mlptrain("eval", "--model", "run", "--data", *files, "--out", "check", "--json")
        assert [entry["feature"] for entry in json.loads(process.stdout)["drift"] if entry["drifted"]] == drifted
    assert (tmp_path / "check" / "evaluation.json").read_text() == process.stdout
    page = (tmp_path / "check" / "report.html").read_text()
    for text in "Over time", "Minutes since 2024-03-13 09:00:00", "Response curves", "1 feature, in bold, drifted":
        assert text in page
    assert "holds a run" in mlptrain("eval", "--model", "run", "--data", "hot.csv", "--out", "run", code=2).stderr


def test_tune_chooses_history_and_its_model_is_retrained_with_one_command(mlptrain, train, tmp_path):
    mlptrain("tune", *SESSIONS, "--history", "auto", "--trials", 1, "--epochs", 6, "--ensemble", 1, "--out", "tuned")
    tuned = Run(tmp_path / "tuned")
    options = tuned.summary["options"]
    assert max(options["history"]) >= 200 and tuned.summary["test"]["r2"] > 0.6
    mlptrain("--config", "tuned/config.toml", "--out", "again")
    mlptrain("resume", "tuned")
    assert Run(tmp_path / "again").model == tuned.model
    for start, out in ("tuned", "second"), ("second", "third"):
        mlptrain("--init", start, "--data", WINDING / "new", "--out", out)
        summary = Run(tmp_path / out).summary
        for name in "epochs", "bs", "lr", "dropout", "schedule", "warmup", "weight_decay":
            assert summary["options"][name] == options[name]
        assert summary["network"] == tuned.summary["network"] and len(summary["groups"]["test"]) == 1
    assert "--history contradicts" in mlptrain("--init", "tuned", *SESSIONS, "--history", 7, code=2).stderr
    assert "mlptrain tune" in train("--history", "auto", code=2).process.stderr


def test_tune_takes_no_history_where_the_past_says_nothing(mlptrain, data):
    process = mlptrain("tune", "--data", data, "--history", "auto", "--trials", 1, "--ensemble", 1, "--json")
    assert json.loads(process.stdout)["options"]["history"] == [] and "none is used" in process.stderr
