"""Fixtures for tests of the program as a whole. Its path is in $MLPTRAIN, or else it is build/mlptrain."""

import csv
import json
import math
import os
import random
import struct
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("MLPTRAIN", ROOT / "build" / "mlptrain")).resolve()
FIXTURES = ROOT / "tests" / "fixtures"


def shim(**settings):
    """An `env` that preloads shim.cpp: shim(FAIL=3) sets SHIM_FAIL."""
    library = PROGRAM.parent / "libmlptrain_test_shim.so"
    assert library.exists(), f"build {library} first"
    variables = {f"SHIM_{name}": value for name, value in settings.items()}
    return {"LD_PRELOAD": library, "ASAN_OPTIONS": "verify_asan_link_order=0", **variables}


def safetensors_header(content):
    return json.loads(content[8 : 8 + struct.unpack_from("<Q", content)[0]])


class Program:
    """Runs mlptrain in a test's own folder, on one thread and with every GPU hidden, unless `env` says otherwise."""

    def __init__(self, folder):
        self.folder = folder

    def start(self, *arguments, env=None, **options):
        """The running process. In `env`, None removes a variable."""
        merged = {**os.environ, "CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1", **(env or {})}
        defaults = {
            "cwd": self.folder,
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "encoding": "utf-8",
            "env": {name: str(value) for name, value in merged.items() if value is not None},
        }
        return subprocess.Popen([PROGRAM, *map(str, arguments)], **{**defaults, **options})

    def __call__(self, *arguments, code=0, input=None, **options):
        """The finished process, whose exit code must be `code` (None: any). `input` is text for standard input."""
        if input is not None:
            options["stdin"] = subprocess.PIPE
        with self.start(*arguments, **options) as process:
            try:
                stdout, stderr = process.communicate(input, timeout=300)
            finally:
                process.kill()
        assert code is None or process.returncode == code, f"exit code {process.returncode}\n{stderr}"
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


class Run:
    """A run folder."""

    def __init__(self, path, process=None):
        self.path = path
        self.process = process

    @property
    def summary(self):
        return json.loads((self.path / "summary.json").read_text())

    def table(self, name):
        """The rows of one of its CSV files, as dictionaries."""
        with open(self.path / name, newline="") as file:
            return list(csv.DictReader(file))

    def column(self, heading, name="metrics.csv"):
        return [float(row[heading]) for row in self.table(name)]

    @property
    def model(self):
        return (self.path / "model.safetensors").read_bytes()

    @property
    def files(self):
        return {file.name: file.read_bytes() for file in self.path.iterdir()}

    def weights(self, member=0):
        """The bytes of each of one member's tensors."""
        content = self.model
        values = content[8 + struct.unpack_from("<Q", content)[0] :]
        prefix = f"member{member}." if member else ""
        tensors = safetensors_header(content).items()
        return [values[slice(*tensor["data_offsets"])] for name, tensor in tensors if name.startswith(prefix + "fc")]


def write_csv(path, header, rows):
    with open(path, "w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])
    return path


def sample_rows(count=200, seed=0):
    """Rows of speed, load, heat and amps, where amps is a smooth function of the rest."""
    generator = random.Random(seed)
    rows = []
    for _ in range(count):
        speed, load, heat = generator.uniform(500, 3000), generator.random(), generator.gauss(60, 8)
        amps = 4 + speed / 400 * load + 2 * math.sin(3 * load) + heat / 20 + generator.gauss(0, 0.05)
        rows.append([round(value, 4) for value in (speed, load, heat, amps)])
    return rows


SAMPLE_HEADER = ["speed", "load", "heat", "amps"]


@pytest.fixture
def mlptrain(tmp_path):
    """mlptrain("eval", "--model", run, code=2)"""
    return Program(tmp_path)


@pytest.fixture
def data(tmp_path):
    """The path of a small, clean table."""
    return write_csv(tmp_path / "data.csv", SAMPLE_HEADER, sample_rows())


@pytest.fixture
def train(mlptrain, data, tmp_path):
    """train("--epochs", 3, out="run") trains a tiny model on `data` and gives its Run. Later flags override these."""

    def run(*flags, out="run", **options):
        tiny = ("--data", data, "--epochs", 5, "--bs", 64, "--hidden", "16,16", "--out", out)
        return Run(tmp_path / out, mlptrain("train", *tiny, *flags, **options))

    return run


def rows_in(process):
    """The CSV that a process printed, as dictionaries."""
    return list(csv.DictReader(process.stdout.splitlines()))


def noisy_rows(count, seed=0):
    """Rows of x and y, whose noise grows tenfold with x."""
    generator = random.Random(seed)
    return [[x, 10 * x + generator.gauss(0, 0.1 + x * x)] for x in (generator.random() for _ in range(count))]
