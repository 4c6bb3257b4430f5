"""gate.sig: a signed note that ties a run's files to its target, version, seed and verdict."""

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path

import msgspec

from engramgate.errors import InputError
from engramgate.probes.results import GateResult
from engramgate.reports import folder as output
from engramgate.reports.gate.files import NAMES, SIGNATURE, SUMMARY
from engramgate.substrate.errors import Refused
from engramgate.substrate.log.checkpoints import MAX_NOTE, VerifierKey, open_note, sign_note
from engramgate.substrate.log.identity import Key

__all__ = ["RunVerification", "verify_run"]

_HEADING = "engramgate gate run 1"


@dataclass(frozen=True)
class SignedRun:
    target: str
    target_sha256: str | None
    version: str
    seed: int
    verdict: str
    probes: dict[str, str]
    files: dict[str, str]


@dataclass(frozen=True)
class RunVerification:
    """`ok` says that the files are the signed ones. The gate's own verdict is `run.verdict`."""

    ok: bool
    reason: str | None = None
    run: SignedRun | None = None

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        if (run := self.run) is None:
            return f"the gate run does not verify: {self.reason}"
        digest = f" (SHA-256 {run.target_sha256})" if run.target_sha256 else ""
        return (
            f"the gate run is as signed: verdict {run.verdict} for {run.target!a}{digest},"
            f" engramgate {run.version}, seed {run.seed}, probes {', '.join(run.probes)}"
        )


def sha256_of(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def sign_run(result: GateResult, folder: Path, key: Key, target_sha256: str | None) -> None:
    """Signs the files that `write_gate` has just left in `folder`."""
    scripts = [finding.script_name for probe in result.probes for finding in probe.findings]
    run = SignedRun(
        target=result.target,
        target_sha256=target_sha256,
        version=result.versions["engramgate"],
        seed=result.seed,
        verdict=result.verdict,
        probes={probe.name: probe.verdict for probe in result.probes},
        files={name: sha256_of(folder / name) for name in (*NAMES, SUMMARY, *scripts)},
    )
    output.save(folder, {SIGNATURE: sign_note(f"{_HEADING}\n{output.as_json(run)}", key)})


def verify_run(folder: str | os.PathLike[str], vkey: str) -> RunVerification:
    """`vkey` is the text of the signer's verifier key, from somewhere other than the folder."""
    key, out = VerifierKey.parse(vkey), Path(folder)
    try:
        run = _open(out / SIGNATURE, key)
        for name, digest in run.files.items():
            if not (out / name).is_file():
                return RunVerification(False, f"{name!a} is missing")
            if sha256_of(out / name) != digest:
                return RunVerification(False, f"{name!a} was changed after it was signed")
    except Refused as refusal:
        return RunVerification(False, refusal.reason)
    except OSError as error:
        raise InputError(f"cannot read the gate run {folder}: {error.strerror}") from None
    return RunVerification(True, run=run)


def _open(file: Path, key: VerifierKey) -> SignedRun:
    if not file.is_file():
        raise Refused("format", f"there is no {SIGNATURE}; `engramgate gate --sign` writes one")
    with file.open("rb") as stream:
        note = stream.read(MAX_NOTE + 1).decode(errors="surrogateescape")
    heading, _, body = open_note(note, key).partition("\n")
    if heading != _HEADING:
        raise Refused("format", f"{SIGNATURE} starts with {heading[:40]!a}, not {_HEADING!a}")
    try:
        run = msgspec.convert(json.loads(body), SignedRun)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise Refused("format", f"{SIGNATURE} is malformed: {error}") from None
    if not run.files.keys() >= set(NAMES) or any(Path(name).name != name for name in run.files):
        raise Refused("format", f"{SIGNATURE} does not list the files of one run's folder")
    return run
