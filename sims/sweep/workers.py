"""Where a sweep's runs are computed: joblib's processes, or a Dask cluster."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from engramgate import __version__
from engramgate.errors import EngramgateError, InputError
from engramgate.sims.material import Material
from engramgate.sims.model.network import run_model
from engramgate.sims.model.world import World
from engramgate.sims.scenario import Scenario
from engramgate.sims.sweep.journal import Thresholds, digest

_PATIENCE_SECONDS = 10

Batch = dict[str, tuple[Scenario, int]]  # a run's name -> its scenario and replication
Compute = Callable[[Sequence[Batch]], Iterator[dict[str, Thresholds]]]


@cache
def model_version() -> str:
    """Of the source itself, because researchers edit the model; NumPy's streams may change too."""
    package = Path(__file__).parents[1]
    parts = ("scenario.py", "material.py", "model/*.py", "detection/*.py")
    sources = [file.read_text("utf-8") for part in parts for file in sorted(package.glob(part))]
    return digest(
        __version__, np.__version__, hashlib.sha256("".join(sources).encode()).hexdigest()
    )


def _run_batch(batch: Batch, material: Material, seed: int) -> dict[str, Thresholds]:
    return {
        name: run_model(World(scenario, material, seed, replication), stop_early=True).thresholds
        for name, (scenario, replication) in batch.items()
    }


@contextmanager
def on_joblib(material: Material, seed: int, workers: int | None) -> Iterator[Compute]:
    processes = min(workers or joblib.cpu_count(), joblib.cpu_count())

    def compute(batches: Sequence[Batch]) -> Iterator[dict[str, Thresholds]]:
        parallel = joblib.Parallel(processes, return_as="generator_unordered", batch_size=1)
        yield from parallel(joblib.delayed(_run_batch)(b, material, seed) for b in batches)

    yield compute


@contextmanager
def on_dask(material: Material, seed: int, address: str) -> Iterator[Compute]:
    """Starts no cluster. It sends the corpus's texts and vectors to the workers of this one.

    Give each worker one thread, because the model holds Python's lock.
    """
    with _connect(address) as client:
        from distributed import KilledWorker, as_completed

        _check_workers(client, address)
        [sent] = client.scatter([material], broadcast=True, hash=False)

        def compute(batches: Sequence[Batch]) -> Iterator[dict[str, Thresholds]]:
            try:
                futures = client.map(_run_batch, batches, material=sent, seed=seed, pure=False)
                for future in as_completed(futures, loop=client.loop):  # type: ignore[no-untyped-call]
                    yield future.result()
            except (CancelledError, KilledWorker, OSError) as error:
                raise EngramgateError(
                    f"lost the Dask cluster at {address} ({type(error).__name__})"
                ) from None

        yield compute


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("a cluster needs Dask; in a clone, run: pip install '.[dask]'") from None
    if not address.strip():
        raise InputError("the Dask scheduler's address is empty")
    try:
        return Client(address, timeout=_PATIENCE_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None


def _check_workers(client: Any, address: str) -> None:
    # Nested, so that it travels by value: a worker without engramgate can still answer.
    def version_there() -> str | None:
        try:
            from engramgate.sims.sweep import workers
        except ImportError:
            return None
        return workers.model_version()

    try:
        client.wait_for_workers(1, timeout=_PATIENCE_SECONDS)
    except TimeoutError:
        raise InputError(f"the Dask cluster at {address} has no workers") from None
    for worker, version in client.run(version_there).items():
        if version != model_version():
            raise InputError(
                f"the Dask worker {worker} needs the same engramgate and NumPy as here"
            )
