"""For random columns, names, offsets and transforms, each export gives the answers of `predict` or is refused."""

import csv
import io
import json
import re
import subprocess
from datetime import datetime, timedelta

import numpy as np
import onnx
import onnxruntime
import pytest
from conftest import PROGRAM, mlptrain

ROWS = 400
NAMES = ["speed", "T (°C)", "a*/b", "a b", "gear", "input", "1st", "x?y"]
LEVELS = [
    ["-1", "1", "N", "+"],
    ["heavy_load", "Heavy Load", "light"],
    ["a-b", "a+b", "a*b"],
    [f"k{i}" for i in range(40)],
]
MAIN = r"""
#include <stdio.h>
#include "m.h"
static const double rows[][1 + M_FEATURES] = {ROWS};
int main(void) {
  m_state state;
  m_output out[1];
  m_reset(&state);
  for (unsigned i = 0; i < sizeof rows / sizeof *rows; ++i) {
    ELAPSE;
    const int is_marked = m_predict(&state, rows[i] + 1, out);
    printf("%.17g %d\n", (double)out[0], is_marked);
  }
  return m_self_test();
}
"""


class Study:
    """A random table, a model of it, and what `predict` says of new rows with gaps, codes and unknown levels."""

    def __init__(self, folder, seed, is_log):
        self.folder, random = folder, np.random.default_rng(seed)
        self.columns, target = {}, np.zeros(ROWS)
        common = 2 * random.normal(size=ROWS)  # The numbers are correlated, so that they make pairs.
        for i, name in enumerate(random.choice(NAMES, 4, replace=False)):
            if i > 0 and random.random() < 0.5:
                self.columns[name] = random.choice(LEVELS[random.integers(len(LEVELS))], ROWS).astype(object)
                continue
            signal = random.normal(size=ROWS) + common
            target += np.sin(signal)
            self.columns[name] = signal * 10.0 ** random.integers(-3, 3) + random.choice([0, 0, 50, 1e8])
            self.columns[name][random.random(ROWS) < 0.03] = random.choice([np.nan, -99999, 9.9e37])
        self.steps = np.where(random.random(ROWS) < 0.05, random.choice([0.5, 3, 40], ROWS), 1) * 3600
        times = [datetime(2024, 1, 1) + timedelta(seconds=each) for each in self.steps.cumsum().tolist()]
        self.time = {"time": times} if is_log else {}
        self.target = target + random.choice([0, 1e7])
        flags = [["--bins", 4], ["--activation", "silu"], ["--ensemble", 2], ["--rank"], ["--whiten"], ["--pairs"]]
        flags += [["--history", "3,30"], ["--lags", "1,5"], ["--calendar"]] if is_log else []
        chosen = [word for each in flags if random.random() < 0.6 for word in each]
        mlptrain("--data", self.write(), "--epochs", 5, "--bs", 50, "--hidden", 9, *chosen, "--out", folder / "run")
        for values in self.columns.values():
            values[random.random(ROWS) < 0.02] = "unheard of" if values.dtype == object else np.nan
        printed = mlptrain("predict", "--model", folder / "run", "--data", self.write(), "--status").stdout
        self.answers = list(csv.DictReader(io.StringIO(printed)))
        self.features = json.loads((folder / "run" / "summary.json").read_text())["features"]

    def write(self):
        table = self.time | {name: values.tolist() for name, values in (self.columns | {"y": self.target}).items()}
        with open(self.folder / "t.csv", "w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([table, *zip(*table.values(), strict=True)])
        return self.folder / "t.csv"

    def export(self, name, *flags):
        command = [PROGRAM, "export", "--model", self.folder / "run", "--to", self.folder / name, *flags]
        return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300)

    def error_of(self, outputs):
        expected = np.array([float(row["predicted_y"]) for row in self.answers])
        return np.max(np.abs(np.ravel(outputs) - expected)) / self.target.std()

    def description(self):
        assert self.export("named.onnx", "--named-inputs").returncode == 0
        stored = {each.key: each.value for each in onnx.load(self.folder / "named.onnx").metadata_props}
        return {each["name"]: each for each in json.loads(stored["features"])}


def level_number(levels, text):
    def folded(text):
        return text.lower().replace("_", " ")

    return (
        levels.index(text)
        if text in levels
        else next((i for i, each in enumerate(levels) if folded(each) == folded(text)), -1)
    )


