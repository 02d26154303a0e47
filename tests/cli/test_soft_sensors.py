"""A target's measured past, feedback and adaptation: in batches, live, over restarts and in the C header."""

import json
import math
import random
import statistics
import struct
import subprocess
from datetime import datetime, timedelta

import pytest
from conftest import ROOT, Run, rows_in, write_csv
from test_header import STRICT

HEADER = ["u", "y"]
RIDGE = ("--member", "hidden=1 linear=only")
# Each row is the inputs, and the measured values that have just become known.
MAIN = r"""
#include <stdio.h>
#include "model.h"
int main(void) {
  static model_state state;
  double row[MODEL_FEATURES + MODEL_MEANS];
  float out[3][MODEL_TARGETS];
  if (model_self_test() != 0) return 1;
  model_reset(&state);
  while (fread(row, sizeof row, 1, stdin) == 1) {
#ifdef OBSERVES
    model_observe(&state, row + MODEL_FEATURES);
#endif
    model_predict_interval(&state, row, out[0], out[1], out[2]);
    fwrite(out, sizeof out, 1, stdout);
  }
  return 0;
}
"""


def resonant(count, seed=0):
    generator, rows = random.Random(seed), [[0.0, 0.0], [0.0, 0.0]]
    while len(rows) < count:
        rows.append(
            [generator.gauss(0, 1), 1.4 * rows[-1][1] - 0.9 * rows[-2][1] + rows[-1][0] + generator.gauss(0, 0.01)]
        )
    return rows


def drifting(count, drift, seed=0):
    generator = random.Random(seed)
    return [
        [u, 10 * u + drift * i / count + generator.gauss(0, 0.2)]
        for i, u in enumerate(generator.random() for _ in range(count))
    ]


def thinned(rows, step):
    return [[*row[:-1], "" if i % step else row[-1]] for i, row in enumerate(rows)]


def as_known(rows, delay):
    return [[*row[:-1], rows[i - delay][-1] if i >= delay else ""] for i, row in enumerate(rows)]


def numbers(answers, column="predicted_y"):
    return [float(row[column] or "nan") for row in answers]


def mae(answers, rows):
    return statistics.fmean(abs(found - row[-1]) for found, row in zip(numbers(answers), rows, strict=True))


@pytest.fixture
def fit(train, tmp_path):
    def run(rows, *flags, header=HEADER, out="run", **options):
        return train("--data", write_csv(tmp_path / f"{out}.csv", header, rows), *flags, out=out, **options)

    return run


@pytest.fixture
def predict(mlptrain, tmp_path):
    def run(rows, *flags, header=HEADER):
        return rows_in(
            mlptrain("predict", "--model", "run", "--data", write_csv(tmp_path / "new.csv", header, rows), *flags)
        )

    return run


KINDS = {
    "measured": (("--target-delay", 3), ()),
    "adapted": ((), ("--adapt", 3)),
    "both": (("--target-delay", 3), ("--adapt", 3)),
}


@pytest.mark.parametrize("step", [1, 5])
@pytest.mark.parametrize(("training", "using"), KINDS.values(), ids=KINDS)
def test_predict_and_eval_use_a_value_at_its_delay_and_never_before(fit, predict, mlptrain, training, using, step):
    fit(thinned(resonant(400), step), *training)
    rows = thinned([[u, y + i / 40] for i, (u, y) in enumerate(resonant(400))], step)
    before = predict(rows, *using)
    rows[200][1] -= 3
    after = predict(rows, *using)
    assert after[:203] == before[:203]
    assert using or after[203] != before[203]
    assert after != before
    errors = [abs(found - row[1]) for found, row in zip(numbers(after), rows, strict=True) if row[1] != ""]
    scores = json.loads(mlptrain("eval", "--model", "run", "--data", "new.csv", "--json", *using).stdout)
    assert scores["mae"] == pytest.approx(statistics.fmean(errors))


@pytest.mark.parametrize(("delay", "learns"), [(3, True), (4, False)])
def test_training_validation_and_test_rows_get_no_value_early(fit, delay, learns):
    """Only the value exactly three rows back says anything of this target."""
    generator, values = random.Random(0), [0.0] * 3
    while len(values) < 4000:
        values.append(0.5 * values[-3] + generator.gauss(0, 1))
    summary = fit(
        [[generator.random(), y] for y in values], "--target-delay", delay, *RIDGE, "--val-fraction", 0.3
    ).summary
    for part in "train", "val", "test":
        assert 0.15 < summary[part]["r2"] < 0.35 if learns else summary[part]["r2"] < 0.12


