"""Many models on the card."""

import random

import pytest

GRID = ["--lr", "1e-3,3e-4", "--bs", "40,64", "--dropout", "0,0.1,0.3", "--val-fraction", 0.2]


def losses(sim, sweep):
    """Each trial's training losses, by its name."""
    names = [row["run"] for row in sim.table(f"{sweep}/leaderboard.csv")]
    return {name: sim.column(f"{sweep}/{name}/metrics.csv", "train_loss") for name in names}


@pytest.fixture
def sweep(first_rows):
    return ["sweep", "--data", first_rows(400), "--hidden", "16,16", "--epochs", 3, *GRID]


@pytest.mark.parametrize(("machine", "device", "cards"), [("", "cuda", [0]), ("--gpus 2", "cuda:all", [0, 1])])
def test_twelve_trials_have_the_losses_of_the_cpu(sim, sweep, machine, device, cards):
    sim("", *sweep, "--device", "cpu", "--out", "cpu")
    sim(f"--sms 24 --racecheck {machine}", *sweep, "--device", device, "--out", "gpu")
    assert sim.stats["contexts"] == cards
    expected, actual = losses(sim, "cpu"), losses(sim, "gpu")
    assert len(expected) == 12 and actual.keys() == expected.keys()
    for name, curve in expected.items():
        assert actual[name] == pytest.approx(curve, rel=3e-4), name


def test_a_sweep_uploads_its_data_once_and_trains_its_trials_in_the_same_launches(sim, sweep, first_rows):
    """Further test rows add their records to the upload once, and their numbers each time that they are scored."""
    uploaded = []
    for rows in (400, 2400):
        sim("--sms 24", *sweep, "--test-data", first_rows(rows), "--device", "cuda")
        uploaded.append(sim.stats["h2d"]["bytes"])
        assert sum(kernel["launches"] for name, kernel in sim.stats["kernels"].items() if "fused_k" in name) < 12
    record_bytes, scoring_bytes = 128, 13 * 4
    assert 2000 * record_bytes <= uploaded[1] - uploaded[0] < 2000 * (2 * record_bytes + scoring_bytes)


@pytest.mark.parametrize(("card", "engine"), [("h100", "fused"), ("rtx3070ti", "fused"), ("h100", "cublas")])
def test_tune_searches_what_it_does_on_the_cpu_and_trains_a_candidates_networks_together(sim, first_rows, card, engine):
    job = [
        "tune",
        "--data",
        first_rows(100),
        "--features",
        "speed_rpm,torque_nm,acceleration_rpm_s,drive_hz",
        "--trials",
        3,
        "--epochs",
        1,
    ]
    sim("", *job, "--device", "cpu", "--out", "cpu")
    sim(f"--card {card} --sms 6 --racecheck", *job, "--engine", engine, "--out", "gpu")
    expected, actual = sim.table("cpu/tuning.csv"), sim.table("gpu/tuning.csv")
    for ours, theirs in zip(*(sorted(rows, key=lambda row: row["trial"]) for rows in (actual, expected)), strict=True):
        assert [ours[key] for key in ("hidden", "bins")] == [theirs[key] for key in ("hidden", "bins")]
        assert float(ours["val_rmse"]) == pytest.approx(float(theirs["val_rmse"]), rel=0.01)
    updates = sum(kernel["launches"] for name, kernel in sim.stats["kernels"].items() if "update_kernel" in name)
    # Three steps and two warm-ups for each candidate's networks; one step and those for each fold's ridge; the checks.
    assert updates <= 3 * (3 + 2) + 6 * (1 + 2) + 5 * 2 * 2


def test_tune_keeps_the_fused_engine_on_a_card_with_little_shared_memory(sim, first_rows):
    job = ["tune", "--data", first_rows(40), "--val-data", first_rows(10), "--trials", 5, "--epochs", 1, "--out", "run"]
    assert "cublas" not in sim("--card rtx3070ti", *job).stderr and sim.stats["cublas_calls"] == 0
    assert {row["trial"]: row["bins"] for row in sim.table("run/tuning.csv")}["3"] == "9"


def test_bins_that_return_once_history_is_dropped_still_fit_the_card(sim):
    """With every span the inputs are too many for bins. Noise keeps no span, so the search has bins after all."""
    generator = random.Random(0)
    header = ",".join([*(f"x{i}" for i in range(72)), "y"])
    for name, count in (("noise.csv", 120), ("val.csv", 30)):
        rows = [",".join(f"{generator.gauss(0, 1):.3f}" for _ in range(73)) for _ in range(count)]
        (sim.folder / name).write_text("\n".join([header, *rows, ""]))
    job = ["--data", "noise.csv", "--val-data", "val.csv", "--history", "auto", "--trials", 5, "--epochs", 1]
    result = sim("--card rtx3070ti", "tune", *job, "--out", "run")
    assert "none is used" in result.stderr and sim.summary("run")["engine"] == "fused"
    sim("--card rtx3070ti", "tune", *job, "--device", "cpu", "--out", "cpu")
    on_card, on_cpu = ({row["trial"]: row["bins"] for row in sim.table(f"{out}/tuning.csv")} for out in ("run", "cpu"))
    assert 0 < int(on_card["5"]) < int(on_cpu["5"])


def test_a_mixture_runs_on_two_engines_and_repeats_its_bits_in_any_order_of_streams(sim, tiny):
    mixture = [*tiny, "--member", "seed=1", "--member", "hidden=144 bs=32", "--member", "activation=silu bins=2"]
    result = sim("--sms 6 --racecheck --seed 1", *mixture, "--epochs", 4, "--out", "whole")
    assert "engine fused" in result.stderr and "for 30-144-1, with precision fp32, using cublas" in result.stderr
    assert sim.stats["cublas_calls"] > 0 and any("deep_kernel" in name for name in sim.stats["kernels"])
    two_layer = sum(kernel["launches"] for name, kernel in sim.stats["kernels"].items() if "fused_kernel" in name)
    assert two_layer == 2, "its blocks wait for each other, so only the check launches it"
    sim("--sms 6 --seed 2", *mixture, "--out", "parts")
    sim("--sms 6 --seed 3", "resume", "parts", "--epochs", 4)
    whole, parts = ((sim.folder / run / "model.safetensors").read_bytes() for run in ("whole", "parts"))
    assert whole == parts
    sim("", *mixture, "--epochs", 4, "--device", "cpu", "--out", "cpu")
    expected = sim.column("cpu/metrics.csv", "train_loss")
    assert sim.column("whole/metrics.csv", "train_loss") == pytest.approx(expected, rel=3e-4)


def test_with_a_time_limit_tune_measures_the_card_and_gives_a_model(sim, first_rows):
    job = ["--data", first_rows(60), "--features", "speed_rpm,torque_nm", "--hidden", 16, "--time-limit", 1e-6]
    sim("--sms 24", "tune", *job, "--out", "run")
    assert sim.summary("run")["engine"] == "fused" and sim.table("run/tuning.csv")[0]["status"] == "finished"
