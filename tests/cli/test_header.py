"""The C header, built by the host's compilers and for an emulated Cortex-M4, against `predict`."""

import csv
import json
import math
import re
import statistics
import struct
import subprocess
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from conftest import ROOT, SAMPLE_HEADER, rows_in, sample_rows, write_csv

HERE = Path(__file__).parent
STRICT = [
    "-O2",
    "-Wall",
    "-Wextra",
    "-Wpedantic",
    "-Wconversion",
    "-Wdouble-promotion",
    "-Wshadow",
    "-Wfloat-equal",
    "-Werror",
]
M4 = ["arm-none-eabi-gcc", "-std=c99", "-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"]
QEMU = [
    "qemu-system-arm",
    "-M",
    "mps2-an386",
    "-nographic",
    "-monitor",
    "none",
    "-serial",
    "none",
    "-semihosting",
    "-kernel",
]
MIXTURE = [
    word
    for spec in ("hidden=9x5 bins=6 weight=3", "activation=silu seed=1", "hidden=7 bins=3 seed=2")
    for word in ("--member", spec)
]

# Reads rows of doubles. A row's first number is 1 at the start of a session, and the rest are its inputs.
MAIN = r"""
#include <stdio.h>
#include "model.h"
#include "model.h"
int main(void) {
  static model_state state;
  double in[1 + MODEL_FEATURES];
  float out[3][MODEL_TARGETS] = {{0}};
  FILE *rows = fopen("rows", "rb");
  while (fread(in, sizeof in, 1, rows) == 1) {
    if (in[0] > 0) model_reset(&state);
#ifdef MODEL_INTERVAL_LEVEL
    model_predict_interval(&state, in + 1, out[0], out[1], out[2]);
#else
    model_predict(&state, in + 1, out[0]);
#endif
    for (int i = 0; i < 3 * MODEL_TARGETS; ++i) printf("%.9g ", (double)out[i % 3][i / 3]);
    puts("");
  }
  return model_self_test();
}
"""


@pytest.fixture
def shell(tmp_path):
    def run(*command, code=0):
        done = subprocess.run(list(map(str, command)), cwd=tmp_path, capture_output=True, text=True, timeout=300)
        assert (done.returncode == 0) == (code == 0), done.stdout[-2000:] + done.stderr
        return done.stdout + done.stderr

    return run


@pytest.fixture
def answers(shell, tmp_path):
    """answers("c", rows) is what model.h makes of the rows: for each, every target's prediction and bounds."""

    def run(kind, rows):
        (tmp_path / "main.c").write_text(MAIN)
        (tmp_path / "rows").write_bytes(b"".join(struct.pack(f"<{len(row)}d", *row) for row in rows))
        if kind == "m4":
            shell(*M4, *STRICT, "-c", "main.c")
            shell(*M4, "main.o", HERE / "cortex_m4.c", "-T", HERE / "cortex_m4.ld", "--specs=rdimon.specs", "-lm")
        else:
            compiler = ["gcc", "-std=c99"] if kind == "c" else ["g++", "-std=c++11", "-xc++"]
            shell(*compiler, *STRICT, "-fsanitize=undefined", "-fno-sanitize-recover", "main.c", "-lm")
        output = shell(*QEMU, "a.out") if kind == "m4" else shell("./a.out")
        return [list(map(float, line.split())) for line in output.splitlines()]

    return run


def difference(found, cell):
    """An empty bound is NAN in C."""
    if not cell or math.isnan(found):
        return 0 if not cell and math.isnan(found) else math.inf
    return abs(found - float(cell))


def worst_error(found, expected, deviations):
    """The largest error of a prediction or a bound, in standard deviations of the target."""
    assert len(found) == len(expected)
    return max(
        difference(numbers[3 * t + k], row[f"{kind}_{name}"]) / deviation
        for numbers, row in zip(found, expected, strict=True)
        for t, (name, deviation) in enumerate(deviations.items())
        for k, kind in enumerate(("predicted", "lower", "upper"))
        if f"{kind}_{name}" in row
    )


def defined(tmp_path):
    return dict(re.findall(r"#define MODEL_(\w+) (\S+)", (tmp_path / "model.h").read_text()))