@pytest.mark.parametrize(
    ("delay", "minutes", "first_use"),
    [("21min", 10, 3), ("30min", 9.5, 4), ("30min", 5, 6), (3, 20, 3), ("30min", 0, None)],
)
def test_a_delay_counts_rows_or_the_time_that_has_truly_passed(fit, predict, delay, minutes, first_use):
    header = ["time", *HEADER]

    def timed(count, step):
        return [
            [datetime(2024, 5, 1, 1) + timedelta(minutes=step * i), u, y + i / 40]
            for i, (u, y) in enumerate(resonant(count))
        ]

    def first_change(*flags):
        rows = timed(60, minutes)
        changed = [[*row[:2], row[2] - 5 * (i == 20)] for i, row in enumerate(rows)]
        before, after = (predict(each, *flags, header=header) for each in (rows, changed))
        return next((i - 20 for i in range(60) if after[i] != before[i]), None)

    fit(timed(300, 10), "--target-delay", delay, header=header)
    assert first_change() == first_use
    fit(timed(300, 10), "--force", header=header)
    assert first_change("--adapt", delay) == first_use


def test_values_that_would_come_early_or_twice_are_refused(fit, mlptrain):
    fit(resonant(100), "--target-delay", 3)
    assert "not known yet" in mlptrain("eval", "--model", "run", "--data", "run.csv", "--adapt", 2, code=2).stderr
    assert (
        "not in both"
        in mlptrain("predict", "--model", "run", "--data", "-", input="u,y,known_y\n1,2,3\n", code=2).stderr
    )


def test_running_free_passes_through_rows_without_a_target(fit, mlptrain, tmp_path):
    later = write_csv(tmp_path / "later.csv", HEADER, thinned(resonant(300, seed=1), 5))
    run = fit(resonant(600), "--feedback", 2, "--lags", 1, *RIDGE, "--test-data", later)
    scores = json.loads(mlptrain("eval", "--model", "run", "--data", later, "--json").stdout)
    assert run.summary["test"]["rmse"] == pytest.approx(scores["rmse"]) and scores["r2"] > 0.99


def test_missing_measured_values_are_refused_or_marked(fit, predict, mlptrain):
    rows = resonant(300)
    fit(rows, "--target-delay", 2)
    assert '"y"' in mlptrain("predict", "--model", "run", "--data", "-", input="u\n1\n2\n", code=2).stderr
    rows[50][1] = ""
    assert [row["status"] for row in predict(rows, "--status")[51:54]] == ["ok", "filled history: y", "ok"]
    assert "C header" in mlptrain("export", "--model", "run", "--to", "model.onnx", code=2).stderr


def test_feedback_is_scored_running_free(fit, predict):
    """One step ahead, a random walk is easy. Running free, nothing can follow it."""
    generator, rows = random.Random(0), [[0, 0.0]]
    while len(rows) < 6000:
        rows.append([generator.random(), 0.98 * rows[-1][1] + generator.gauss(0, 1)])
    summary = fit(rows, "--feedback", 2, *RIDGE, "--calibrate", 0.3).summary
    assert summary["test"]["r2"] < 0.2 and summary["test"]["interval_width"] > 10
    assert predict(rows[:50]) == predict([row[:1] for row in rows[:50]], header=["u"])


def test_feedback_follows_a_resonance_and_stays_bounded(fit, predict):
    run = fit(resonant(2000), "--feedback", 2, "--lags", 1, *RIDGE)
    assert run.summary["test"]["r2"] > 0.999
    later = resonant(500, seed=1)
    answers = predict(later, "--status")
    assert mae(answers[200:], later[200:]) < 0.1 and answers[0]["status"] == "warming up"
    at_resonance = [[3 * math.sin(0.74 * i)] for i in range(3000)]
    assert max(map(abs, numbers(predict(at_resonance, header=["u"])))) < 4 * max(abs(y) for _, y in resonant(2000))
    assert "nine rows of ten" in fit(thinned(later, 3), "--feedback", 2, out="rare", code=2).process.stderr


