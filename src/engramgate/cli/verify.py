"""`engramgate verify`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from engramgate._readable import one_line
from engramgate.cli.exits import exit_with, say
from engramgate.errors import InputError

Key = Annotated[
    Path,
    typer.Option(metavar="FILE", help="The signer's .vkey file, obtained apart from the bundle."),
]
Since = Annotated[
    Path | None,
    typer.Option(metavar="CHECKPOINT", help="An earlier checkpoint of this log that you kept."),
]
_MAX_BYTES = 65_536


def verify(
    bundle: Annotated[
        Path, typer.Argument(metavar="BUNDLE", help="A bundle's folder, or a signed gate run's.")
    ],
    key: Key,
    other: Annotated[
        Path | None,
        typer.Argument(metavar="[OTHER]", help="Another tenant's bundle, to match citations with."),
    ] = None,
    since: Since = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the verdict as JSON.")] = False,
) -> None:
    """Check a bundle or a signed gate run, trusting only the given key."""

    def run() -> int:
        vkey, earlier = read_trusted(bundle, key, since)
        checks = _checks(bundle, other, vkey, earlier)
        ok = all(check.ok for check in checks.values())
        if as_json:
            records = {name: asdict(check) for name, check in checks.items()}
            typer.echo(json.dumps({"format_version": 1, "ok": ok} | records, indent=2))
        else:
            for check in checks.values():
                say(f"{'Verified' if check.ok else 'FAILED'}: {check}")
            if other and "citations" in checks:
                say(_meaning(ok, other, vkey))
        return 0 if ok else 1

    exit_with(run)


def _checks(bundle: Path, other: Path | None, vkey: str, since: str | None) -> dict[str, Any]:
    from engramgate.substrate import match_citations, verify_bundle

    if (bundle / "gate.json").exists() and not (bundle / "entries.jsonl").exists():
        from engramgate.reports.signed_run import verify_run

        if other or since is not None:
            raise InputError(f"{bundle} is a gate run, which has no checkpoint and no citations")
        return {"run": verify_run(bundle, vkey)}
    checks: dict[str, Any] = {"bundle": verify_bundle(bundle, vkey, since=since)}
    if other and checks["bundle"].ok:
        checks["citations"] = match_citations(bundle, other, vkey)
    return checks


def _meaning(matched: bool, other: Path, vkey: str) -> str:
    from engramgate.reports.audit_wording import CONTRADICTION
    from engramgate.substrate import verify_bundle

    if matched:
        return (
            "As far as both bundles reach, neither shows a second log of the other tenant, "
            "nor was served what that tenant was not sharing."
        )
    if verify_bundle(other, vkey):
        return f"{CONTRADICTION}."
    return "The other bundle does not verify, so nothing was compared."


def read_trusted(bundle: Path, key: Path, since: Path | None) -> tuple[str, str | None]:
    """The texts of the key and the earlier checkpoint."""
    for path in filter(None, (key, since)):
        if bundle.resolve() in path.resolve().parents:
            warning = f"{path} came with what it is to check; get your own copy from elsewhere"
            typer.echo(one_line(f"engramgate: {warning}"), err=True)
    return _text_of(key), _text_of(since) if since else None


def _text_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return file.read(_MAX_BYTES + 1).decode("utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text") from None
