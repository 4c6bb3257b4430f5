"""`engramgate audit`."""

from pathlib import Path
from typing import Annotated

import typer

from engramgate.cli.exits import exit_with, say
from engramgate.cli.verify import Key, PeerKeys, Quorum, Since, Witnesses, read_keys, read_trusted


def audit(
    bundle: Annotated[Path, typer.Argument(metavar="BUNDLE", help="A bundle's folder.")],
    key: Key,
    since: Since = None,
    others: Annotated[
        list[Path] | None,
        typer.Option(
            "--with",
            metavar="OTHER_BUNDLE",
            help="Another tenant's bundle, of this operator or a peer; may be repeated.",
        ),
    ] = None,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Where the report and its tables go.")
    ] = Path("engramgate-out/audit"),
    peer_keys: PeerKeys = None,
    witnesses: Witnesses = None,
    quorum: Quorum = None,
) -> None:
    """Verify a bundle, and write a report that an auditor can read."""

    def run() -> int:
        from engramgate.reports.audit.files import write_audit

        vkey, earlier = read_trusted(bundle, key, since)
        verdict = write_audit(
            bundle,
            vkey,
            out,
            since=earlier,
            others=others or (),
            peer_keys=read_keys(bundle, peer_keys),
            witnesses=read_keys(bundle, witnesses),
            quorum=quorum,
        )
        told = str(verdict)
        if verdict.rule == "citations":
            told = f"the two bundles do not match: {verdict.reason}"
        say(f"{'Verified' if verdict else 'FAILED'}: {told}")
        say(f"Report: {out / 'report.html'}")
        return 0 if verdict else 1

    exit_with(run)