def tuned_config(mlptrain, tmp_path, header, rows):
    file = write_csv(tmp_path / "log.csv", header, rows)
    mlptrain("tune", "--data", file, "--history", "auto", "--trials", 1, "--epochs", 2, "--out", "run")
    mlptrain("--config", "run/config.toml", "--out", "again")
    assert Run(tmp_path / "again").weights() == Run(tmp_path / "run").weights()
    return (tmp_path / "run" / "config.toml").read_text().splitlines()


def test_tune_finds_feedback_by_itself(mlptrain, tmp_path):
    assert "feedback = 6" in tuned_config(mlptrain, tmp_path, HEADER, resonant(400))


def test_tune_finds_a_dead_time_and_its_feature(mlptrain, tmp_path):
    generator = random.Random(0)
    inputs = [[generator.gauss(0, 1) for _ in range(2)] for _ in range(2000)]
    rows = [[*x, inputs[i - 12][1] + generator.gauss(0, 0.1)] for i, x in enumerate(inputs)]
    config = dict(
        line.split(" = ") for line in tuned_config(mlptrain, tmp_path, ["a", "b", "y"], rows) if " = " in line
    )
    assert [config[key].strip('[]"') for key in ("lags", "lags-of")] == ["12", "b"] and "feedback" not in config


def test_adaptation_follows_a_drift_and_its_bounds_cover_again(fit, predict, mlptrain):
    fit(drifting(1000, 0), *RIDGE, "--calibrate", 0.3)
    later = drifting(6000, 8, seed=1)
    answers = predict(thinned(later, 10), "--adapt", 4, "--interval", 0.9)
    assert mae(answers, later) < 0.25 and mae(predict(later), later) > 3
    bounds = zip(numbers(answers, "lower_y"), later, numbers(answers, "upper_y"), strict=True)
    assert 0.85 < statistics.fmean(low <= row[1] <= high for low, row, high in bounds) < 0.95
    periods = json.loads(mlptrain("eval", "--model", "run", "--data", "new.csv", "--adapt", 4, "--json").stdout)[
        "adaptation"
    ]
    assert sum(period["rows"] for period in periods) == 6000
    assert periods[-1]["mae"] < 0.25 and periods[-1]["mae_without"] > 7


def test_adaptation_costs_little_without_drift_or_after_a_wrong_value(fit, predict):
    fit(drifting(1000, 0), *RIDGE)
    later = drifting(3000, 0, seed=1)
    rare = thinned(later, 10)
    clean = predict(rare, "--adapt", 4)
    assert mae(clean, later) < 1.05 * mae(predict(later), later)
    rare[500][1] += 20
    assert numbers(predict(rare, "--adapt", 4)) == pytest.approx(numbers(clean), abs=0.5)


@pytest.mark.parametrize("scaling", [(), ("--no-standardize",)])
def test_adaptation_follows_a_drift_that_depends_on_an_input(fit, predict, scaling):
    """On average the model stays right, so no constant bias could help."""
    header, generator = ["u", "heat", "y"], random.Random(1)

    def plant(count, fouling):
        rows = [[u, generator.gauss(500, 40), y] for u, y in drifting(count, 0, seed=count)]
        return [[u, heat, y + fouling * i / count * (heat - 500) / 40] for i, (u, heat, y) in enumerate(rows)]

    fit(plant(1000, 0), *RIDGE, *scaling, header=header)
    later = plant(4000, 2)
    rare = thinned(later, 10)
    answers = predict(rare, "--adapt", 4, header=header)
    assert mae(answers, later) < 0.3 and mae(predict(later, header=header), later) > 0.8

    rare[2000][-1] += 100
    assert numbers(predict(rare, "--adapt", 4, header=header)) == pytest.approx(numbers(answers), abs=2)
    wild = [*rare, [0.5, 1e5, ""]]
    adapted, plain = (numbers(predict(wild, *flags, header=header))[-1] for flags in (("--adapt", 4), ()))
    assert abs(adapted - plain) < 12


def test_an_input_that_stood_still_for_long_does_not_upset_adaptation(fit, predict):
    fit(drifting(1000, 0), *RIDGE)
    steady = [[0.5, 5 + y - 10 * u] for u, y in drifting(20_000, 0, seed=1)]
    moving = drifting(100, 0, seed=2)
    assert mae(predict(steady + moving, "--adapt", 1)[-100:], moving) < 0.2


