"""A time is an instant that is read one way, and history follows it."""

import random
from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest
from conftest import rows_in, write_csv

START = datetime(2024, 3, 18)
HEADER = ["time", "load", "heat"]


def log(count=200, minutes=60, start=START):
    generator = random.Random(0)
    return [
        [start + timedelta(minutes=minutes * i), round(generator.random(), 4), i % 24 + generator.random()]
        for i in range(count)
    ]


def spelled(rows, spell):
    return [[spell(time), *rest] for time, *rest in rows]


@pytest.fixture
def fit(train, tmp_path):
    def run(rows, *flags, header=HEADER, out="run", **options):
        file = write_csv(tmp_path / f"{out}.csv", header, rows)
        return train("--data", file, "--epochs", 2, *flags, out=out, **options)

    return run


@pytest.fixture
def predict(mlptrain, tmp_path):
    def run(rows, *flags, header=HEADER, **options):
        return mlptrain(
            "predict", "--model", "run", "--data", write_csv(tmp_path / "new.csv", header, rows), *flags, **options
        )

    return run


def held_out(run):
    return run.column("row", "test_predictions.csv")


@pytest.mark.parametrize("form", ["%y/%m/%d %H:%M", "%m/%d/%Y, %I:%M:%S\u202f%p", "%d.%m.%y %H:%M"])
def test_each_spelling_of_a_time_gives_the_same_model(fit, form):
    rows = log()[::-1]
    flags = ("--calendar", "--history", 5)
    assert (
        fit(spelled(rows, lambda time: time.strftime(form)), *flags).weights() == fit(rows, *flags, out="iso").weights()
    )


def test_a_spreadsheets_days_are_dates_for_a_calendar(fit):
    days = spelled(log(), lambda time: (time - datetime(1899, 12, 30)) / timedelta(days=1))
    assert fit(days, "--calendar").weights() == fit(log(), "--calendar", out="iso").weights()


def test_a_date_at_midnight_joins_a_time_on_a_spreadsheets_first_day(fit):
    rows = [[f"{time:%Y-%m-%d} 00:00:00", f"1899-12-30 {time:%H:%M:%S}", *rest] for time, *rest in log()]
    joined = fit(rows, "--calendar", header=["Date", *HEADER])
    assert joined.weights() == fit(log(), "--calendar", out="iso").weights()


def test_a_constant_date_is_not_the_time(fit):
    run = fit([[START, *row] for row in log()[::-1]], header=["start", *HEADER])
    assert (run.summary["time"]["column"], held_out(run)) == ("time", list(range(1, 41)))


def test_a_true_tie_and_an_unreadable_time_are_refused_with_the_flag(fit):
    tied = [[date, *rest] for date, (_, *rest) in zip(["01/02/2023", "02/01/2023"] * 20, log(40), strict=True)]
    assert "--date-order" in fit(tied, code=2).process.stderr
    fit(tied, "--date-order", "mdy")
    unreadable = spelled(log(), lambda time: f"{time:%Y-%m-%d} 77:{time:%H}")
    assert "--time none" in fit(unreadable, code=2, out="other").process.stderr


@pytest.mark.parametrize("zone", [timezone(timedelta(hours=-7)), ZoneInfo("Europe/Berlin")])
def test_an_instant_has_one_calendar_however_it_is_written(fit, predict, zone):
    def written(rows, zone):
        return spelled(rows, lambda time: time.replace(tzinfo=timezone.utc).astimezone(zone).isoformat())

    fit(written(log(600), zone), "--calendar")  # It crosses the start of summer time.
    later = log(48, start=datetime(2024, 10, 26))  # And this its end.
    expected = predict(written(later, zone)).stdout
    for live in (), ("--live",):
        assert predict(written(later, timezone.utc), *live).stdout == expected
    local = spelled(written(later, zone), lambda text: text[:19])
    assert predict(local).stdout == expected