@pytest.mark.parametrize("kind", ["c", "c++", "m4"])
def test_the_header_does_all_that_predict_does(train, mlptrain, answers, tmp_path, kind):
    times = [datetime(2023, 1, 1) + i * timedelta(hours=11, minutes=7) for i in range(1200)]
    rows = [
        [time, f"u{i // 100}", ["low", "high", "mid"][i * i % 7 % 3], "Off" if i % 5 == 0 else i % 17 + 0.5, *row]
        for i, (time, row) in enumerate(zip(times, sample_rows(1200), strict=True))
    ]
    for i, row in enumerate(rows):
        row[7] += (i * 37 % 11 - 5) * row[5] ** 2  # Noise that the intervals can follow.
    header = ["time", "unit", "mode", "valve", *SAMPLE_HEADER]
    flags = (
        "--target",
        "amps,heat",
        "--group",
        "unit",
        "--history",
        "3,40",
        "--lags",
        "1,4",
        "--calendar",
        "--na",
        -200,
    )
    run = train(
        "--data", write_csv(tmp_path / "log.csv", header, rows), *flags, *MIXTURE, "--calibrate", 0.4, "--lr", 0.01
    )
    rows[0][4] = rows[150][5] = rows[151][2] = ""
    rows[152][2], rows[153][4] = "unheard of", -200
    write_csv(tmp_path / "new.csv", header, rows)
    expected = rows_in(mlptrain("predict", "--model", run.path, "--data", "new.csv", "--interval", 0.8))
    mlptrain("export", "--model", run.path, "--to", "model.h", "--interval", 0.8)
    macros = defined(tmp_path)
    assert [int(macros[f"IN_{name}"]) for name in run.summary["features"]] == list(range(5))
    assert macros["IS_valve_Off"] == "MODEL_STATE(0)"

    def number(cell):
        if isinstance(cell, datetime):
            return (cell - datetime(1970, 1, 1)).total_seconds()
        return {"": float("nan"), "Off": -1e30}.get(
            cell, float(macros.get(f"IS_mode_{cell}", -1)) if isinstance(cell, str) else cell
        )

    inputs = [
        [i % 100 == 0, *(number(row[header.index(name)]) for name in run.summary["features"])]
        for i, row in enumerate(rows)
    ]
    deviations = {name: statistics.stdev(row[header.index(name)] for row in rows) for name in ("amps", "heat")}
    assert worst_error(answers(kind, inputs), expected, deviations) < 1e-4


@pytest.mark.parametrize(("hours", "inputs"), [(1, 4), (24, 7), (7, 11), (72, 9)])
def test_the_header_makes_each_choice_of_calendar_inputs(train, mlptrain, answers, tmp_path, hours, inputs):
    rows = [[datetime(2023, 1, 1) + timedelta(hours=hours * i), i * i % 11, i % 24 + i % 7] for i in range(130)]
    run = train("--data", write_csv(tmp_path / "log.csv", ["time", "x", "y"], rows), "--calendar", "--split", "random")
    assert run.summary["network"].startswith(f"{1 + inputs}-")
    expected = rows_in(mlptrain("predict", "--model", run.path, "--data", "log.csv"))
    mlptrain("export", "--model", run.path, "--to", "model.h")
    found = answers("c", [[1, x, (time - datetime(1970, 1, 1)).total_seconds()] for time, x, _ in rows])
    assert worst_error(found, expected, {"y": statistics.stdev(row[2] for row in rows)}) < 1e-4


BATTERY = ROOT.parent / "shared" / "data" / "battery"