def check_header(mlptrain, folder, macros, rows, expected, targets):
    """Holds the C header of the run to the `expected` answers of `predict`."""
    mlptrain("export", "--model", "run", "--to", "model.h")
    (folder / "main.c").write_text(MAIN)
    subprocess.run(["cc", "-std=c99", *STRICT, *macros, "main.c", "-lm", "-o", "main"], cwd=folder, check=True)
    given = b"".join(struct.pack("d", math.nan if cell == "" else cell) for row in rows for cell in row)
    printed = subprocess.run([folder / "main"], input=given, capture_output=True, check=True).stdout
    columns = [f"{kind}_{target}" for kind in ("predicted", "lower", "upper") for target in targets]
    for found, column in zip(zip(*struct.iter_unpack(f"{len(columns)}f", printed), strict=True), columns, strict=True):
        assert list(found) == pytest.approx(numbers(expected, column), abs=2e-3, rel=1e-4, nan_ok=True)
    assert not math.isnan(numbers(expected, "lower_y")[-1])


ALL_KINDS = KINDS | {
    "feedback": (("--feedback", 2), ()),
    "all": (("--feedback", 2, "--target-delay", 3, "--lags", 1), ("--adapt", 3)),
}


@pytest.mark.parametrize(("training", "using"), ALL_KINDS.values(), ids=ALL_KINDS)
def test_every_way_to_predict_gives_the_same(fit, predict, mlptrain, tmp_path, training, using):
    fit(resonant(600), *training, "--linear", "--calibrate", 0.4)
    rows, flags = resonant(260, seed=1), (*using, "--interval", 0.9, "--status")
    rows[230][1] = ""
    expected = predict(rows, *flags)
    assert predict(rows, *flags, "--live") == expected
    assert predict(as_known(rows, 3), *flags, header=["u", "known_y"]) == expected
    parts = [(rows[:7], ()), (rows[7:101], ("--live",)), (rows[101:], ())]
    assert [row for some, live in parts for row in predict(some, *flags, *live, "--state", "state")] == expected

    macros = ["-DMODEL_ADAPT=3"] * bool(using) + ["-DOBSERVES"] * (bool(using) or "--target-delay" in training)
    check_header(mlptrain, tmp_path, macros, as_known(rows, 3), expected, ["y"])


@pytest.mark.parametrize("scaling", [(), ("--no-standardize",)])
def test_the_header_adapts_several_targets_to_several_features(fit, predict, mlptrain, tmp_path, scaling):
    header, generator = ["u", "mode", "heat", "y", "z"], random.Random(0)

    def plant(count, fouling):
        inputs = [(generator.random(), generator.randrange(2), generator.gauss(50, 4)) for _ in range(count)]
        return [[u, mode, heat, u + mode + fouling * (heat - 50), heat + 20 * fouling * u] for u, mode, heat in inputs]

    job = ("--target", "y,z", "--category", "mode", "--lags", 1, "--calibrate", 0.4, *scaling)
    fit(plant(600, 0), *job, "--member", "hidden=1 linear=only", header=header)
    rows = plant(200, 0.2)
    expected = predict(rows, "--adapt", 3, "--interval", 0.9, header=header)
    assert mae(expected[-50:], [row[:4] for row in rows[-50:]]) < 0.15
    given = [[*row[:3], *(rows[i - 3][3:] if i >= 3 else ["", ""])] for i, row in enumerate(rows)]
    check_header(mlptrain, tmp_path, ["-DMODEL_ADAPT=3", "-DOBSERVES"], given, expected, ["y", "z"])


@pytest.mark.parametrize(("training", "using"), ALL_KINDS.values(), ids=ALL_KINDS)
def test_each_group_has_a_past_of_its_own(fit, predict, training, using):
    header = ["unit", *HEADER]
    rows = [
        row
        for rows in zip(*([[f"m{seed}", *row] for row in resonant(80, seed)] for seed in range(5)), strict=True)
        for row in rows
    ]
    fit(rows, "--group", "unit", *training, header=header)
    assert predict(rows, *using, header=header)[1::5] == predict(rows[1::5], *using, header=header)


TIMED = ["time", *HEADER]
LATE_KINDS = KINDS | {"durations": (("--target-delay", "30min"), ("--adapt", "30min"))}


def with_times(rows, start=datetime(2024, 5, 1, 1)):
    return [[start + timedelta(minutes=10 * i), *row] for i, row in enumerate(rows)]


