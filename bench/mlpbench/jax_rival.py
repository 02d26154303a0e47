"""JAX, with a whole lap of steps in one compiled lax.scan."""

import functools

import jax
import jax.numpy as jnp
from jax import Array

from .data import read_rows, read_weights
from .workload import DROPOUT, Job

State = tuple[list[Array], list[Array], list[Array], Array, Array]  # Parameters, both moments, step, random key.


def _loss(parameters: list[Array], x: Array, y: Array, key: Array) -> Array:
    for layer, layer_key in zip((0, 2), jax.random.split(key), strict=True):
        x = jax.nn.relu(x @ parameters[layer].T + parameters[layer + 1])
        # Drawing 16 bits for a unit is cheaper than drawing a float.
        kept = jax.random.bits(layer_key, x.shape, jnp.uint16) >= round(DROPOUT * 65536)
        x = jnp.where(kept, x * (1 / (1 - DROPOUT)), 0)
    return jnp.mean((x @ parameters[4].T + parameters[5] - y) ** 2)


def _step(rate: Array, state: State, batch: tuple[Array, Array]) -> tuple[State, Array]:
    parameters, first, second, step, key = state
    key, step_key = jax.random.split(key)
    loss, gradients = jax.value_and_grad(_loss)(parameters, *batch, step_key)
    step += 1
    first = [0.9 * m + 0.1 * g for m, g in zip(first, gradients, strict=True)]
    second = [0.999 * v + 0.001 * g * g for v, g in zip(second, gradients, strict=True)]
    parameters = [
        w - rate / (1 - 0.9**step) * m / (jnp.sqrt(v / (1 - 0.999**step)) + 1e-8)
        for w, m, v in zip(parameters, first, second, strict=True)
    ]
    return (parameters, first, second, step, key), loss


@jax.jit
def _lap(rate: Array, state: State, x: Array, y: Array, rows: Array) -> tuple[State, Array]:
    state, losses = jax.lax.scan(functools.partial(_step, rate), state, (x[rows], y[rows]))
    return state, losses.mean()


_permutation = jax.jit(lambda epoch, rows: jax.random.permutation(jax.random.key(epoch), rows), static_argnums=1)


class ScanLoop:
    def __init__(self, job: Job, generator: str) -> None:
        self.job = job
        platform, _, index = job.device.partition(":")
        device = jax.devices(platform)[int(index or 0)]
        jax.config.update("jax_default_device", device)
        self.x, self.y = map(jnp.asarray, read_rows(job))
        parameters = list(map(jnp.asarray, read_weights(job)))
        zeros = list(map(jnp.zeros_like, parameters))
        self.state: State = (parameters, zeros, zeros, jnp.float32(0), jax.random.key(0, impl=generator))
        self.rate = jnp.float32(job.workload.learning_rate)
        self.epoch = 0

    def shuffle(self) -> None:
        self.epoch += 1
        self.order = _permutation(self.epoch, len(self.x)).reshape(-1, self.job.workload.batch)

    def run_lap(self, first_step: int) -> float:
        self.state, loss = _lap(
            self.rate, self.state, self.x, self.y, self.order[first_step : first_step + self.job.lap]
        )
        return float(loss)
