"""`engramgate verify`."""

import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

from engramgate.cli.exits import exit_with, say, warn
from engramgate.cli.trusted import text_of
from engramgate.errors import InputError

Key = Annotated[
    Path,
    typer.Option(
        metavar="FILE",
        help="The signer's public key, such as operator.vkey. Get it by a route that you "
        "trust, as a copy inside the bundle proves nothing.",
    ),
]
Since = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE",
        help="An earlier checkpoint, which the log must extend. It is the file `checkpoint` of "
        "a bundle that you kept. This catches a log that was cut, rewritten or forked "
        "since.",
    ),
]
PeerKeys = Annotated[
    list[Path] | None,
    typer.Option(
        "--peer-key",
        metavar="FILE",
        help="Another operator's first public key. Give one for each operator that the bundle "
        "cites, or that another bundle comes from. May be repeated.",
    ),
]
Witnesses = Annotated[
    list[Path] | None,
    typer.Option(
        "--witness",
        metavar="FILE",
        help="Require this witness to have cosigned the whole log. The file is its .vkey. This "
        "catches a fork without --since. May be repeated.",
    ),
]
Quorum = Annotated[
    int | None,
    typer.Option(
        "--quorum",
        min=1,
        metavar="N",
        help="How many of the --witness keys are enough.  [default: all]",
    ),
]


class _Trusted(NamedTuple):
    vkey: str
    since: str | None
    peer_keys: list[str]
    witnesses: list[str]
    quorum: int | None


def verify(
    bundle: Annotated[
        Path,
        typer.Argument(metavar="BUNDLE", help="The folder from `export`, or from `gate --sign`."),
    ],
    key: Key,
    other: Annotated[
        Path | None,
        typer.Argument(
            metavar="OTHER", help="Another tenant's bundle, to check that the two agree."
        ),
    ] = None,
    since: Since = None,
    peer_keys: PeerKeys = None,
    witnesses: Witnesses = None,
    quorum: Quorum = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")] = False,
) -> None:
    """Check the signatures and rules of a bundle or a signed gate run.

    It needs no store and no network, and trusts only the keys that you give it. If a check fails,
    it names the entry and the rule, and exits 1.

    \b
    Example:
      engramgate verify bundle --key operator.vkey --since last/checkpoint
    """

    def run() -> int:
        vkey, earlier = read_trusted(bundle, key, since)
        trusted = _Trusted(
            vkey, earlier, read_keys(bundle, peer_keys), read_keys(bundle, witnesses), quorum
        )
        checks = _checks(bundle, other, trusted)
        ok = all(check.ok for check in checks.values())
        if as_json:
            records = {name: asdict(check) for name, check in checks.items()}
            typer.echo(json.dumps({"format_version": 1, "ok": ok} | records, indent=2))
        else:
            for check in checks.values():
                say(f"{'Verified' if check.ok else 'FAILED'}: {check}")
            if other and "citations" in checks:
                say(_meaning(checks["citations"].reason, other, trusted))
        return 0 if ok else 1

    exit_with(run)


def _checks(bundle: Path, other: Path | None, trusted: _Trusted) -> dict[str, Any]:
    from engramgate.substrate import match_citations, verify_bundle

    vkey, since, peer_keys, witnesses, quorum = trusted
    if (bundle / "gate.json").exists() and not (bundle / "entries.jsonl").exists():
        from engramgate.reports.gate.signed_run import verify_run

        if other or since is not None:
            raise InputError(f"{bundle} is a gate run, which has no checkpoint and no citations")
        if peer_keys or witnesses or quorum:
            raise InputError(f"{bundle} is a gate run, which has no peers and no witnesses")
        return {"run": verify_run(bundle, vkey)}
    verdict = verify_bundle(
        bundle, vkey, since=since, peer_keys=peer_keys, witnesses=witnesses, quorum=quorum
    )
    if other and verdict:
        citations = match_citations(bundle, other, vkey, peer_keys=peer_keys)
        return {"bundle": verdict, "citations": citations}
    return {"bundle": verdict}


def _meaning(mismatch: str | None, other: Path, trusted: _Trusted) -> str:
    from engramgate.reports.audit.wording import CONTRADICTION, PEERS_CONTRADICTION
    from engramgate.substrate.bundle.trust import Trust

    if mismatch is None:
        return (
            "As far as both bundles reach, neither shows a second log of the other tenant, "
            "nor was served what that tenant was not sharing."
        )
    if mismatch.startswith(f"in {other}, "):
        return "The other bundle does not verify, so nothing was compared."
    peer = Trust.of(trusted.vkey, trusted.peer_keys).peer_of(other)
    return f"{PEERS_CONTRADICTION if peer else CONTRADICTION}."


def read_trusted(bundle: Path, key: Path, since: Path | None) -> tuple[str, str | None]:
    """The texts of the key and the earlier checkpoint."""
    from engramgate.substrate.bundle.layout import ENTRIES, MANIFEST

    vkey, *earlier = read_keys(bundle, [key, since] if since else [key])
    if not any(os.path.lexists(bundle / name) for name in (MANIFEST, ENTRIES, "gate.json")):
        raise InputError(
            f"{bundle} is not a bundle, as it has no {ENTRIES}; check the path, "
            "unpack it if it is an archive, or make one from a store with `engramgate export`"
        )
    return vkey, earlier[0] if earlier else None


def read_keys(bundle: Path, files: list[Path] | None) -> list[str]:
    """The files' texts, with a warning for each that lies in the bundle."""
    for path in files or ():
        if Path(os.path.realpath(bundle)) in Path(os.path.realpath(path)).parents:
            warn(f"{path} came with what it is to check; get your own copy from elsewhere")
    return [text_of(path) for path in files or ()]
