"""Writes tests/fixtures/pytorch_steps.txt: what PyTorch, in float64, makes of a small problem.

Each line of the file is a name and its numbers. Parameters are flat, in the order of `state_dict`.
"""

from collections.abc import Callable, Iterable
from pathlib import Path

import torch
from torch import nn
from torch.nn.utils import parameters_to_vector, vector_to_parameters
from torch.optim import lr_scheduler

ROWS, TRAIN_ROWS, BATCH, EPOCHS = 14, 11, 4, 8
STEPS = EPOCHS * 3
WARMUP_STEPS = STEPS // 4

Optimizing = tuple[torch.optim.Optimizer, lr_scheduler.LRScheduler]


def adam(parameters: Iterable[nn.Parameter]) -> Optimizing:
    optimizer = torch.optim.Adam(parameters, lr=0.01)
    return optimizer, lr_scheduler.ConstantLR(optimizer, factor=1)


def adamw_with_cosine(parameters: Iterable[nn.Parameter]) -> Optimizing:
    optimizer = torch.optim.AdamW(parameters, lr=0.05, weight_decay=0.3)
    rise = lr_scheduler.LinearLR(optimizer, start_factor=1 / WARMUP_STEPS, total_iters=WARMUP_STEPS - 1)
    fall = lr_scheduler.CosineAnnealingLR(optimizer, T_max=STEPS - WARMUP_STEPS)
    return optimizer, lr_scheduler.SequentialLR(optimizer, [rise, fall], milestones=[WARMUP_STEPS])


def train(
    network: nn.Module, x: torch.Tensor, y: torch.Tensor, make: Callable[[Iterable[nn.Parameter]], Optimizing]
) -> dict[str, list[float]]:
    optimizer, schedule = make(network.parameters())
    results: dict[str, list[float]] = {"train_loss": [], "val_loss": []}
    for _ in range(EPOCHS):
        total = 0.0
        for inputs, targets in zip(x[:TRAIN_ROWS].split(BATCH), y[:TRAIN_ROWS].split(BATCH), strict=True):
            optimizer.zero_grad()
            loss = nn.functional.mse_loss(network(inputs), targets)
            loss.backward()
            optimizer.step()
            schedule.step()
            total += loss.item() * len(inputs)
        results["train_loss"].append(total / TRAIN_ROWS)
        results["val_loss"].append(nn.functional.mse_loss(network(x[TRAIN_ROWS:]), y[TRAIN_ROWS:]).item())
    results["weights"] = parameters_to_vector(network.parameters()).tolist()
    for name, key in (("first_moment", "exp_avg"), ("second_moment", "exp_avg_sq")):
        results[name] = parameters_to_vector(optimizer.state[p][key] for p in network.parameters()).tolist()
    return results


def main() -> None:
    torch.manual_seed(0)
    # Drawn in fp32, as a dataset holds them.
    x, y = torch.randn(ROWS, 3).double(), torch.randn(ROWS, 2).double()
    network = nn.Sequential(nn.Linear(3, 5), nn.ReLU(), nn.Linear(5, 4), nn.ReLU(), nn.Linear(4, 2)).double()
    start = parameters_to_vector(network.parameters()).detach()
    lines = {"x": x.flatten().tolist(), "y": y.flatten().tolist(), "weights": start.tolist()}
    for make in (adam, adamw_with_cosine):
        vector_to_parameters(start.clone(), network.parameters())
        lines |= {f"{make.__name__}.{name}": values for name, values in train(network, x, y, make).items()}

    text = f"# Made by tests/reference/{Path(__file__).name} with PyTorch {torch.__version__}.\n"
    text += "".join(f"{name} {' '.join(map(repr, values))}\n" for name, values in lines.items())
    (Path(__file__).parents[1] / "fixtures" / "pytorch_steps.txt").write_text(text)


if __name__ == "__main__":
    main()