def test_offsets_are_refused_where_training_had_none_until_the_zone_is_named(fit, predict):
    fit(log(), "--calendar")
    in_utc = spelled(log(), lambda time: f"{time - timedelta(hours=2):%Y-%m-%dT%H:%M}Z")
    assert "--zone" in predict(in_utc, code=2).stderr
    assert predict(in_utc, "--zone", "+02:00").stdout == predict(log()).stdout


def test_the_repeated_hour_keeps_its_order_and_its_steps(fit, predict):
    rows = log(120, minutes=10, start=datetime(2024, 10, 26, 20))
    local = spelled(rows, lambda time: time - timedelta(hours=time >= datetime(2024, 10, 27, 3)))
    assert fit(local, "--history", 9).weights() == fit(rows, "--history", 9, out="even").weights()
    assert predict(local, "--live", "--status").stdout == predict(rows, "--status").stdout


def test_rows_of_a_clock_that_lost_its_date_stay_in_place(fit):
    rows = log()
    reset = [[datetime(1970, 1, 1, i - 170), *row[1:]] if 170 <= i < 180 else row for i, row in enumerate(rows)]
    run = fit(reset, "--history", 9)
    assert held_out(run) == list(range(161, 201))
    assert run.column("predicted", "test_predictions.csv") == fit(rows, "--history", 9, out="even").column(
        "predicted", "test_predictions.csv"
    )


def test_only_some_files_may_have_remarks_but_all_need_one_form_of_time(fit, train, tmp_path):
    rows = log()
    write_csv(tmp_path / "a.csv", ["remarks", *HEADER], [[f"note {i}", *row] for i, row in enumerate(rows[:100])])
    write_csv(tmp_path / "b.csv", HEADER, rows[100:])
    for out, files in ("ab", ("a.csv", "b.csv")), ("ba", ("b.csv", "a.csv")):
        assert train("--data", *files, out=out).summary["features"] == ["load"]
    write_csv(tmp_path / "b.csv", HEADER, spelled(rows[100:], datetime.timestamp))
    assert "cannot be read as a time" in train("--data", "a.csv", "b.csv", code=2).process.stderr


def test_run10_follows_run9(train, tmp_path):
    (tmp_path / "logs").mkdir()
    for number in range(1, 11):
        write_csv(tmp_path / "logs" / f"run{number}.csv", HEADER[1:], [row[1:] for row in log(20)])
    run = train("--data", "logs", "--group-by-file", "--split", "tail")
    assert sorted(run.summary["groups"]["test"]) == ["run10.csv", "run9.csv"]


def test_a_time_alone_is_enough_for_a_calendar(fit, predict, mlptrain):
    rows = [[time, heat] for time, _, heat in log(500)]
    run = fit(rows, "--calendar", "--epochs", 150, "--lr", 0.01, "--dropout", 0, header=["time", "heat"])
    assert run.summary["test"]["r2"] > 0.8
    times = [row[:1] for row in rows]
    assert predict(times, "--live", header=["time"]).stdout == predict(times, header=["time"]).stdout
    mlptrain("export", "--model", "run", "--to", "model.h")


def test_durations_and_ranges_are_rows_of_the_usual_step(fit, mlptrain):
    rows = log(minutes=5)
    run = fit(rows, "--history", "25min,2h", "--lags", "1-2,900s")
    assert run.weights() == fit(rows, "--history", "5,24", "--lags", "1,2,3", out="rows").weights()
    assert run.summary["options"]["history"] == ["25min", "2h"]
    mlptrain("resume", "run", "--epochs", 3)
    assert "5 min apart" in fit(rows, "--lags", "7min", out="odd", code=2).process.stderr
    assert "needs a column of dates" in fit(rows, "--history", "1h", "--time", "none", out="odd", code=2).process.stderr


