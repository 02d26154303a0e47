"""The synthetic rows and the first weights, which all contenders read from the same files."""

import io
from pathlib import Path

import numpy as np

from .workload import INPUTS, Job, Workload

BLOCK_ROWS = 50_000
ROW_BYTES = 4 * (INPUTS + 1)


def _block(number: int) -> np.ndarray:
    """Standard normal inputs, and a smooth, noisy target whose variance is about 1."""
    rows = np.random.default_rng(number).standard_normal((BLOCK_ROWS, INPUTS + 1), dtype=np.float32)
    trend = rows[:, :INPUTS] @ np.cos(np.arange(INPUTS)) / np.sqrt(INPUTS / 2)
    rows[:, -1] = 0.8 * trend + 0.8 * np.sin(rows[:, 2]) + 0.15 * rows[:, -1]
    return rows


def rows_file(folder: Path, rows: int) -> Path:
    """A file of at least this many rows."""
    path = folder / "rows.f32"
    with path.open("ab") as file:
        while file.tell() < rows * ROW_BYTES:
            file.write(_block(file.tell() // (BLOCK_ROWS * ROW_BYTES)).tobytes())
    return path


def csv_file(folder: Path, blocks: int) -> Path:
    """The first block, with five decimals, this many times over."""
    text = io.BytesIO()
    np.savetxt(text, _block(0), fmt="%.5f", delimiter=",")
    path = folder / f"rows-{blocks}.csv"
    with path.open("wb") as file:
        file.write((",".join(f"x{i}" for i in range(INPUTS)) + ",y\n").encode())
        file.writelines([text.getvalue()] * blocks)
    return path


def weights_file(folder: Path, workload: Workload) -> Path:
    """Drawn as PyTorch's Linear draws them."""
    generator = np.random.default_rng(0)
    layers = [generator.uniform(-1, 1, outputs * (inputs + 1)) / np.sqrt(inputs) for outputs, inputs in workload.layers]
    path = folder / f"weights-{workload.width}.f32"
    np.concatenate(layers).astype(np.float32).tofile(path)
    return path


def read_rows(job: Job) -> tuple[np.ndarray, np.ndarray]:
    """x is [rows, INPUTS] and y is [rows, 1]."""
    if job.data.endswith(".csv"):
        table = np.loadtxt(job.data, np.float32, delimiter=",", skiprows=1)[: job.workload.rows]
    else:
        table = np.fromfile(job.data, np.float32, job.workload.rows * (INPUTS + 1)).reshape(-1, INPUTS + 1)
    return table[:, :INPUTS].copy(), table[:, INPUTS:].copy()


def read_weights(job: Job) -> list[np.ndarray]:
    """Each layer's weights [outputs, inputs], then its biases."""
    tensors = []
    with open(job.init, "rb") as file:
        for outputs, inputs in job.workload.layers:
            tensors.append(np.fromfile(file, np.float32, outputs * inputs).reshape(outputs, inputs))
            tensors.append(np.fromfile(file, np.float32, outputs))
    return tensors


def repeated_amps(folder: Path, copies: int) -> Path:
    """The bundled data/amps.csv, whose numbers are short, with its 10,000 rows repeated."""
    heading, _, rows = (Path(__file__).resolve().parents[2] / "data" / "amps.csv").read_bytes().partition(b"\n")
    path = folder / f"amps-{copies}.csv"
    with path.open("wb") as file:
        file.writelines([heading, b"\n", *[rows] * copies])
    return path
