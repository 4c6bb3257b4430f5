"""The command that repeats an audit, from the folder where it was run."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from engramgate.reports.audit.record import Audit, Folder
from engramgate.reports.commands import command


@dataclass(frozen=True)
class Paths:
    """Where an audit's bundles are, and the files that its keys and its checkpoint came from."""

    bundle: Folder
    others: Sequence[Folder] = ()
    key: Path | None = None
    since: Path | None = None
    peer_keys: Sequence[Path] = ()
    witnesses: Sequence[Path] = ()


def repeat(audit: Audit, paths: Paths) -> tuple[str, dict[str, str]]:
    """The command, and by file name what the reader must save before it runs."""
    since = [] if audit.since is None else [audit.since]
    options = (
        ("--key", "operator.vkey", [audit.vkey], [paths.key] if paths.key else []),
        ("--since", "earlier.checkpoint", since, [paths.since] if paths.since else []),
        ("--peer-key", "peer.vkey", audit.peer_keys, paths.peer_keys),
        ("--witness", "witness.vkey", audit.witnesses, paths.witnesses),
    )
    words: list[str | Path] = ["audit", near(paths.bundle)]
    unsaved: dict[str, str] = {}
    for option, name, texts, files in options:
        if not files or any(file.is_fifo() for file in files):  # a pipe is read only once
            numbered = (name.replace(".", f"-{n}.") for n in range(1, len(texts) + 1))
            names = [name] if len(texts) == 1 else list(numbered)
            unsaved |= dict(zip(names, texts, strict=True))
            files = list(map(Path, names))
        words += [word for file in files for word in (option, near(file))]
    words += [word for other in paths.others for word in ("--with", near(other))]
    if audit.quorum < len(audit.witnesses):
        words += ["--quorum", str(audit.quorum)]
    return command(*words), unsaved


def near(given: Folder) -> Path:
    """The page goes to strangers, so it leaves out the folders that a path shares with this one."""
    if not (path := Path(given)).is_absolute():
        return path
    real = Path(os.path.realpath(path))
    is_related = real.parts[:2] == Path.cwd().parts[:2]
    return Path(os.path.relpath(real)) if is_related else path