@pytest.mark.parametrize(
    "folders", [(ROOT / "data/winding/train", ROOT / "data/winding/new"), (BATTERY / "train", BATTERY / "test")]
)
def test_a_tuned_model_with_history_fits_its_budget_and_runs_on_a_cortex_m4(mlptrain, answers, tmp_path, folders):
    old, new = folders
    if not old.exists():
        pytest.skip("the battery logs are not part of the project")
    flags = ("--group-by-file", "--history", "5,30,200", "--max-weights", 500, "--trials", 2, "--epochs", 3, "--json")
    summary = json.loads(mlptrain("tune", "--data", old, "--time", "none", *flags, "--out", "run").stdout)
    assert 350 < summary["weights"] <= 500
    mlptrain("export", "--model", "run", "--to", "model.h")
    expected = rows_in(mlptrain("predict", "--model", "run", "--data", new, "--interval", 0.9, "--keep", "*"))
    starts = [
        i == 0 for file in sorted(new.iterdir()) for i, _ in enumerate(csv.DictReader(file.read_text().splitlines()))
    ]
    inputs = [
        [start, *(float(row[name] or "nan") for name in summary["features"])]
        for start, row in zip(starts, expected, strict=True)
    ]
    (target,) = summary["target"]
    deviation = statistics.stdev(float(row[target]) for row in expected if row[target])
    assert worst_error(answers("m4", inputs), expected, {target: deviation}) < 1e-4


def test_the_printed_budget_is_that_of_the_compiled_code(train, mlptrain, shell, tmp_path):
    printed = mlptrain("export", "--model", train("--lags", 50, "--hidden", "40,30").path, "--to", "model.h").stdout
    flash, state, stack, products = (
        int(number.replace(",", "")) for number in re.findall(r"(?:: |about )([\d,]+) ", printed)
    )
    (tmp_path / "use.c").write_text(
        '#include "model.h"\nmodel_state s;\nvoid f(double *i, float *o) { model_predict(&s, i, o); }\n'
    )
    shell(*M4, *STRICT, "-fstack-usage", "-c", "use.c")
    sizes = {
        name: int(size)
        for name, size in re.findall(r"^\.(\w+) +(\d+)", shell("arm-none-eabi-size", "-A", "use.o"), re.MULTILINE)
    }
    assert sizes["rodata"] == pytest.approx(flash, rel=0.03) and sizes["text"] < 4000
    assert sizes["bss"] == state and sizes["data"] == 0
    assert (
        0.6 * stack < sum(int(line.split("\t")[1]) for line in (tmp_path / "use.su").read_text().splitlines()) <= stack
    )
    assert products == 6 * 40 + 40 * 30 + 30
    assert not re.findall(r"alloc|mem[cm]|printf", shell("arm-none-eabi-nm", "-u", "use.o"))


def test_names_cannot_break_out_and_two_models_share_a_program(train, mlptrain, shell, tmp_path):
    header = ["*/ #error x /*", "a??/", "a\\", "line\n#error {{name}}", "温度"]
    rows = [[*row[:2], i * i % 7, ["*/", "/*", "a b", "a-b"][i % 4], row[3]] for i, row in enumerate(sample_rows())]
    odd = train("--data", write_csv(tmp_path / "odd.csv", header, rows), out="odd")
    mlptrain("export", "--model", odd.path, "--to", "1st model.h")
    mlptrain("export", "--model", train("--ensemble", 2).path, "--to", "plain.h")
    main = "int main(void) { return model_1st_model_self_test() + plain_self_test(); }"
    (tmp_path / "both.c").write_text(f'#include "1st model.h"\n#include "plain.h"\n{main}\n')
    shell("gcc", "-std=c99", *STRICT, "both.c", "-lm")
    shell("./a.out")
    assert "ffast-math" in shell("gcc", "-ffast-math", "both.c", "-lm", code=1)

    damaged = (tmp_path / "plain.h").read_text().replace("sum += *weight++", "sum += 1.01f * *weight++")
    (tmp_path / "plain.h").write_text(damaged)
    shell("gcc", "both.c", "-lm")
    shell("./a.out", code=1)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("a.h --interval 0.9", "--calibrate"),
        ("a.onnx --interval 0.9", ".h file"),
        ("a.h --named-inputs", ".onnx"),
        ("a.pt", "bins"),
    ],
)
def test_what_a_format_cannot_hold_is_refused(train, mlptrain, tmp_path, flags, message):
    run = train("--bins", 4)
    assert "no .pt file" in run.process.stderr and not list(run.path.glob("*.pt"))
    assert message in mlptrain("export", "--model", run.path, "--to", *flags.split(), code=2).stderr
    assert not list(tmp_path.glob("a.*"))
