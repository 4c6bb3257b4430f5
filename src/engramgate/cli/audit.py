"""`engramgate audit`."""

from pathlib import Path
from typing import Annotated

import typer

from engramgate.cli.exits import exit_with, say
from engramgate.cli.verify import Key, PeerKeys, Quorum, Since, Witnesses, read_keys, read_trusted


def audit(
    bundle: Annotated[Path, typer.Argument(metavar="BUNDLE", help="The folder from `export`.")],
    key: Key,
    since: Since = None,
    others: Annotated[
        list[Path] | None,
        typer.Option(
            "--with",
            metavar="BUNDLE",
            help="Check that another tenant's bundle agrees with this one. That also names the "
            "agents that cited. The bundle may come from a peer. May be repeated.",
        ),
    ] = None,
    out: Annotated[
        Path,
        typer.Option(metavar="DIR", help="Where the files go. They replace an earlier audit's."),
    ] = Path("engramgate-out/audit"),
    peer_keys: PeerKeys = None,
    witnesses: Witnesses = None,
    quorum: Quorum = None,
) -> None:
    """Verify a bundle, and write a report that an auditor can read.

    The report shows what the tenant wrote, shared, cited and erased, and who decided it. The same
    facts go to CSV tables. It exits 1 if a check fails.

    \b
    Example:
      engramgate audit bundle --key operator.vkey --out audit
    """

    def run() -> int:
        from engramgate.reports.audit.files import write_audit
        from engramgate.reports.audit.repeat import Paths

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
            paths=Paths(bundle, others or (), key, since, peer_keys or (), witnesses or ()),
        )
        told = str(verdict)
        if verdict.rule == "citations":
            told = f"the two bundles do not match: {verdict.reason}"
        say(f"{'Verified' if verdict else 'FAILED'}: {told}")
        if verdict and others:
            say("It agrees with each other bundle. The report says if a source was withdrawn.")
        say(f"Report: {out / 'report.html'}")
        return 0 if verdict else 1

    exit_with(run)
