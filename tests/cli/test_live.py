"""`predict --keep`, `--status` and `--live`."""

import csv
import re
import subprocess
from pathlib import Path

import pytest
from conftest import SAMPLE_HEADER, rows_in, sample_rows, write_csv

HEADER = ["time", "unit", "mode", *SAMPLE_HEADER]


def log_rows(count=200):
    """Two machines, interleaved."""
    stamps = (f"2024-01-{1 + i // 24:02} {i % 24:02}:00" for i in range(count))
    return [
        [stamp, "ab"[i % 2], "xyz"[i % 3], *row]
        for i, (stamp, row) in enumerate(zip(stamps, sample_rows(count), strict=True))
    ]


def lines(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


@pytest.fixture
def log(tmp_path):
    return write_csv(tmp_path / "log.csv", HEADER, log_rows())


@pytest.fixture
def predict(train, mlptrain, log):
    past = ("--group", "unit", "--history", 5, "--lags", "1,3", "--calendar")
    model = train("--data", log, *past, "--test-fraction", 0, "--calibrate", 0.5, "--bins", 4, "--ensemble", 2).path

    def run(*flags, **options):
        return mlptrain("predict", "--model", model, "--data", "-", *flags, **options)

    run.model = model
    return run


def test_kept_columns_come_first_as_text_and_no_formula_survives(predict):
    rows = [[*row, note] for row, note in zip(log_rows(4), ["=1+1", "-1.50", "007", '"a, ""b"""'], strict=True)]
    text = lines([[*HEADER, "status"], *rows])
    for live in ((), ("--live",)):
        found = rows_in(predict("--keep", "status,time", "--status", *live, input=text))
        assert list(found[0]) == ["input_status", "time", "predicted_amps", "status"]
        assert [row["input_status"] for row in found] == ["'=1+1", "-1.50", "007", 'a, "b"']
        assert [row["time"] for row in found] == [row[0] for row in rows]
        assert predict("--keep", "*", *live, input=text).stdout.startswith(",".join(HEADER))
        assert '"absent"' in predict("--keep", "absent", *live, input=text, code=2).stderr


def test_the_status_names_what_is_wrong_in_its_own_row(predict):
    rows = [[*row[:3], 1500, 0.5, 60, 9] for row in log_rows(24)]
    rows[20][2] = "new"
    rows[21][5], rows[21][2] = 0, ""
    rows[23][3] = rows[23][4] = ""
    expected = [
        *["warming up"] * 10,
        *["ok"] * 10,
        "unseen: mode",
        "filled: mode | out of range: heat",
        "ok",
        "held: speed + load",
    ]
    for live in ((), ("--live",)):
        assert [row["status"] for row in rows_in(predict("--status", *live, input=lines([HEADER, *rows])))] == expected


def test_live_gives_the_answers_of_a_batch_with_or_without_a_header(predict):
    rows, flags = log_rows(), ("--interval", 0.5, "--keep", "time", "--status")
    expected = predict(*flags, input=lines([HEADER, *rows])).stdout
    rejoined = [HEADER, *rows[:50], [], ["# restarted"], HEADER[::-1], *(row[::-1] for row in rows[50:])]
    for stream in ([HEADER, *rows], rows, [row[:-1] for row in rows], rejoined):
        assert predict("--live", *flags, input=lines(stream)).stdout == expected


def test_each_row_is_answered_before_the_next_is_written(predict, mlptrain):
    with mlptrain.start("predict", "--model", predict.model, "--data", "-", "--live", stdin=subprocess.PIPE) as process:
        answers = []
        for row in [HEADER, *log_rows(3)]:
            process.stdin.write(lines([row]))
            process.stdin.flush()
            answers.append(process.stdout.readline())
        process.stdin.close()
        assert process.wait(timeout=60) == 0
    assert "".join(answers) == predict(input=lines([HEADER, *log_rows(3)])).stdout


BAD_ROWS = {
    "words": b"2024-01-01 03:00,a,x,fast,1,60,1",
    "cut short": b"2024-01-01 03:00,a,x,1000",
    "too long": b"2024-01-01 03:00,a,x,1000,1,60,1,2,3",
    "open quote": b't,a,"x,1000,1,60,1',
    "bytes": b"2024-01-01 03:00,a,x,10\xff\xfe00,1,60,1",
    "no time": b"soon,a,x,1000,1,60,1",
    "endless": b"9" * 20_000_000,
}


def test_a_bad_row_gets_no_prediction_and_leaves_no_trace(predict):
    rows = log_rows(6)
    before, after = lines([HEADER, *rows[:3]]).encode(), lines(rows[3:]).encode()
    stream = before + b"".join(row + b"\n" for row in BAD_ROWS.values()) + after
    found = list(csv.reader(predict("--live", "--status", input=stream, encoding=None).stdout.decode().splitlines()))
    assert found[:4] + found[-3:] == list(
        csv.reader(predict("--status", input=(before + after).decode()).stdout.splitlines())
    )
    assert [(value, status[:8]) for value, status in found[4:-3]] == len(BAD_ROWS) * [("", "bad row:")]
    assert '"speed"' in found[4][1]
    quiet = predict("--live", input=stream, encoding=None)
    assert quiet.stdout.count(b"\n") == len(found) and b"data row 4: bad row" in quiet.stderr


def test_live_follows_the_training_file_and_tells_of_a_late_row(train, mlptrain, tmp_path, predict):
    text = lines([SAMPLE_HEADER, *sample_rows()]).replace(",", ";").replace(".", ",").replace("\n", "\r\n")
    (tmp_path / "german.csv").write_text(text, "utf-16", newline="")
    use = ("predict", "--model", train("--data", "german.csv", "--encoding", "UTF-16", out="german").path, "--data")
    live = mlptrain(*use, "-", "--live", input=text.encode("utf-16"), encoding=None)
    assert live.stdout.decode() == mlptrain(*use, "german.csv").stdout

    rows = log_rows(5)
    assert (
        rows_in(predict("--live", "--status", input=lines([rows[4], rows[2]])))[1]["status"]
        == "warming up | out of order: time"
    )
    assert '"heat"' in predict("--live", input="time,unit,mode,speed,load\n", code=2).stderr
    assert "CPU" in predict("--live", "--device", "cuda", code=2).stderr


def test_memory_stays_bounded_however_many_sessions_pass(predict, mlptrain):
    row, peaks = log_rows(1)[0], []
    with mlptrain.start("predict", "--model", predict.model, "--data", "-", "--live", stdin=subprocess.PIPE) as process:
        answers = set()
        for block in range(60):
            process.stdin.write(lines([row[0], f"session{block}-{i}", *row[2:]] for i in range(400)))
            process.stdin.flush()
            answers |= {process.stdout.readline() for _ in range(400 + (block == 0))}
            peaks.append(int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]))
        process.kill()
    assert len(answers) == 2, "the header, and one answer: a new session starts with no history"
    assert peaks[-1] - peaks[27] < 500, "kilobytes"