def test_an_average_decays_by_the_time_that_has_passed(fit, predict):
    """Over a stretch of constant load, dropping rows changes nothing."""
    fit(log(), "--history", 20)
    rows = [[time, 0.1 if i < 30 else 0.9, heat] for i, (time, _, heat) in enumerate(log(60))]
    kept = [i for i in range(60) if i < 30 or i % 5 == 0]
    dense = [float(row["predicted_heat"]) for row in rows_in(predict(rows))]
    for live in (), ("--live",):
        sparse = [float(row["predicted_heat"]) for row in rows_in(predict([rows[i] for i in kept], *live))]
        assert sparse == pytest.approx([dense[i] for i in kept], abs=1e-4)


def test_lags_at_another_rate_are_refused_or_marked(fit, predict):
    fit(log(), "--lags", 2)
    assert "cannot supply the lags" in predict(log(20, minutes=300), code=2).stderr
    assert all(row["status"] != "ok" for row in rows_in(predict(log(20, minutes=300), "--live", "--status")))


def test_a_missing_cell_holds_its_last_value_for_a_while(fit, predict):
    fit(log(), "--history", 3)
    rows = log(60)
    gappy = [[time, "" if 20 <= i < 40 else load, heat] for i, (time, load, heat) in enumerate(rows)]
    held = [[time, rows[19][1] if 20 <= i < 36 else load, heat] for i, (time, load, heat) in enumerate(rows)]
    found = rows_in(predict(gappy, "--status"))
    assert [row["predicted_heat"] for row in found[:36]] == [
        row["predicted_heat"] for row in rows_in(predict(held))[:36]
    ]
    assert [row["status"] for row in found] == (
        ["warming up"] * 3
        + ["ok"] * 17
        + ["held: load"] * 16
        + ["filled: load"] * 4
        + ["filled history: load"] * 3
        + ["ok"] * 17
    )
    assert "26 of 60 rows (4 filled, 16 held, 3 filled history, 3 warming up) are not ok" in predict(gappy).stderr


def test_a_line_of_json_above_the_table_is_a_title(fit, train, tmp_path):
    plain = fit(log())
    settings = "{" + ",".join(f'"step {i}":{i}' for i in range(500)) + "}\n"
    (tmp_path / "long.csv").write_text(settings + (tmp_path / "run.csv").read_text())
    assert train("--data", "long.csv", "--epochs", 2, out="long").weights() == plain.weights()


@pytest.mark.parametrize("flags", [(), ("--live",)])
def test_a_damaged_date_does_not_change_the_order_of_the_others(fit, predict, flags):
    fit(spelled(log(600), lambda time: time.strftime("%d/%m/%y %H:%M")), "--calendar")
    rows = [[f"05/06/24 0{hour}:00", 0.5, 0] for hour in range(6)]
    expected = rows_in(predict(rows, "--status"))
    rows[2][0] = "35/06/24 02:00"
    found = rows_in(predict(rows, "--status", *flags))
    assert found[2]["status"] != "ok" and [row["status"] for row in found[3:]] == ["ok"] * 3
    assert [float(row["predicted_heat"]) for row in found[3:]] == pytest.approx(
        [float(row["predicted_heat"]) for row in expected[3:]]
    )


def test_no_hour_of_utc_repeats(fit, predict):
    rows = spelled(log(60, minutes=1, start=START + timedelta(hours=1)), lambda time: f"{time.isoformat()}Z")
    fit(rows, "--history", 5)
    predict(rows, "--state", "state")
    assert "earlier than" in predict(rows, "--state", "state", code=2).stderr


def test_a_gap_that_was_common_in_training_is_no_uneven_step(fit, predict):
    weekdays = [row for row in log(140, minutes=24 * 60) if row[0].weekday() < 5]
    fit(weekdays, "--lags", "1-5")
    statuses = [row["status"] for row in rows_in(predict(weekdays[:50] + weekdays[53:], "--status"))]
    assert set(statuses[6:50] + statuses[56:]) == {"ok"} and statuses[50] == "uneven steps"
