"""Who takes part."""

from dataclasses import dataclass, field
from typing import Any

PRECISIONS = ("fp32", "tf32", "bf16")


@dataclass(frozen=True)
class Contender:
    family: str  # mlptrain, PyTorch, JAX, cuDNN or floor.
    variant: str
    kind: str  # step_timer and cudnn_step are programs; the rest run in a worker.
    options: dict[str, Any] = field(default_factory=dict)
    threads: int | None = None  # None on a GPU.


def cpu_engine(threads: int, **options: object) -> Contender:
    return Contender("mlptrain", "cpu", "step_timer", {"engine": "cpu", "threads": threads, **options}, threads)


def cpu_resident(threads: int) -> Contender:
    return Contender("PyTorch", "resident, rand_like dropout", "resident", {}, threads)


def sgemm(threads: int) -> Contender:
    return Contender("floor", "sgemm", "sgemm", {}, threads)


def cpu_field(threads: int) -> list[Contender]:
    return [
        cpu_engine(threads),
        sgemm(threads),
        cpu_resident(threads),
        Contender("PyTorch", "torch.compile", "resident", {"compiler": "default"}, threads),
        Contender("PyTorch", "plain loop", "plain", {}, threads),
        Contender("JAX", "lax.scan", "jax", {"generator": "threefry2x32"}, threads),
    ]


def gpu_engine(engine: str, precision: str = "auto", **options: object) -> Contender:
    variant = engine if precision == "auto" else f"{engine} {precision}"
    return Contender("mlptrain", variant, "step_timer", {"engine": engine, "precision": precision, **options})


def cublas_engines() -> list[Contender]:
    return [gpu_engine("cublas", precision) for precision in ("fp32", "tf32", "mixed")]


def gpu_graph(precision: str, compiler: str = "") -> Contender:
    method = {"": "", "default": ", torch.compile", "max-autotune-no-cudagraphs": ", max-autotune"}[compiler]
    options = {"precision": precision, "graph": True, "compiler": compiler}
    return Contender("PyTorch", f"CUDA graph{method}, {precision}", "resident", options)


def gpu_graphs(compilers: tuple[str, ...]) -> list[Contender]:
    return [gpu_graph(precision, compiler) for compiler in compilers for precision in reversed(PRECISIONS)]


def gpu_field(quick: bool) -> list[Contender]:
    """Those that take longest to set up come last."""
    return [
        gpu_engine("fused"),
        *cublas_engines(),
        Contender("cuDNN", "with cuBLAS", "cudnn_step"),
        Contender("PyTorch", "plain loop", "plain"),
        Contender("PyTorch", "resident", "resident"),
        *gpu_graphs(("",)),
        *(Contender("JAX", f"lax.scan, {name}", "jax", {"generator": name}) for name in ("threefry2x32", "rbg")),
        *gpu_graphs(("default",) if quick else ("default", "max-autotune-no-cudagraphs")),
    ]


def fused_tunings() -> list[Contender]:
    """The defaults, and then one departure from them at a time."""
    departures: dict[str, dict[str, int]] = {
        "the defaults": {},
        "`mma.sync` in place of `wgmma`": {"wgmma": 0},
        "64 rows a block": {"rows-per-block": 64},
        "slices of at least 32 packets": {"packets-per-block": 32},
        "slices of at least 64 packets": {"packets-per-block": 64},
        "polling with all loads": {"poll-one-first": 0},
        "as a graph": {"persistent": 0},
        "the deep form": {"two-layer-form": 0},
    }
    return [
        Contender("mlptrain", name, "step_timer", {"engine": "fused", **flags}) for name, flags in departures.items()
    ]
