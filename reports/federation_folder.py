"""The names in the demo's `federation/`. The index needs them where the store is not installed."""

from pathlib import Path

from engramgate.reports.commands import command

FOLDER, AUDIT = "federation", "audit"
BUNDLE, PEER_BUNDLE, FORKED_BUNDLE = "bundle", "peer-bundle", "forked-bundle"
KEYS = {"--key": "home.vkey", "--peer-key": "peer.vkey", "--witness": "witness.vkey"}


def verify_command(folder: Path) -> str:
    options: list[str | Path] = []
    for option, file in KEYS.items():
        options += [option, folder / file]
    return command("verify", folder / BUNDLE, *options)
