import base64
import importlib
import json
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace
from typing import get_args, get_type_hints

import pytest
from msgspec.structs import fields
from nacl.signing import SigningKey
from typer.testing import CliRunner

from engramgate.cli import _app
from engramgate.substrate import HashingEmbedder, Substrate, Witness, verify_bundle, verify_log
from engramgate.substrate.log.statements import Statement

pytestmark = pytest.mark.once

SCRIPT = Path(__file__).with_name("independent_verifier.py")
with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(SCRIPT.parent)
    verifier, peer = map(importlib.import_module, ("independent_verifier", "independent_peer"))


@pytest.fixture
def bundle(tmp_path):
    with Substrate(tmp_path / "store", embedder=HashingEmbedder()) as store:
        owner = store.create_tenant("acme", principal="ada")
        source = owner.write("A cap of one year", visibility="world-public")
        citer = store.create_tenant('gl\xf6bex "\U0001f511"', principal="gil")
        citer.get(source.id)
        citer.write("Two years\n\u2028\x7f\x1f \u6771", parents=[source.id])
        citer.add_agent("aide").write("A note")
        store.export_bundle('gl\xf6bex "\U0001f511"', tmp_path / "bundle", open_all=True)
        return tmp_path / "bundle", store.vkey


def run(*arguments):
    command = [sys.executable, SCRIPT, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    return done.returncode, (done.stdout + done.stderr).strip()


def verdict(folder, vkey, **options):
    """The rule that both verifiers find broken, or None."""
    ours = verify_bundle(folder, vkey, **options)
    try:
        entries = verifier.verify(folder, vkey, **options)
    except verifier.Broken as error:
        assert (ours.ok, ours.rule) == (False, str(error)), ours
    else:
        assert (ours.ok, ours.entries) == (True, entries), ours
    return ours.rule


def swap_first_digit(field):
    def change(data):
        at = re.search(field + rb'":"?', data).end()
        return data[:at] + (b"2" if data[at : at + 1] == b"1" else b"1") + data[at + 1 :]

    return change


TAMPERINGS = [
    ("entries.jsonl", swap_first_digit(b"sig"), "signature"),
    ("entries.jsonl", swap_first_digit(b"time_ms"), "link"),
    ("entries.jsonl", lambda data: data.split(b"\n", 1)[1], "sequence"),
    ("entries.jsonl", lambda data: data.rsplit(b"\n", 2)[0] + b"\n", "checkpoint"),
    ("entries.jsonl", lambda data: b'ms":2'.join(data.rsplit(b'ms":1', 1)), "checkpoint"),
    ("checkpoint", lambda data: data.replace(b"\n5\n", b"\n4\n"), "checkpoint"),
    ("texts.jsonl", lambda data: data.replace(b"Two", b"Ten"), "commitment"),
    ("foreign.jsonl", lambda data: b"", "consent"),
    ("texts.jsonl", lambda data: b"", "manifest"),
    ("entries.jsonl", lambda data: data[:-1], "format"),
    ("entries.jsonl", lambda data: b" " + data, "format"),
    ("entries.jsonl", swap_first_digit(b"log"), "genesis"),
    ("entries.jsonl", swap_first_digit(b"operator"), "genesis"),
    ("entries.jsonl", swap_first_digit(b"seed_hex"), "actor"),
    ("checkpoint", lambda data: data.replace("\u2014".encode(), b"-"), "checkpoint"),
    ("texts.jsonl", lambda data: data + data, "commitment"),
    ("texts.jsonl", lambda data: re.sub(rb'"seq":\d+', b'"seq":0', data), "commitment"),
]


def test_it_accepts_a_bundle_and_names_each_tampering(bundle):
    folder, vkey = bundle
    assert run(folder, vkey) == (0, "verified 5 entries")
    for name, change, rule in TAMPERINGS:
        good = (folder / name).read_bytes()
        (folder / name).write_bytes(change(good))
        assert verdict(folder, vkey) == rule
        (folder / name).write_bytes(good)


def test_both_accept_the_example_of_the_specification():
    page = (SCRIPT.parents[2] / "docs/reference/formats.md").read_text(encoding="utf-8")
    entry, note = re.findall(r"```\w+\n(.*?)```", page, re.S)[:2]
    [vkey] = re.findall(r"`(engramgate/\w+\+\S+)`", page)
    leaf = verifier.canon(json.loads(entry))
    assert verify_log([leaf], vkey, checkpoint=note).ok
    name, key = verifier.parse_vkey(vkey)
    log, checkpoint = verifier.Log(key, name), verifier.Checkpoint(note.encode())
    log.add(leaf)
    log.check_prefix(checkpoint)
    checkpoint.check_signed(name, key)


def test_the_specification_names_each_type_and_field():
    page = (SCRIPT.parents[2] / "docs/reference/formats.md").read_text(encoding="utf-8")
    items = dict(re.findall(r"^- `([\w-]+)`(.*(?:\n  .*)*)", page.split("### ")[0], re.M))
    for kind in get_args(Statement):
        item = items[kind.__struct_config__.tag]
        for field in fields(get_type_hints(kind)["body"]):
            if field.name != "sealed_roles":  # which has a paragraph of its own
                assert f"`{field.name}{'' if field.required else '?'}`" in item


def test_it_trusts_only_the_given_key(bundle):
    other = SCRIPT.with_name("fixtures") / "format-1/bundle/operator.vkey"
    assert run(bundle[0], other.read_text().strip()) == (1, "failed: checkpoint")


@pytest.mark.parametrize(
    "manifest",
    sorted(SCRIPT.with_name("fixtures").glob("format-[12]*/*bundle/manifest")),
    ids=lambda path: "/".join(path.parts[-3:-1]),
)
def test_both_accept_the_bundles_of_earlier_releases(manifest):
    assert verdict(manifest.parent, manifest.with_name("operator.vkey").read_text().strip()) is None


def test_it_accepts_the_demos_federated_bundle_and_not_its_fork(tmp_path):
    assert CliRunner().invoke(_app, ["demo", "--out", str(tmp_path / "demo")]).exit_code == 0
    folder = tmp_path / "demo/federation"
    home, other, witness = (
        (folder / f"{name}.vkey").read_text().strip() for name in ("home", "peer", "witness")
    )
    keys = [home, "--peer-key", other, "--witness", witness]
    entries = (folder / "bundle/entries.jsonl").read_bytes().count(b"\n")
    assert run(folder / "bundle", *keys) == (0, f"verified {entries} entries")
    assert run(folder / "forked-bundle", *keys) == (1, "failed: witness")


def read_key(path):
    return SigningKey(bytes.fromhex(json.loads(path.read_text())["secret_hex"]))


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    """Two operators that both rotate. South has two witnesses, one of which goes down."""
    home = tmp_path_factory.mktemp("story")
    keys = {}

    def rotate(store, name):
        keys[name] = read_key(home / name.split()[0] / "operator.key")
        store.rotate_operator_key()

    with ExitStack() as stack, ExitStack() as flaky:
        north, south = (
            stack.enter_context(Substrate(home / name, embedder=HashingEmbedder()))
            for name in ("north", "south")
        )
        north.peers.add("south", south.peers.serve().url, south.vkey)
        south.peers.add("north", north.peers.serve().url, north.vkey)
        witnesses = [Witness(home / name, f"{name}.example/w") for name in ("steady", "flaky")]

        def list_witnesses():
            flaky.close()
            for witness in witnesses:
                at = flaky.enter_context(witness.serve([south.current_vkey]))
                south.witnesses.add(at.url, witness.vkey)

        list_witnesses()
        ada = north.create_tenant("acme", principal="ada")
        ada.opt_in()
        ada.federate("south")
        first = ada.write("Renewals stall without procurement", visibility="network-public")
        gil = south.create_tenant("globex", principal="gil")
        with gil.step("Why do renewals stall?") as step:
            step.search("renewals", peers=True)
            step.write("Copy the buyer on every offer")
        south.export_bundle("globex", home / "early")

        rotate(north, "north first")
        rotate(south, "south first")
        rotate(south, "south second")
        list_witnesses()
        aide = ada.add_agent("aide", roles=["sales"], may_publish=True)
        aide.rotate_key()
        second = aide.write("Invoices need an order number")
        aide.reclassify(second.id, "world-public")
        ivy = south.create_tenant("initech", principal="ivy")
        third = ivy.write("Printers jam on Mondays", visibility="world-public")
        for engram in (second, third):
            gil.get(engram.id, peers=True)
        gil.write("Three lessons", parents=[first.id, second.id, third.id])
        member = gil.add_agent("member")
        south.peers.deliver()
        south.export_bundle("globex", home / "globex", open_all=True)
        south.export_bundle("initech", home / "initech")
        north.export_bundle("acme", home / "acme")

        flaky.close()
        at = stack.enter_context(witnesses[0].serve([south.current_vkey]))
        south.witnesses.add(at.url, witnesses[0].vkey)
        north.peers.remove("south")
        assert gil.search("renewals", peers=True).partial
        assert len(south.export_bundle("globex", home / "late")) == 1

        for name, agent in {"ada": ada, "gil": gil, "member": member}.items():
            agent.save_key(home / f"{name}.key")
            keys[name] = read_key(home / f"{name}.key")
        keys |= {name: read_key(home / name / "operator.key") for name in ("north", "south")}
        return SimpleNamespace(
            home=home,
            keys=keys,
            north=north.vkey,
            south=south.vkey,
            south_now=south.current_vkey,
            witnesses=[witness.vkey for witness in witnesses],
        )


def test_both_follow_the_operators_lines(story):
    home, peers = story.home, {"peer_keys": [story.north]}
    for name in ("early", "globex", "initech", "late"):
        assert verdict(home / name, story.south, **peers) is None
        assert verdict(home / name, story.north, **peers) == "checkpoint"
    assert verdict(home / "acme", story.north) is None
    for name, rule in {"early": None, "late": "history", "initech": "checkpoint"}.items():
        since = (home / name / "checkpoint").read_text()
        assert verdict(home / "globex", story.south, since=since, **peers) == rule
    assert verdict(home / "initech", story.south_now) is None
    assert verdict(home / "globex", story.south_now, **peers) is None
    assert verdict(home / "early", story.south_now, **peers) == "succession"
    for wrong in ([], [story.south]):
        assert verdict(home / "globex", story.south, peer_keys=wrong) == "peer"


def test_both_count_a_quorum_on_the_whole_log(story, tmp_path):
    steady, flaky = story.witnesses
    stranger = Witness(tmp_path / "stranger", "steady.example/w").vkey
    for name, witnesses, quorum, rule in [
        ("early", [steady, flaky], None, None),
        ("globex", [steady, flaky], None, None),
        ("globex", [steady, flaky, stranger], 2, None),
        ("globex", [stranger], None, "witness"),
        ("late", [steady, flaky], 1, None),
        ("late", [steady, flaky], None, "witness"),
        ("late", [steady, steady, flaky], 2, "witness"),
        ("late", [flaky], None, "witness"),
    ]:
        options = {"peer_keys": [story.north], "witnesses": witnesses, "quorum": quorum}
        assert verdict(story.home / name, story.south, **options) == rule


def test_its_command_takes_every_option(story):
    command = [story.home / "late", story.south, "--peer-key", story.north]
    command += ["--since", story.home / "early/checkpoint"]
    command += [word for key in story.witnesses for word in ("--witness", key)]
    assert run(*command) == (1, "failed: witness")
    assert run(*command, "--quorum", "1")[0] == 0


class Forgery:
    """A copy of a bundle, to change and then sign again with the operator's real key."""

    def __init__(self, story, name, folder):
        self.folder, self.keys = shutil.copytree(story.home / name, folder), story.keys
        operator = "north" if name == "acme" else "south"
        self.key, self.vkey = story.keys[operator], getattr(story, operator)
        self.entries, self.foreign, self.witnessed = (
            [json.loads(line) for line in path.read_bytes().splitlines()] if path.exists() else []
            for path in (folder / f"{file}.jsonl" for file in ("entries", "foreign", "witnessed"))
        )
        self.manifest_key = None
        self.cosignatures, self.covered = "", ["texts", "foreign", "witnessed"]

    def last(self, kind):
        return [entry for entry in self.entries if entry["statement"]["type"] == kind][-1]

    def append(self, signer, kind, body, **more):
        """Add an entry by the agent of that name, or by the operator with the key of that name."""
        key, genesis = self.keys[signer], self.entries[0]["statement"]
        actor = verifier.qnft(signer, genesis["log"], "")
        if signer not in ("ada", "gil", "member"):
            actor = verifier.qnft("operator", "", genesis["body"]["operator"])
        n = sum(entry["statement"]["actor_qnft_seed_hex"] == actor for entry in self.entries) + 1
        statement = genesis | {"type": kind, "actor_qnft_seed_hex": actor, "n": n, "body": body}
        statement["key"] = peer.public(key)
        sig = peer.sign(key, verifier.tagged("signature", verifier.canon(statement)))
        self.entries.append(self.entries[0] | {"statement": statement, "sig": sig, **more})

    def read(self, served, peers, asked=True):
        body = {"op": "search", "commitment": ZERO, "step": None} | (
            {"peers": True} if asked else {}
        )
        self.append("gil", "read", body, served=served, peers=peers)

    def write(self, visibility, *parents, **more):
        body = {"commitment": ZERO, "roles": [], "parent_chain": parents, "step": None}
        self.append("member", "write", body | {"visibility_class": visibility, **more})

    def restate(self, signer, **changes):
        """Change the last statement, and sign it again."""
        statement = self.entries[-1]["statement"]
        statement |= {"key": peer.public(self.keys[signer]), **changes}
        message = verifier.tagged("signature", verifier.canon(statement))
        self.entries[-1]["sig"] = peer.sign(self.keys[signer], message)

    def id_of(self, kind):
        return verifier.statement_id(self.last(kind)["statement"])

    def tell_again(self, signer="north", **changes):
        self.append(signer, "notice", self.last("notice")["statement"]["body"] | changes)

    def succeed(self, endorser, key=None):
        """End the log in a succession, to a new key unless one is named."""
        self.key = self.keys[key] if key else SigningKey.generate()
        self.keys = self.keys | {"successor": self.key}
        successor = self.successor(endorser, self.key, self.entries[0])
        self.append("successor", "succession", {"successors": [successor]})

    def successor(self, endorser, key, genesis):
        message = verifier.endorsed(genesis["statement"]["body"]["operator"], peer.public(key))
        return {"key": peer.public(key), "endorsement": peer.sign(self.keys[endorser], message)}

    def head(self, rotated):
        """The first line of north's excerpt from before its rotation, or from after it."""
        heads = [line for line in self.foreign if "operator" in line]
        return next(line for line in heads if ("successors" in line) == rotated)

    def quoted(self, kind, rotated=False):
        rest = self.foreign[self.foreign.index(self.head(rotated)) + 1 :]
        return next(line for line in rest if f'"type":"{kind}"' in line["leaf"])

    def leave_out(self, kind, rotated=False):
        unwanted = self.quoted(kind, rotated)
        self.foreign = [line for line in self.foreign if line is not unwanted]

    def sign_again(self, record, key):
        text = record["checkpoint"].split("\n\n")[0] + "\n"
        record["checkpoint"] = peer.sign_note(text, "/".join(text.split("/")[:2]), key)

    def fork_the_peers_line(self):
        key, genesis = SigningKey.generate(), json.loads(self.quoted("genesis")["leaf"])
        head = self.head(rotated=False)
        head["successors"] = [self.successor("north first", key, genesis)]
        self.sign_again(head, key)

    def seal(self):
        hashes = []
        for seq, entry in enumerate(self.entries):
            entry |= {"chain_seq": seq, "h_prev": hashes[-1].hex() if hashes else ZERO}
            hashes.append(verifier.sha256(b"\0" + verifier.canon(entry)))
        for file in ("entries", "foreign", "witnessed"):
            data = b"".join(verifier.canon(line) + b"\n" for line in getattr(self, file))
            (self.folder / f"{file}.jsonl").write_bytes(data)
        if not self.witnessed:
            (self.folder / "witnessed.jsonl").unlink()
        name = self.vkey.split("+")[0]
        origin = f"{name}/{self.entries[0]['statement']['log']}"
        root = base64.b64encode(verifier.merkle_root(hashes)).decode()
        checkpoint = peer.sign_note(f"{origin}\n{len(hashes)}\n{root}\n", name, self.key)
        (self.folder / "checkpoint").write_bytes((checkpoint + self.cosignatures).encode())
        manifest = f"engramgate bundle 2\nlog {origin} {len(hashes)}\n"
        for path in filter(Path.exists, (self.folder / f"{file}.jsonl" for file in self.covered)):
            manifest += f"{path.name} {verifier.sha256(path.read_bytes()).hex()}\n"
        manifest = peer.sign_note(manifest, name, self.manifest_key or self.key)
        (self.folder / "manifest").write_bytes(manifest.encode())
        return self.folder


ZERO, ONE, TWO = (digit * 64 for digit in "012")
CONSENT = {"operator": ZERO, "consents": True}


def move_a_tenant_home(forgery):
    ((tenant,),) = next(entry for entry in forgery.entries if "peers" in entry)["peers"].values()
    forgery.read({tenant: [ONE]}, {ZERO: []})


def witness_out_of_order(forgery):
    forgery.witnessed.insert(0, {"checkpoint": (forgery.folder / "checkpoint").read_text()})


def grant_again(forgery, **changes):
    forgery.append(
        "gil", "grant", forgery.last("grant")["statement"]["body"] | {"key": ONE, **changes}
    )


def erase_twice(forgery):
    for _ in range(2):
        forgery.append("gil", "erasure", {"engrams": [forgery.id_of("write")]})


def quote_under_another_origin(forgery):
    head = forgery.head(rotated=False)
    head["checkpoint"] = re.sub("[0-9a-f]{64}", ONE, head["checkpoint"], count=1)
    forgery.sign_again(head, forgery.keys["north first"])


def hide_the_peer(forgery):
    forgery.witnessed.clear()
    for entry in forgery.entries:
        entry.pop("peers", None)


FORGERIES = {
    "nothing": ("globex", None, lambda f: None),
    "a principal consents": ("globex", None, lambda f: f.append("gil", "federation", CONSENT)),
    "a member consents": ("globex", "rights", lambda f: f.append("member", "federation", CONSENT)),
    "the operator consents": (
        "globex",
        "rights",
        lambda f: f.append("south", "federation", CONSENT),
    ),
    "a member publishes": ("globex", "rights", lambda f: f.write("world-public")),
    "a parent unserved": ("globex", "parent", lambda f: f.write("private", ONE)),
    "a parent twice": (
        "globex",
        "parent",
        lambda f: (f.write("private"), f.write("private", *[f.id_of("write")] * 2)),
    ),
    "a secret parent": (
        "globex",
        "parent",
        lambda f: (f.write("private", no_read=True), f.write("private", f.id_of("write"))),
    ),
    "roles unopened": ("globex", "roles", lambda f: f.write("tenant-shared", sealed_roles=ONE)),
    "an unknown field": ("globex", "format", lambda f: f.write("private", more=1)),
    "another log's entry": ("globex", "log", lambda f: f.restate("gil", log=ONE)),
    "a counter that skips": ("globex", "counter", lambda f: f.restate("gil", n=99)),
    "a second genesis": ("globex", "genesis", lambda f: f.entries.append(dict(f.entries[0]))),
    "an answer to no read": ("globex", "served", lambda f: f.entries[-1].update(served={})),
    "a size too many": ("globex", "served", lambda f: f.last("read")["sizes"].append(1)),
    "its own engram as a peer's": (
        "globex",
        "served",
        lambda f: f.read({ONE: [f.id_of("write")]}, {ZERO: [ONE]}),
    ),
    "a succession by the old key": (
        "acme",
        "key",
        lambda f: (f.succeed("north"), f.restate("north")),
    ),
    "a quoted entry of no kind": ("globex", "format", lambda f: f.quoted("policy").pop("kind")),
    "a name twice": ("globex", "actor", lambda f: grant_again(f, cause="another")),
    "no principal left": ("globex", "rights", lambda f: grant_again(f, name="gil")),
    "an erasure twice": ("globex", "engram", erase_twice),
    "an excerpt of another origin": ("globex", "proof", quote_under_another_origin),
    "a new notice": ("acme", None, lambda f: f.tell_again(by_engram=ONE)),
    "a notice twice": ("acme", "notice", lambda f: f.tell_again(by_seq=99)),
    "a notice of nothing": ("acme", "engram", lambda f: f.tell_again(by_engram=ONE, cited=[ONE])),
    "a notice by the old key": (
        "acme",
        "key",
        lambda f: f.tell_again("north first", by_engram=ONE),
    ),
    "a successor": ("acme", None, lambda f: f.succeed("north")),
    "a successor of the old key": ("acme", "succession", lambda f: f.succeed("north first")),
    "the first key again": ("acme", "key", lambda f: f.succeed("north", "north first")),
    "sealed by the old key": (
        "acme",
        "checkpoint",
        lambda f: vars(f).update(key=f.keys["north first"]),
    ),
    "a read of a peer": ("globex", None, lambda f: f.read({ONE: [TWO]}, {ZERO: [ONE], TWO: None})),
    "a peer unasked": ("globex", "served", lambda f: f.read({}, {ZERO: []}, asked=False)),
    "a peer's tenant unserved": ("globex", "served", lambda f: f.read({}, {ZERO: [ONE]})),
    "a tenant of two peers": (
        "globex",
        "served",
        lambda f: f.read({ONE: [TWO]}, {ZERO: [ONE], TWO: [ONE]}),
    ),
    "an engram that moves": (
        "globex",
        "served",
        lambda f: [f.read({t: [ZERO]}, {}) for t in (ONE, TWO)],
    ),
    "a tenant that moves": ("globex", "served", move_a_tenant_home),
    "a peer's tenant as its own": ("globex", "consent", hide_the_peer),
    "no consent": ("globex", "consent", lambda f: f.leave_out("federation")),
    "no consent, though world-public": (
        "globex",
        "consent",
        lambda f: f.leave_out("federation", True),
    ),
    "no opt-in": ("globex", "consent", lambda f: f.leave_out("policy")),
    "no grant": ("globex", "proof", lambda f: f.leave_out("grant", True)),
    "no rotation": ("globex", "proof", lambda f: f.leave_out("rotation", True)),
    "no promotion": ("globex", "consent", lambda f: f.leave_out("reclassification", True)),
    "a false proof": ("globex", "proof", lambda f: f.quoted("policy")["proof"].reverse()),
    "an excerpt by the reader": ("globex", "proof", lambda f: f.sign_again(f.head(False), f.key)),
    "an excerpt by the old key": (
        "globex",
        "proof",
        lambda f: f.sign_again(f.head(True), f.keys["north first"]),
    ),
    "a peer's line left out": ("globex", "proof", lambda f: f.head(True).pop("successors")),
    "a peer's key unendorsed": (
        "globex",
        "peer",
        lambda f: f.head(True)["successors"][0].update(key=ONE),
    ),
    "two lines of a peer": ("globex", None, Forgery.fork_the_peers_line),
    "a rewrite of what was witnessed": (
        "globex",
        "history",
        lambda f: f.entries[1].update(time_ms=1),
    ),
    "witnessed out of order": ("globex", "history", witness_out_of_order),
    "every excerpt twice": ("globex", "proof", lambda f: f.foreign.extend(f.foreign[:])),
    "a manifest by the old key": (
        "globex",
        "manifest",
        lambda f: vars(f).update(manifest_key=f.keys["south first"]),
    ),
    "witnessed outside the manifest": ("globex", "manifest", lambda f: f.covered.pop()),
}


@pytest.mark.parametrize("what", FORGERIES)
def test_both_name_what_the_operator_forged(story, tmp_path, what):
    name, rule, change = FORGERIES[what]
    forgery = Forgery(story, name, tmp_path / "forged")
    change(forgery)
    assert verdict(forgery.seal(), forgery.vkey, peer_keys=[story.north]) == rule


def test_both_see_a_fork_only_by_a_checkpoint_or_a_witness(story, tmp_path):
    early, real = ((story.home / name / "checkpoint").read_text() for name in ("early", "globex"))
    fork = Forgery(story, "globex", tmp_path / "fork")
    fork.entries.pop()
    fork.append("gil", "policy", {"opted_in": True})
    fork.witnessed = [line for line in fork.witnessed if line["checkpoint"][:120] != real[:120]]

    def check(**options):
        return verdict(fork.seal(), story.south, peer_keys=[story.north], **options)

    assert fork.witnessed
    assert check() is check(since=early) is None
    assert check(since=real) == "history"
    assert check(witnesses=story.witnesses, quorum=1) == "witness"
    fork.cosignatures = "".join(real.splitlines(keepends=True)[5:])
    assert check() is None
    assert check(witnesses=story.witnesses, quorum=1) == "witness"


def test_both_refuse_a_false_cosignature_on_a_prefix(story, tmp_path):
    forgery = Forgery(story, "globex", tmp_path / "forged")
    forgery.cosignatures = "".join((forgery.folder / "checkpoint").read_text().splitlines(True)[5:])
    options = {"peer_keys": [story.north], "witnesses": story.witnesses}
    assert verdict(forgery.seal(), story.south, **options) is None
    rest, _, _ = forgery.witnessed[0]["checkpoint"].rpartition("\u2014")
    forgery.witnessed[0]["checkpoint"] = rest + forgery.cosignatures.splitlines(True)[0]
    assert verdict(forgery.seal(), story.south, **options) == "witness"


def test_both_need_the_new_key_to_see_a_thief_of_the_old_one(story, tmp_path):
    theft = Forgery(story, "early", tmp_path / "theft")
    theft.succeed("south first")
    folder, peers = theft.seal(), {"peer_keys": [story.north]}
    assert verdict(folder, story.south, **peers) is None
    assert verdict(folder, story.south_now, **peers) == "succession"
    since = (story.home / "globex/checkpoint").read_text()
    assert verdict(folder, story.south, since=since, **peers) == "checkpoint"
