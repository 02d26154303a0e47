"""What is trained, and for how long."""

import math
from dataclasses import dataclass

INPUTS = 30
DROPOUT = 0.2


@dataclass(frozen=True)
class Workload:
    """`members` networks of INPUTS-width-width-1. The batch divides the rows, so that rivals need only one shape."""

    batch: int = 4000
    width: int = 128
    rows: int = 40_000
    members: int = 1

    @property
    def epoch_steps(self) -> int:
        return self.rows // self.batch

    @property
    def learning_rate(self) -> float:
        """Lower for wide layers, whose first steps would otherwise overshoot and make the loss a matter of luck."""
        return 1e-3 * min(1, 128 / self.width)

    @property
    def layers(self) -> list[tuple[int, int]]:
        """The outputs and inputs of each."""
        return [(self.width, INPUTS), (self.width, self.width), (1, self.width)]

    @property
    def step_flop(self) -> int:
        """Three products for each layer, less the gradient of the inputs, which nobody needs."""
        products = 3 * sum(outputs * inputs for outputs, inputs in self.layers) - self.width * INPUTS
        return 2 * products * self.batch * self.members


@dataclass(frozen=True)
class Job:
    """Train for `steps`, note the loss of the last epoch so far, then time `samples` stretches of about `seconds`."""

    workload: Workload
    device: str
    data: str  # Raw fp32 rows with the target last, or a CSV file.
    init: str  # Raw fp32 parameters: each layer's weights [outputs, inputs], then its biases.
    lap: int  # The steps that a rival takes between two reads of its loss. It divides the epoch.
    steps: int
    samples: int
    seconds: float


def largest_divisor(number: int, limit: int) -> int:
    return max(divisor for divisor in range(1, max(limit, 1) + 1) if number % divisor == 0)


def lap_and_steps(workload: Workload, on_gpu: bool) -> tuple[int, int]:
    """Whole epochs on a GPU. On a CPU about the same work for any workload, which may be only a part of an epoch."""
    epoch = workload.epoch_steps
    if on_gpu:
        return epoch, math.ceil(200 / epoch) * epoch
    if workload == Workload():
        return epoch, 100
    wanted = min(max(20 * Workload().step_flop // workload.step_flop, 2), 640)
    lap = largest_divisor(epoch, wanted // 2)
    return lap, wanted // lap * lap
