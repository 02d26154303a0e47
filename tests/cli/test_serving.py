"""A stream recovers from a cut line, and its state lasts over a restart."""

import os
import random
import signal
import subprocess
import time
from datetime import datetime, timedelta

import pytest
from conftest import rows_in, sample_rows, write_csv

HEADER = ["time", "unit", "speed", "load", "heat", "amps"]
ROWS = [
    [datetime(2024, 3, 13, 9) + timedelta(hours=i // 2), "ab"[i % 2], *row] for i, row in enumerate(sample_rows(400))
]


def lines(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


@pytest.fixture
def predict(train, mlptrain, tmp_path):
    past = ("--group", "unit", "--history", 5, "--lags", "1,3", "--calendar", "--test-fraction", 0)
    train("--data", write_csv(tmp_path / "log.csv", HEADER, ROWS), *past)
    return lambda text, *flags, **options: mlptrain(
        "predict", "--model", "run", "--data", "-", "--status", *flags, input=text, **options
    )


def test_a_header_that_is_cut_at_any_byte_changes_no_answer(predict):
    text = lines([HEADER, *ROWS[:12]])
    expected = predict(text).stdout
    for cut in range(text.index("\n") + 1):
        assert predict(text[cut:], "--live").stdout == expected, text[cut:][:40]


def test_a_row_that_is_cut_at_any_byte_spoils_no_later_one(predict):
    text = lines(ROWS[:14])
    with_it, without_it = (rows_in(predict(lines([HEADER, *ROWS[first:14]]))) for first in (0, 1))
    for cut in range(text.index("\n") + 1):
        found = rows_in(predict(text[cut:], "--live"))
        assert found[-13:] in (with_it[1:], without_it), text[cut:][:60]
        assert len(found) == 13 or found[0]["status"] != "ok"


def test_a_first_row_that_looks_like_one_without_a_target_is_forgotten(train, mlptrain):
    train("--history", 3)
    rows = sample_rows(10)
    job = ("predict", "--model", "run", "--data", "-", "--live")
    found = mlptrain(*job, input=lines([rows[0][1:], *rows[1:]]))
    assert rows_in(found)[1:] == rows_in(mlptrain(*job, input=lines(rows[1:])))
    assert "data row 1 was cut short" in found.stderr


def test_a_misread_first_row_is_forgotten_even_once_it_is_saved(train, mlptrain, tmp_path):
    train("--history", 3)
    rows = sample_rows(10)
    job = ("predict", "--model", "run", "--data", "-", "--live")
    with mlptrain.start(*job, "--state", "state", stdin=subprocess.PIPE) as process:
        print(lines([rows[0][1:]]), end="", file=process.stdin, flush=True)
        while not (tmp_path / "state").exists() and process.poll() is None:
            time.sleep(0.05)
        found, _ = process.communicate(lines(rows[1:]))
    assert found.splitlines()[2:] == mlptrain(*job, input=lines(rows[1:])).stdout.splitlines()[1:]


def test_a_first_row_that_has_lost_its_time_gets_no_prediction(train, mlptrain, tmp_path):
    header, *rows = ([row[0], *row[2:]] for row in (HEADER, *ROWS))
    train("--data", write_csv(tmp_path / "log.csv", header, rows))
    text = lines([rows[0][1:], rows[1]])
    found = rows_in(mlptrain("predict", "--model", "run", "--data", "-", "--live", "--status", input=text))
    assert [row["status"][:7] for row in found] == ["bad row", "ok"]


def test_titles_units_and_totals_get_no_prediction(predict):
    others = [["Motor log"], HEADER, ["", "", "rpm", "%", "C", "A"], *ROWS[:4], ["Total", "", 1, 2, 3, 4]]
    found = [row for row in rows_in(predict(lines(others), "--live")) if row["predicted_amps"]]
    assert found == rows_in(predict(lines([HEADER, *ROWS[:4]])))


def test_a_header_without_a_feature_or_the_group_ends_the_stream(predict):
    renamed = [name.replace("load", "current") for name in HEADER]
    assert '"load"' in predict(lines([HEADER, *ROWS[:5], renamed, *ROWS[5:9]]), "--live", code=2).stderr
    alone = lines([row[0], *row[2:]] for row in [HEADER, *ROWS[:20:2]])
    assert "--group-by-file" in predict(alone, "--live", code=2).stderr
    assert predict(alone, "--live", "--group-by-file").stdout == predict(lines([HEADER, *ROWS[:20:2]])).stdout


def test_an_absurd_value_stays_out_of_the_history_and_a_long_gap_warms_up_again(predict):
    rows = [list(row) for row in ROWS[:200:2]]
    clean = rows_in(predict(lines([HEADER, *rows])))
    rows[20][2] = 12345678
    found = rows_in(predict(lines([HEADER, *rows[:60], *rows[80:]]), "--live"))
    assert (found[20]["status"], found[21]["status"]) == ("out of range: speed", "filled history: speed")
    assert float(found[59]["predicted_amps"]) == pytest.approx(float(clean[59]["predicted_amps"]), abs=1e-4)
    assert [row["status"] for row in found[59:66]] == ["ok", *["warming up"] * 5, "ok"]


def test_restarts_at_random_rows_give_the_answers_of_one_batch(predict):
    expected = rows_in(predict(lines([HEADER, *ROWS])))
    cuts = [0, 1, *sorted(random.Random(0).sample(range(2, len(ROWS)), 10)), len(ROWS)]
    found = []
    for turn, (begin, end) in enumerate(zip(cuts, cuts[1:], strict=False)):
        found += rows_in(predict(lines([HEADER, *ROWS[begin:end]]), "--state", "s", *["--live"][: turn % 2]))
    assert found == expected


def test_a_signal_saves_the_state_of_a_stream_that_waits(predict, mlptrain):
    job = ("predict", "--model", "run", "--data", "-", "--live", "--state", "s")
    with mlptrain.start(*job, stdin=subprocess.PIPE) as process:
        process.stdin.write(lines([HEADER, *ROWS[:20]]))
        process.stdin.flush()
        for _ in range(21):
            process.stdout.readline()
        process.terminate()
        assert process.wait(timeout=60) == 128 + signal.SIGTERM
    assert (
        rows_in(predict(lines([HEADER, *ROWS[20:30]]), "--state", "s"))
        == rows_in(predict(lines([HEADER, *ROWS[:30]])))[20:]
    )


def test_a_state_is_refused_for_another_model_for_old_rows_and_when_damaged(predict, train, mlptrain, tmp_path):
    text = lines([HEADER, *ROWS[:20]])
    predict(text, "--state", "s")
    saved = (tmp_path / "s").read_bytes()
    assert "earlier than rows that have been answered" in predict(text, "--state", "s", code=2).stderr
    train("--history", 5, out="other")
    assert (
        "another model" in mlptrain("predict", "--model", "other", "--data", "data.csv", "--state", "s", code=2).stderr
    )
    assert (tmp_path / "s").read_bytes() == saved
    for damaged in saved[:-1] + bytes([saved[-1] ^ 1]), saved[:40], text.encode():
        (tmp_path / "s").write_bytes(damaged)
        predict(text, "--state", "s", code=2)
        assert (tmp_path / "s").read_bytes() == damaged


def test_a_killed_tune_leaves_its_best_model_and_a_finished_one_removes_it(mlptrain, data, tmp_path):
    job = ("tune", "--data", data, "--epochs", 20, "--force", "--out", "run")
    with mlptrain.start(*job, "--trials", 1000) as process:
        next(line for line in process.stderr if "round 2" in line)
        process.kill()
    assert len(rows_in(mlptrain("predict", "--model", "run", "--data", data))) == 200
    mlptrain(*job, "--trials", 1)
    assert not (tmp_path / "run" / "best_so_far.safetensors").exists()


def test_a_pipe_or_a_note_in_a_folder_is_named(train, data, tmp_path):
    (tmp_path / "logs").mkdir()
    data.rename(tmp_path / "logs" / "a.csv")
    os.mkfifo(tmp_path / "logs" / "feed.csv")
    assert "feed.csv is a pipe" in train("--data", "logs", code=2).process.stderr
    (tmp_path / "logs" / "feed.csv").unlink()
    for name in "0 notes.txt", "notes.txt":
        (tmp_path / "logs" / name).write_text("The belt was changed on Monday.\nAsk about the noise.\n")
        assert name in train("--data", "logs", code=2).process.stderr
        (tmp_path / "logs" / name).unlink()