@pytest.mark.parametrize("seed", range(12))
def test_onnx(tmp_path, seed):
    study = Study(tmp_path, seed, is_log=False)
    described = study.description()
    session = onnxruntime.InferenceSession(tmp_path / "named.onnx")
    assert study.error_of(session.run(None, {name: study.columns[name] for name in study.features})[0]) < 1e-4

    plain = study.export("plain.onnx")
    if plain.returncode != 0:
        assert "--named-inputs" in plain.stderr and not (tmp_path / "plain.onnx").exists()
        return
    inputs = []
    for name, feature in described.items():
        if "levels" not in feature:
            inputs.append(study.columns[name])
            continue
        levels = np.array([level_number(feature["levels"], text) for text in study.columns[name]])
        means = np.array([*feature.get("means", []), 0])
        inputs += [means[levels]] if "means" in feature else [levels == i for i in range(len(feature["levels"]))]
    outputs = onnxruntime.InferenceSession(tmp_path / "plain.onnx").run(None, {"input": np.float32(inputs).T})[0]
    assert study.error_of(outputs) < (5e-3 if "float32 cannot" in plain.stderr else 2.5e-4)


@pytest.mark.parametrize("seed", range(12))
def test_the_c_header(tmp_path, seed):
    study = Study(tmp_path, seed, is_log=True)
    described = study.description()
    assert study.export("m.h").returncode == 0
    header = (tmp_path / "m.h").read_text()
    macros = re.findall(r"#define (M_I[NS]_\w+)", header)
    assert len(macros) == len(set(macros))

    def cell(name, row):
        if name == "time":
            return (study.time["time"][row] - datetime(1970, 1, 1)).total_seconds()
        value = study.columns[name][row]
        return level_number(described[name]["levels"], value) if isinstance(value, str) else float(value)

    rows = [[float(study.steps[row]), *(cell(name, row) for name in study.features)] for row in range(ROWS)]
    table = ",\n".join(str(row).replace("[", "{").replace("]", "}").replace("nan", "NAN") for row in rows)
    elapse = "m_elapse(&state, rows[i][0])" if "m_elapse" in header else ""
    (tmp_path / "main.c").write_text(MAIN.replace("ROWS", table).replace("ELAPSE", elapse))
    subprocess.run(["cc", "-std=c99", "-Wall", "-Werror", "main.c", "-lm"], cwd=tmp_path, check=True)
    found = np.loadtxt(io.StringIO(subprocess.check_output(tmp_path / "a.out", text=True)))
    assert study.error_of(found[:, 0]) < 1e-4
    assert list(found[:, 1]) == [row["status"] != "ok" for row in study.answers]


@pytest.mark.parametrize("flags", [(), ("--named-inputs",)])
def test_onnx_has_the_quantiles_in_order(train, flags):
    """The networks are untrained, so their raw quantiles cross."""
    members = ("--member", "rank whiten bins=3", "--member", "weight=2")
    run = train("--target", "amps,Nm", "--quantiles", "0.1,0.3,0.5,0.9", *members, "--epochs", 1, "--lr", 1e-9)
    mlptrain("export", "--model", run.folder, "--to", run.folder / "m.onnx", *flags)
    stored = {each.key: json.loads(each.value) for each in onnx.load(run.folder / "m.onnx").metadata_props}
    inputs = {"input": np.float32(run.raw_inputs(stored["features"]))}
    if flags:
        columns = run.columns | {
            "fan": 1.0 * (run.columns["fan"] == "TRUE"),
            "load": run.columns["load"].astype(object),
        }
        inputs = {each["name"]: columns[each["name"]] for each in stored["features"]}
    outputs = onnxruntime.InferenceSession(run.folder / "m.onnx").run(None, inputs)[0]
    header, *rows = mlptrain("predict", "--model", run.folder, "--data", run.data).stdout.splitlines()
    assert [name.removeprefix("predicted_") for name in header.split(",")] == stored["target_names"]
    deviations = np.tile([run.columns["amps"].std(), run.columns["Nm"].std()], 5)
    assert np.abs((outputs - np.loadtxt(rows, delimiter=",")) / deviations).max() < 1e-4
