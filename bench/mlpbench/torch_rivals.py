"""PyTorch, from the loop that people write to the fastest that we know how to make."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from .data import read_rows, read_weights
from .workload import DROPOUT, INPUTS, Job, largest_divisor

MOST_GRAPH_STEPS = 20


class PlainLoop:
    """A new tensor from NumPy for each batch, stock layers and stock Adam."""

    def __init__(self, job: Job) -> None:
        torch.set_float32_matmul_precision("highest")
        self.job = job
        self.x, self.y = read_rows(job)
        layers: list[nn.Module] = []
        for outputs, inputs in job.workload.layers:
            layers += [nn.Linear(inputs, outputs), nn.ReLU(), nn.Dropout(DROPOUT)]
        self.network = nn.Sequential(*layers[:-2])
        for parameter, values in zip(self.network.parameters(), read_weights(job), strict=True):
            parameter.data = torch.from_numpy(values)
        self.network.to(job.device)
        self.optimizer = torch.optim.Adam(self.network.parameters(), lr=job.workload.learning_rate)

    def shuffle(self) -> None:
        self.order = np.random.permutation(len(self.x)).reshape(-1, self.job.workload.batch)

    def run_lap(self, first_step: int) -> float:
        total = torch.zeros((), device=self.job.device)
        for rows in self.order[first_step : first_step + self.job.lap]:
            x, y = torch.tensor(self.x[rows]).to(self.job.device), torch.tensor(self.y[rows]).to(self.job.device)
            self.optimizer.zero_grad()
            loss = functional.mse_loss(self.network(x), y)
            loss.backward()
            self.optimizer.step()
            total += loss.detach()
        return total.item() / self.job.lap


def _drop(values: Tensor) -> Tensor:
    if values.is_cuda:
        return functional.dropout(values, DROPOUT)
    # PyTorch's own dropout draws its mask slowly on a CPU.
    return values * torch.rand_like(values).ge_(DROPOUT).mul_(1 / (1 - DROPOUT))


def _linear(x: Tensor, weights: Tensor, biases: Tensor) -> Tensor:
    if weights.dim() == 2:
        return functional.linear(x, weights, biases)
    return torch.baddbmm(biases.unsqueeze(1), x.expand(len(weights), -1, -1), weights.mT)


def _loss(parameters: list[Tensor], x: Tensor, y: Tensor) -> Tensor:
    """The sum of the members' losses, which gives each its own gradient."""
    for layer in (0, 2):
        x = _drop(_linear(x, parameters[layer], parameters[layer + 1]).relu_())
    prediction = _linear(x, parameters[4], parameters[5]).float()
    if prediction.dim() == 2:
        return functional.mse_loss(prediction, y)
    return functional.mse_loss(prediction, y.expand_as(prediction), reduction="sum") / len(y)


class ResidentLoop:
    """Data that stays on the device, and fused Adam. Several members are stacked, and share their batches.

    With `graph`, runs of whole steps are replayed from one CUDA graph. `compiler` is a mode of torch.compile.
    """

    def __init__(self, job: Job, precision: str = "fp32", graph: bool = False, compiler: str = "") -> None:
        torch.set_float32_matmul_precision("highest" if precision == "fp32" else "high")
        self.job = job
        self.device = torch.device(job.device)
        if self.device.type == "cuda":
            torch.cuda.set_device(self.device)
        self.autocast = precision == "bf16"

        # Two columns of zeros bring the rows to the alignment that the fastest matrix kernels need.
        padding = ((0, 0), (0, -INPUTS % 8))
        x, y = read_rows(job)
        self.x, self.y = (torch.from_numpy(table).to(self.device) for table in (np.pad(x, padding), y))
        start = read_weights(job)
        start[0] = np.pad(start[0], padding)
        if job.workload.members > 1:
            start = [np.stack([values] * job.workload.members) for values in start]
        self.start = [torch.from_numpy(values).to(self.device) for values in start]
        self.parameters = [values.clone().requires_grad_() for values in self.start]
        self.optimizer = torch.optim.Adam(
            self.parameters, lr=job.workload.learning_rate, fused=True, capturable=graph and self.x.is_cuda
        )

        self.loss: Callable[[list[Tensor], Tensor, Tensor], Tensor] = _loss
        if compiler:
            torch.compiler.reset()
            self.loss = torch.compile(_loss, mode=compiler, dynamic=False, fullgraph=True)
        # The rows of a run of steps are gathered at once, into buffers whose addresses a graph can keep.
        self.run_steps = largest_divisor(job.lap, MOST_GRAPH_STEPS if graph else job.lap)
        rows = self.run_steps * job.workload.batch
        self.run_x, self.run_y = self.x[:rows].clone(), self.y[:rows].clone()
        self.total = torch.zeros((), device=self.device)
        self.run: Callable[[], None] = self._captured() if graph else self._take_steps

    def _take_steps(self) -> None:
        losses = []
        batch = self.job.workload.batch
        for x, y in zip(self.run_x.split(batch), self.run_y.split(batch), strict=True):
            self.optimizer.zero_grad(set_to_none=True)
            with torch.autocast(self.device.type, torch.bfloat16, enabled=self.autocast, cache_enabled=False):
                loss = self.loss(self.parameters, x, y)
            loss.backward()
            self.optimizer.step()
            losses.append(loss.detach())
            del loss  # Frees this step's autograd graph before the next one is built.
        self.total += torch.stack(losses).sum()

    def _captured(self) -> Callable[[], None]:
        # Compiling, and making Adam's state and cuBLAS's workspace, must happen before the capture and on its stream.
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            self._take_steps()
        torch.cuda.synchronize()
        self.optimizer.zero_grad(set_to_none=True)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=stream):
            self._take_steps()
        self._start_again()
        return graph.replay

    @torch.no_grad()
    def _start_again(self) -> None:
        for parameter, values in zip(self.parameters, self.start, strict=True):
            parameter.copy_(values)
            for state in self.optimizer.state[parameter].values():
                state.zero_()

    def shuffle(self) -> None:
        self.order = torch.randperm(len(self.x), device=self.device).view(-1, self.job.workload.batch)

    def run_lap(self, first_step: int) -> float:
        self.total.zero_()
        for step in range(first_step, first_step + self.job.lap, self.run_steps):
            rows = self.order[step : step + self.run_steps].flatten()
            torch.index_select(self.x, 0, rows, out=self.run_x)
            torch.index_select(self.y, 0, rows, out=self.run_y)
            self.run()
        return self.total.item() / (self.job.lap * self.job.workload.members)
