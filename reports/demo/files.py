"""What the demo leaves. It is built aside, and replaces an earlier demo only once it is whole."""

import hashlib
import json
import os
import shutil
import sys
import tempfile
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from engramgate.errors import InputError
from engramgate.reports import folder as output
from engramgate.reports.audit.files import write_audit
from engramgate.reports.audit.repeat import Paths, near
from engramgate.reports.commands import command
from engramgate.reports.demo import federation as demo_federation
from engramgate.reports.demo import story as demo_story
from engramgate.reports.federation_folder import (
    AUDIT,
    BUNDLE,
    FOLDER,
    KEYS,
    PEER_BUNDLE,
    verify_command,
)
from engramgate.reports.pages import render
from engramgate.substrate import HashingEmbedder, Substrate, match_citations
from engramgate.substrate.storage.sqlite.backup import DATABASE
from engramgate.substrate.storage.sqlite.connection import is_open

MANIFEST = "demo.json"
_SCRATCH = "continued"  # not among NAMES, so it goes with the draft
NAMES = (
    "store",
    "keys",
    "bundles",
    "audits",
    "operator.vkey",
    "mcp.json",
    "report.html",
    FOLDER,
)


@dataclass(frozen=True)
class Demo:
    checks: dict[str, bool]
    kept: Path | None
    command: str


def write_demo(out: Path) -> Demo:
    output.prepare(out, (MANIFEST,))
    try:
        earlier = _earlier(out)
        with tempfile.TemporaryDirectory(dir=out, prefix=".demo-") as scratch:
            draft = Path(scratch)
            checks = _build(draft, out)
            kept = _retire(out, earlier)
            manifest = {"format_version": 1, "demo_files": _digests(draft)}
            output.save(out, {MANIFEST: json.dumps(manifest, indent=2) + "\n"})
            for name in NAMES:
                (draft / name).rename(out / name)
    except OSError as error:
        raise InputError(f"cannot write the demo to {out}: {error.strerror}") from None
    return Demo(checks, kept, verify_command(out / FOLDER))


def _build(out: Path, final: Path) -> dict[str, bool]:
    """Builds the demo in `out`. Its commands are for when it has been moved to `final`."""
    # Audiences this small would otherwise be scanned, and never reach Chroma.
    with Substrate(out / "store", embedder=HashingEmbedder(), exact_limit=0) as store:
        story, vkey = demo_story.play(store), store.vkey
        slugs = {tenant: tenant.split()[0].lower() for tenant in story.agents}
        (out / "keys").mkdir(mode=0o700)
        for agent in [*story.principals, *story.agents.values()]:
            agent.save_key(out / _key_file(slugs[agent.tenant], agent.name))
        (out / "bundles").mkdir()
        bundles = {tenant: out / "bundles" / slug for tenant, slug in slugs.items()}
        for tenant, bundle in bundles.items():
            if tenant == demo_story.SHARER:  # its private note stays closed, even to an auditor
                store.export_bundle(tenant, bundle, open_texts=[story.clause.id])
            else:
                store.export_bundle(tenant, bundle, open_all=True)
        # On a copy, so that the store that is left lists no peer and no witness, and owes nothing.
        (out / _SCRATCH).mkdir()
        store.backup(out / _SCRATCH / demo_federation.HOME)
    federation, is_matched = _federate(story, out, final / FOLDER)
    verified, audits = {}, {}
    for tenant, bundle in bundles.items():
        folder = f"audits/{slugs[tenant]}"
        others = [other for other in bundles.values() if other != bundle]
        own, *theirs = (final / each.relative_to(out) for each in (bundle, *others))
        paths = Paths(own, theirs, final / "operator.vkey")
        verified[tenant] = write_audit(bundle, vkey, out / folder, others=others, paths=paths).ok
        audits[tenant] = f"{folder}/report.html"
    sharer, *citers = bundles.values()
    matches = [match_citations(sharer, citer, vkey) for citer in citers]
    checks = story.checks() | {
        "All three bundles verify with the operator's public key alone.": all(verified.values()),
        "Each citation matches a notice in the author's log.": all(
            match.ok and match.matched for match in matches
        ),
    }
    checks |= federation.checks() | {"The two operators' bundles match.": is_matched}
    page = render(
        "demo/page.html",
        story=story,
        cast=demo_story,
        checks=checks,
        audits=audits,
        verified=verified,
        federation=federation,
        abroad=demo_federation,
        folder=near(final),
        command=command,
        verify_federation=verify_command(near(final) / FOLDER),
    )
    seats = {slugs[tenant]: agent.name for tenant, agent in story.agents.items()}
    servers = _servers(final.resolve(), seats)
    output.save(out, {"operator.vkey": vkey + "\n", "mcp.json": servers, "report.html": page})
    return checks


