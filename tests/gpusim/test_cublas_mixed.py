"""The cublas engine in mixed precision."""

import pytest
from conftest import PROGRAM


@pytest.mark.parametrize(
    ("card", "chosen"),
    [("h100", "*cublas_mixed*-*inputs*:*width_64*:*funnel*"), ("t4", "*cublas_mixed_on_every_option")],
)
def test_the_engine_suite_passes_without_races(sim, card, chosen):
    tests = PROGRAM.parent / "tests" / "engines" / "engines_tests"
    result = sim(f"--card {card} --sms 3 --racecheck --seed 2", f"--gtest_filter={chosen}", program=tests)
    assert "[  PASSED  ]" in result.stdout and "SKIPPED" not in result.stdout
    assert any("loss_scale_kernel" in name for name in sim.stats["kernels"])


def test_a_network_too_wide_for_fused_follows_the_reference_and_resumes_bit_for_bit(sim, first_rows):
    job = ["--data", first_rows(2400), "--hidden", "200,136", "--bs", 1600, "--val-fraction", 0.1]
    result = sim("--sms 2 --racecheck --seed 1", *job, "--precision", "mixed", "--epochs", 2, "--out", "whole")
    assert "engine cublas, precision mixed" in result.stderr.splitlines()[0]
    sim("", *job, "--engine", "reference", "--epochs", 2, "--out", "reference")
    for loss in ("train_loss", "val_loss"):
        expected = sim.column("reference/metrics.csv", loss)
        assert sim.column("whole/metrics.csv", loss) == pytest.approx(expected, rel=3e-4)

    sim("--sms 2", *job, "--precision", "mixed", "--epochs", 1, "--out", "parts")
    sim("--sms 2", "resume", "parts", "--epochs", 2)
    models = [(sim.folder / run / "model.safetensors").read_bytes() for run in ("parts", "whole")]
    assert models[0] == models[1]


def test_it_halves_the_traffic_of_the_kernels_between_the_products(sim, first_rows):
    job = ["--data", first_rows(640), "--hidden", "256,256", "--bs", 512, "--epochs", 1]
    sectors = {}
    for precision in ("tf32", "mixed"):
        sim("--sms 2", *job, "--precision", precision)
        kernels = [counts for name, counts in sim.stats["kernels"].items() if "activation" in name]
        sectors[precision] = sum(counts["global_sectors_read"] + counts["global_sectors_written"] for counts in kernels)
    assert 0 < sectors["mixed"] < 0.6 * sectors["tf32"]


def test_divergence_exits_4(sim, tiny):
    assert "--lr" in sim("--sms 2", *tiny, "--engine", "cublas", "--precision", "mixed", "--lr", 1e30, code=4).stderr