def with_late_results(rows, lateness, shift=timedelta()):
    """The rows without their values. Each value follows, as a row of its own, the row that is so many after its own."""
    feed = []
    for i, row in enumerate(rows):
        feed.append([*row[:-1], ""])
        if i >= lateness and (sample := rows[i - lateness])[-1] != "":
            feed.append([sample[0] + shift, *sample[1:-2], "", sample[-1]])
    return feed


def without_results(answers):
    return [row for row in answers if row["status"] != "late result"]


@pytest.mark.parametrize(("training", "using"), LATE_KINDS.values(), ids=LATE_KINDS)
def test_a_result_in_a_row_of_its_own_gives_the_answers_of_a_file(fit, predict, training, using):
    fit(with_times(thinned(resonant(900), 3)), *training, "--lags", 1, "--calibrate", 0.4, header=TIMED)
    rows, flags = with_times(thinned(resonant(500, seed=1), 3)), (*using, "--interval", 0.9, "--status")
    del rows[101:103]  # Rows and minutes then count differently.
    expected = predict(rows, *flags, header=TIMED)
    for lateness, shift in (0, timedelta()), (1, timedelta(minutes=4)):
        feed = with_late_results(rows, lateness, shift)
        answers = predict(feed, *flags, "--live", header=TIMED)
        assert [row["predicted_y"] == "" for row in answers] == [row[1] == "" for row in feed]
        assert without_results(answers) == expected

    # The sample's row is in a batch, and its result comes after a restart.
    first = predict(feed[:7], *flags, "--live", "--state", "state", header=TIMED)
    second = predict(feed[7:10], *flags, "--state", "state", header=TIMED)
    assert feed[10][1] == ""
    assert (
        without_results(first + second + predict(feed[10:], *flags, "--live", "--state", "state", header=TIMED))
        == expected
    )


@pytest.mark.parametrize(("training", "using"), LATE_KINDS.values(), ids=LATE_KINDS)
def test_an_overdue_result_counts_at_once_for_its_own_row(fit, predict, training, using):
    fit(with_times(thinned(resonant(900), 3)), *training, header=TIMED)
    rows = with_times([[u, y + 5 if i % 400 == 100 else ""] for i, (u, y) in enumerate(resonant(800, seed=1))])

    def answers(feed):
        return numbers(without_results(predict(feed, *using, "--live", "--status", header=TIMED)))

    in_time, never, overdue = (
        answers(rows),
        answers(with_late_results(rows, 800)),
        answers(with_late_results(rows, 250)),
    )
    assert overdue[:351] == never[:351] and overdue[351:500] != never[351:500]
    if not (training and using):
        assert overdue[351:500] == in_time[351:500]
    twice = [each for row in with_late_results(rows, 250) for each in [row] * (1 + (row[1] == ""))]
    assert answers(twice) == overdue


def test_late_results_take_their_samples_order_and_their_own_group(fit, predict):
    header = ["time", "unit", *HEADER]
    units = {name: with_times([[name, *row] for row in resonant(200, seed)]) for seed, name in enumerate("abc")}
    fit([row for rows in units.values() for row in rows], "--group", "unit", "--target-delay", 1, header=header)
    rows = [row for pair in zip(units["a"][:12], units["b"][:12], strict=True) for row in pair]
    feed = [[*row[:3], ""] for row in rows[:-2]] + [[*row[:2], "", row[3]] for row in reversed(rows[:-2])] + rows[-2:]
    assert predict(feed, "--live", header=header)[-2:] == predict(rows, header=header)[-2:]


def test_a_result_that_fits_no_row_is_a_bad_row_and_changes_nothing(fit, predict):
    fit(with_times(resonant(300)), "--lags", 1, header=TIMED)
    rows = with_times([[u, ""] for u, _ in resonant(500, seed=1)])
    results = {
        "older than the rows": [rows[0][0], "", 9],
        "during a gap": [rows[440][0], "", 9],
        "broken": [rows[460][0], "", "broken"],
    }
    del rows[400:450]
    expected = predict(rows, "--adapt", 3, "--status", header=TIMED)
    answers = predict([*rows[:-5], *results.values(), *rows[-5:]], "--adapt", 3, "--status", "--live", header=TIMED)
    assert answers[:-8] + answers[-5:] == expected
    for cause, answer in zip(results, answers[-8:-5], strict=True):
        assert answer["status"].startswith("bad row") and cause in answer["status"]


