"""The names in the demo's `federation/`. The index needs them where the store is not installed."""

import shlex
from pathlib import Path

FOLDER, AUDIT = "federation", "audit"
BUNDLE, PEER_BUNDLE, FORKED_BUNDLE = "bundle", "peer-bundle", "forked-bundle"
KEYS = {"--key": "home.vkey", "--peer-key": "peer.vkey", "--witness": "witness.vkey"}


def verify_command(folder: Path) -> str:
    options = (word for option, file in KEYS.items() for word in (option, str(folder / file)))
    return shlex.join(["engramgate", "verify", str(folder / BUNDLE), *options])
