"""Signed writes a second, by a tenant that has been served 10,000 of another's engrams.

Texts have about 200 characters, and the check for uncited copies is on. Single writes take turns
with bare fsyncs, which show what the disk allows.
"""

import os

import numpy as np
from timing import in_turns, latency
from workload import texts_of

from engramgate.substrate import Substrate, UncitedCopy

SERVED, SINGLES, BATCH = 10_000, 4000, 500


def measure(folder, work):
    with Substrate(folder / "writes", embedder=work) as store:
        owner, writer = store.create_tenant("owner"), store.create_tenant("writer")
        owner.opt_in()
        shared = texts_of(np.arange(SERVED))
        for receipt in owner.write_many(shared, visibility="network-public"):
            assert writer.get(receipt.id)
        try:
            writer.write(shared[0].upper().replace("ENGRAM", "engram"))
            raise AssertionError("the uncited-copy check is off")
        except UncitedCopy:
            pass
        fresh = iter(texts_of(np.arange(SERVED, len(work.vectors)), seed=1))
        with (folder / "floor").open("wb", buffering=0) as file:

            def fsync(_):
                file.write(bytes(4096))
                os.fsync(file.fileno())

            sides = {
                "single": lambda _: writer.write(next(fresh)),
                "fsync": fsync,
            }
            runs = {name: latency(run) for name, run in in_turns(sides, SINGLES).items()}
        batches = {"batch": lambda _: writer.write_many([next(fresh) for _ in range(BATCH)])}
        batch = latency(in_turns(batches, 40)["batch"])
    return {
        "served": SERVED,
        "single_per_second": 1000 / runs["single"]["mean_ms"],
        "batched_per_second": 1000 * BATCH / batch["mean_ms"],
        "batch_size": BATCH,
        "single": runs["single"],
        "bare_fsyncs_per_second": 1000 / runs["fsync"]["mean_ms"],
    }