HARD_CLOCKS = {  # The rows' times, the sample's row, and the row that its result follows.
    "a row out of order": ([*range(20), 12, *range(20, 30)], 18, 21, "2024-05-01 00:00"),
    "just after that row": ([*range(20), 12, *range(20, 30)], 18, 20, "2024-05-01 00:00"),
    "before a repeated hour": ([*range(18), *range(12, 30)], 11, 19, "2024-10-27 00:00"),
    "in a repeated hour": ([*range(18), *range(12, 30)], 15, 19, "2024-10-27 00:00"),
    "half a day ago": (list(range(300)), 170, 250, "00:00"),
}


@pytest.mark.parametrize(("steps", "sample", "arrival", "start"), HARD_CLOCKS.values(), ids=HARD_CLOCKS)
def test_a_result_finds_its_row_whatever_the_clock_does(fit, predict, steps, sample, arrival, start):
    def time_of(step):
        time = datetime.fromisoformat(start if "-" in start else "2024-05-01") + timedelta(minutes=10 * step)
        return time if "-" in start else time.time()

    fit([[time_of(i), *row] for i, row in enumerate(resonant(140))], "--target-delay", "60min", header=TIMED)
    rows = [[time_of(step), u, ""] for step, (u, _) in zip(steps, resonant(len(steps)), strict=True)]
    feed = [*rows[: arrival + 1], [rows[sample][0], "", 4], *rows[arrival + 1 :]]
    found = without_results(predict(feed, "--live", "--status", header=TIMED))
    rows[sample][2] = 4
    assert found[arrival + 1 :] == predict(rows, "--live", "--status", header=TIMED)[arrival + 1 :]


def test_a_result_that_is_sent_again_counts_once_and_is_no_news(fit, predict):
    fit(with_times(resonant(300)), "--target-delay", 3, header=TIMED)
    rows = with_times([[u, y if i < 20 else ""] for i, (u, y) in enumerate(resonant(50, seed=1))])
    flags, header = ("--adapt", 3, "--live", "--status"), ["time", "u", "known_y"]
    expected, known = predict(rows, *flags, header=TIMED), as_known(rows, 3)
    for sample, arrival in (6, 40), (17, 19):
        feed = [*known[:arrival], [rows[sample][0], "", rows[sample][2]], *known[arrival:]]
        assert without_results(predict(feed, *flags, header=header)) == expected


@pytest.mark.parametrize("lateness", [0, 2])
def test_a_result_leaves_the_history_of_a_model_that_does_not_use_it(fit, predict, lateness):
    fit(with_times(resonant(300)), "--lags", 1, header=TIMED)
    rows = with_times(thinned(resonant(50, seed=1), 3))
    answers = predict(with_late_results(rows, lateness), "--live", "--status", header=TIMED)
    assert without_results(answers) == predict(rows, "--status", header=TIMED)


def test_the_manuals_kiln_goes_from_laboratory_values_to_a_live_adapting_prediction(mlptrain, tmp_path):
    past, later = (ROOT / "data" / "kiln" / f"{name}.csv" for name in ("past", "later"))
    search = ("--trials", 1, "--epochs", 20, "--hidden", "16,16")
    mlptrain("tune", "--data", past, "--target", "lime", "--history", "auto", *search, "--out", "run")
    using = ("--model", "run", "--adapt", "45min", "--interval", 0.9)
    scores = json.loads(mlptrain("eval", *using, "--data", later, "--json", "--out", "report").stdout)
    last = scores["adaptation"][-1]
    assert last["mae"] < 0.15 and last["mae_without"] > 0.6
    assert "Without adaptation" in (tmp_path / "report" / "report.html").read_text()

    rows = [line.split(",") for line in later.read_text().splitlines()[1:]]
    feed = write_csv(tmp_path / "feed.csv", ["time", "feed", "fuel", "known_lime"], as_known(rows, 9)).read_text()
    live = mlptrain("predict", *using, "--data", "-", "--live", "--state", "kiln.state", input=feed)
    assert live.stdout == mlptrain("predict", *using, "--data", later).stdout

    feed = [[datetime.fromisoformat(time), *rest] for time, *rest in rows]
    feed = [row if row[2] else [row[0], "", "", row[3]] for row in with_late_results(feed, 8)]
    feed = write_csv(tmp_path / "feed.csv", ["time", "feed", "fuel", "lime"], feed)
    own_rows = mlptrain("predict", *using, "--data", feed, "--live")
    assert [line for line in own_rows.stdout.splitlines() if line != ",,"] == live.stdout.splitlines()
