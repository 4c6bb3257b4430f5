"""Turns points of a design into a table of runs, computing only what is not yet known."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from engramgate.sims.material import Material, Progress
from engramgate.sims.scenario import Scenario
from engramgate.sims.sweep.journal import append_runs, digest, read_journal
from engramgate.sims.sweep.workers import Compute, model_version, on_dask, on_joblib

FACTORS = ("opt_in", "share_rate", "topic_skew", "arrival_rate")
THRESHOLDS = ("significant.first", "corroborated.first", "corroborated.ten")
_BATCH = 12  # enough to repay sending the corpus's texts, and little to lose in a crash

Point = tuple[Scenario, int]  # a scenario and a replication


class Runner:
    def __init__(
        self, compute: Compute, inputs: str, journal: Path | None, progress: Progress | None
    ) -> None:
        self._compute, self._inputs, self._journal = compute, inputs, journal
        self._progress = progress or (lambda *_: None)
        self._known = read_journal(journal) if journal else {}
        self._earlier = frozenset(self._known)
        self._used: set[str] = set()

    @property
    def resumed(self) -> int:
        return len(self._used & self._earlier)

    def run(self, part: str, points: Sequence[Point]) -> pd.DataFrame:
        """A row for each point and threshold, in the points' order. Censored is a missing value."""
        names = [digest(self._inputs, *point) for point in points]
        self._used.update(names)
        self._fill(part, dict(zip(names, points, strict=True)))
        rows = [
            (part, *(getattr(s, f) for f in FACTORS), s.tenants, r, key, self._known[name][key])
            for name, (s, r) in zip(names, points, strict=True)
            for key in THRESHOLDS
        ]
        columns = ["part", *FACTORS, "horizon", "replication", "threshold", "tenants"]
        table = pd.DataFrame(rows, columns=columns).astype({"tenants": "Int64"})
        return table.assign(censored=table["tenants"].isna())

    def _fill(self, part: str, points: Mapping[str, Point]) -> None:
        missing = [item for item in points.items() if item[0] not in self._known]
        done = len(points) - len(missing)
        self._progress(part, done, len(points))
        batches = [dict(missing[at : at + _BATCH]) for at in range(0, len(missing), _BATCH)]
        for runs in self._compute(batches) if batches else ():
            if self._journal:
                append_runs(self._journal, runs)
            self._known.update(runs)
            done += len(runs)
            self._progress(part, done, len(points))


@contextmanager
def open_runner(
    material: Material,
    seed: int,
    *,
    workers: int | None,
    progress: Progress | None,
    cluster: str | None = None,
    journal: Path | None = None,
) -> Iterator[Runner]:
    inputs = digest(model_version(), _contents(material), str(seed))
    with (
        on_joblib(material, seed, workers) if cluster is None else on_dask(material, seed, cluster)
    ) as compute:
        yield Runner(compute, inputs, journal, progress)


def _contents(material: Material) -> str:
    """What the model reads of a corpus. Its file name plays no part."""
    vectors = hashlib.sha256(np.ascontiguousarray(material.vectors).data).hexdigest()
    groups = None if material.groups is None else np.asarray(material.groups).tolist()
    return digest(material.texts, material.labels.tolist(), groups, vectors, float(material.tau))
