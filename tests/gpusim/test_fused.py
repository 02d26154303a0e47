"""The fused kernels' instructions, traffic and bounded waits. These need the benchmark's step_timer."""

import os
import sys
from pathlib import Path

import pytest
from conftest import PROGRAM, ROOT

sys.path.insert(0, str(ROOT / "bench"))

import counts  # noqa: E402

STEP_TIMER = PROGRAM.parent / "bench" / "step_timer"
pytestmark = pytest.mark.skipif(not STEP_TIMER.exists(), reason="built without MLPTRAIN_BENCH")


@pytest.mark.parametrize(
    ("card", "members", "most"), [(["--card", "h100"], 1, 3_200_000), (["--card", "h100", "--sms", "2"], 2, 1_000_000)]
)
def test_a_step_stays_within_its_instructions(tmp_path, card, members, most):
    found = counts.simulated_counts(PROGRAM.parent, Path(os.environ["GPUSIM"]).parent, tmp_path, card, members)
    assert 128_000 < found["PTX warp instructions"] <= most


def test_a_step_of_the_largest_networks_that_tune_begins_with_moves_at_most_11_mb(tmp_path):
    found = counts.deep_counts(PROGRAM.parent, Path(os.environ["GPUSIM"]).parent, tmp_path, [], counts.BINNED)
    assert 3 < sum(value for name, value in found.items() if name.startswith("MB")) <= 11


def test_a_wait_beyond_its_limit_ends_the_kernel_and_names_a_remedy(sim):
    (sim.folder / "rows").write_bytes(bytes(4 * 64 * 31))
    job = ["--data", "rows", "--rows", 64, "--batch", 64, "--steps", 2, "--samples", 0, "--engine", "fused"]
    sim("--sms 4", *job, program=STEP_TIMER)
    result = sim("--sms 4", *job, "--max-polls", 0, program=STEP_TIMER, code=1)
    assert "waited too long" in result.stderr and "engine = cublas" in result.stderr