def _federate(
    story: demo_story.Story, draft: Path, final: Path
) -> tuple[demo_federation.Federation, bool]:
    """Plays the second part and audits it. Says too whether the two tenants' bundles match."""
    (out := draft / FOLDER).mkdir()
    federation = demo_federation.play(story, draft / _SCRATCH, out)
    output.save(out, {name: key + "\n" for name, key in federation.keys.items()})
    home, peer, witness = federation.keys.values()
    bundle, other = out / BUNDLE, out / PEER_BUNDLE
    key, peer_key, witness_key = (final / name for name in KEYS.values())
    paths = Paths(final / BUNDLE, [final / PEER_BUNDLE], key, None, [peer_key], [witness_key])
    write_audit(
        bundle,
        home,
        out / AUDIT,
        others=[other],
        peer_keys=[peer],
        witnesses=[witness],
        paths=paths,
    )
    match = match_citations(bundle, other, home, peer_keys=[peer])
    return federation, match.ok and bool(match.matched) and not match.undecided


def _key_file(slug: str, agent: str) -> str:
    return f"keys/{slug}-{agent}.key"


def _servers(out: Path, agents: dict[str, str]) -> str:
    """An MCP client has its own PATH and folder; -P keeps that folder's modules from loading."""
    serve = ["-P", "-m", "engramgate", "serve", str(out / "store"), "--key"]
    servers = {
        f"{slug}-{agent}": {
            "command": sys.executable,
            "args": [*serve, str(out / _key_file(slug, agent))],
        }
        for slug, agent in agents.items()
    }
    return json.dumps({"mcpServers": servers}, indent=2) + "\n"


def _earlier(out: Path) -> object:
    """The earlier demo's digests. Refuses a folder in which our names are someone else's."""
    try:
        digests = json.loads((out / MANIFEST).read_bytes())["demo_files"]
    except (FileNotFoundError, ValueError, LookupError, TypeError, RecursionError):
        for name in (*NAMES, MANIFEST):
            if os.path.lexists(out / name):
                raise InputError(
                    f"{out / name} was not written by the demo; move it or choose another folder"
                ) from None
        return {}
    if is_open(out / "store" / DATABASE):
        raise InputError(f"{out / 'store'} is open in another process; stop that")
    return digests


def _retire(out: Path, earlier: object) -> Path | None:
    """Deletes the earlier demo if it is as we left it, and otherwise moves it aside."""
    present = [out / name for name in NAMES if os.path.lexists(out / name)]
    if not present:
        return None
    if _digests(out) == earlier and not any(path.is_symlink() for path in present):
        for path in present:
            (shutil.rmtree if path.is_dir() else os.unlink)(path)
        return None
    kept = next(path for n in count(1) if not os.path.lexists(path := out / f"kept-{n}"))
    kept.mkdir()
    for path in present:
        path.rename(kept / path.name)
    return kept


def _digests(out: Path) -> dict[str, str]:
    paths = (path for name in NAMES for path in (out / name, *(out / name).rglob("*")))
    return {
        path.relative_to(out).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in paths
        # Merely reading a store can leave an empty lock and journal, and SQLite's shared memory.
        if path.is_file() and path.stat().st_size and path.name != f"{DATABASE}-shm"
    }
