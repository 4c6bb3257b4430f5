"""Verify a bundle from docs/reference/formats.md alone.

It checks the schemas, the tree, who held which key and right, the operator's line, excerpts,
consent, notices, opened texts, the manifest and cosignatures. It leaves out the rules `step` and
`kept`, and who within a tenant may read an engram. It does not compare two bundles.
"""

import argparse
import base64
import hashlib
import json
import re
import sys
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import rfc8785
from nacl.exceptions import BadSignatureError
from nacl.signing import VerifyKey

canon = rfc8785.dumps
PUBLIC = ("network-public", "world-public")
OPERATORS = ("succession", "expiry", "reembedding", "notice", "roles", "resemblance")
PRINCIPALS = ("grant", "policy", "federation", "tenant-erasure", "keeper", "retention", "hold")


class Broken(Exception):
    """Its argument is the name of a rule."""


@contextmanager
def rule(name):
    """Report a false claim or unreadable input in the block as a failure of this rule."""
    try:
        yield
    except (BadSignatureError, ValueError, LookupError, TypeError, OSError) as error:
        raise Broken(name) from error


def require(claim):
    if not claim:
        raise ValueError


# Schemas. A shape is a type, a pattern, a test, a list of one shape, a dict or a tuple of choices.


def fits(value, shape):
    if isinstance(shape, dict):
        return (
            type(value) is dict
            and value.keys() <= {name.rstrip("?") for name in shape}
            and all(
                fits(value[field], part) if (field := name.rstrip("?")) in value else field != name
                for name, part in shape.items()
            )
        )
    if isinstance(shape, list):
        return type(value) is list and all(fits(item, shape[0]) for item in value)
    if isinstance(shape, tuple):
        return any(fits(value, choice) for choice in shape)
    if isinstance(shape, re.Pattern):
        return type(value) is str and bool(shape.fullmatch(value))
    if isinstance(shape, type):
        return type(value) is shape
    return shape(value) if callable(shape) else type(value) is type(shape) and value == shape


def by_id(shape):
    return lambda value: (
        type(value) is dict
        and fits([*value], [ID])
        and all(fits(item, shape) for item in value.values())
    )


def count(value):
    return type(value) is int and 0 <= value < 2**53


ID, SIG = re.compile("[0-9a-f]{64}"), re.compile("[0-9a-f]{128}")
CLASS = ("private", "tenant-shared", *PUBLIC)
OP = re.compile(
    "search|get|lineage|origins|list|fact|history|note|versions|facts|context|citations"
    "|policies|holds|resemblances"
)
ROLES = {"roles": [str], "sealed_roles?": ID}
SUCCESSORS = [{"key": ID, "endorsement": SIG}]
QUOTED = {"kind": "entry", "leaf": str, "proof": [ID]}
BODIES = {
    "genesis": {"name": str, "cause": str, "operator": ID, "principal": str},
    "grant": {"name": str, "cause": str, "key": ID, "may_publish": bool, **ROLES}
    | {"tier": ("principal", "internal", "member")},
    "rotation": {"key": ID},
    "revocation": {"agent": ID},
    "policy": {"opted_in": bool},
    "federation": {"operator": ID, "consents": bool},
    "succession": {"successors": lambda line: fits(line, SUCCESSORS) and 0 < len(line) <= 1000},
    "step": {"commitment": ID, "previous": (ID, None), "cause?": ID},
    "read": {"op": OP, "commitment": ID, "step": (ID, None), "peers?": True},
    "write": {"commitment": ID, "visibility_class": CLASS, "parent_chain": [ID], **ROLES}
    | {"step": (ID, None)}
    | dict.fromkeys(("no_read?", "author_only?", "permanent?", "independent?"), True),
    "reclassification": {"engram": ID, "visibility_class": CLASS, **ROLES},
    "erasure": {"engrams": [ID], "steps?": [ID]},
    "tenant-erasure": {},
    "keeper": {"agent": ID},
    "retention": {"visibility_class": CLASS, "days": (count, None)},
    "hold": {"engrams": [ID], "held": bool},
    "expiry": {"engrams": [ID]},
    "reembedding": {"embedder": str, "dimensions": count, "done": bool},
    "notice": {"cited": [ID], "by_log": ID, "by_seq": count, "by_actor": ID, "by_engram": ID}
    | {"by_step": (ID, None), "by_operator?": ID},
    "roles": {"names": [str], "salt": ID},
    "resemblance": {"engram": ID, "originals": [ID]},
}
LEAF = {
    "chain_seq": count,
    "h_prev": ID,
    "time_ms": int,
    "statement": {"v": 1, "log": ID, "type": str, "actor_qnft_seed_hex": ID}
    | {"key": ID, "n": count, "body": dict},
    "sig": SIG,
    "served?": by_id([ID]),
    "sizes?": [count],
    "peers?": by_id(([ID], None)),
}


# Hashes, signatures and trees


def sha256(data):
    return hashlib.sha256(data).digest()


def tagged(tag, data):
    return f"engramgate/{tag}/v1\0".encode() + data


def qnft(name, scope, cause):
    return sha256(tagged("qnft", canon({"name": name, "scope": scope, "cause": cause}))).hex()


def statement_id(statement):
    return sha256(tagged("statement-id", canon(statement))).hex()


def commitment(salt, content):
    require(fits(salt, ID))
    return sha256(tagged("commitment", bytes.fromhex(salt) + canon(content))).hex()


def check_signature(key, message, signature):
    VerifyKey(bytes.fromhex(key)).verify(message, bytes.fromhex(signature))


def endorsed(first, key):
    return tagged("successor", canon({"operator": qnft("operator", "", first), "key": key}))


def extend_line(line, successors):
    """The keys of a line, and then those of its successors, if each is endorsed and new."""
    line = list(line)
    for successor in successors:
        check_signature(line[-1], endorsed(line[0], successor["key"]), successor["endorsement"])
        require(successor["key"] not in line)
        line.append(successor["key"])
    return line


def split(size):
    return 1 << ((size - 1).bit_length() - 1)


def node(left, right):
    return sha256(b"\x01" + left + right)


def merkle_root(hashes):
    if len(hashes) == 1:
        return hashes[0]
    left = split(len(hashes))
    return node(merkle_root(hashes[:left]), merkle_root(hashes[left:]))


def root_from(leaf_hash, index, size, proof):
    """The root that an inclusion proof leads to."""
    require(index < size)
    if size == 1:
        require(not proof)
        return leaf_hash
    left, sibling = split(size), bytes.fromhex(proof[-1])
    if index < left:
        return node(root_from(leaf_hash, index, left, proof[:-1]), sibling)
    return node(sibling, root_from(leaf_hash, index - left, size - left, proof[:-1]))


# Notes


def lines(data):
    *whole, rest = data.split(b"\n")
    require(not rest)
    return whole


def operator_name(first):
    return f"engramgate/{first[:16]}"


def key_id(name, key, kind=b"\x01"):
    return sha256(name.encode() + b"\n" + kind + bytes.fromhex(key))[:4]


def parse_vkey(vkey, kind=b"\x01"):
    name, given_id, encoded = vkey.strip().split("+", 2)
    key = base64.b64decode(encoded, validate=True)
    require(len(key) == 33 and key[:1] == kind)
    require(given_id == key_id(name, key[1:].hex(), kind).hex())
    return name, key[1:].hex()


class Note:
    def __init__(self, data):
        require(len(data) <= 2**18)
        text, signatures = data.split(b"\n\n", 1)
        self.text, self.lines, self.signatures = text + b"\n", text.decode().split("\n"), []
        for line in lines(signatures):
            dash, signer, encoded = line.decode().split(" ")
            require(dash == "\u2014")
            self.signatures.append((signer, base64.b64decode(encoded, validate=True)))

    def under(self, name, key, kind=b"\x01"):
        wanted = (name, key_id(name, key, kind))
        return [blob[4:] for signer, blob in self.signatures if (signer, blob[:4]) == wanted]

    def check_signed(self, name, *keys):
        """One of the keys signed it, and no line under any of them is false."""
        found = [(key, signature) for key in keys for signature in self.under(name, key)]
        require(found)
        for key, signature in found:
            check_signature(key, self.text, signature.hex())

    def cosigners(self, witnesses):
        """The keys of those witnesses that cosigned it. A false cosignature raises."""
        found = [(key, blob) for name, key in witnesses for blob in self.under(name, key, b"\x04")]
        for key, blob in found:
            head = f"cosignature/v1\ntime {int.from_bytes(blob[:8], 'big')}\n"
            check_signature(key, head.encode() + self.text, blob[8:].hex())
        return {key for key, _ in found}


class Checkpoint(Note):
    def __init__(self, data):
        super().__init__(data)
        self.origin, size, root = self.lines
        require(re.fullmatch("[1-9][0-9]*", size))
        self.size, self.root = int(size), base64.b64decode(root, validate=True)


# A log's rules


class Log:
    """The state of a tenant's log, or of an excerpt, after the entries that were added."""

    def __init__(self, trusted, name, excerpt=False):
        self.trusted, self.name, self.excerpt = trusted, name, excerpt
        self.id, self.line, self.seq, self.hashes, self.statements = None, [], -1, [], []
        self.agents, self.keys, self.counters, self.sealed = {}, set(), defaultdict(int), set()
        self.engrams, self.opted_in, self.consents, self.told = {}, False, {}, set()
        self.owners, self.operators, self.served, self.cited = {}, {}, defaultdict(set), set()

    @property
    def origin(self):
        return f"{self.name}/{self.id}"

    def is_open(self, engram, operator):
        """Is it open to the other tenants of this operator, which may be a peer?"""
        engram = self.engrams[engram]
        return (
            not engram.erased
            and engram.visibility in (PUBLIC if self.opted_in else PUBLIC[1:])
            and (operator == self.line[0] or self.consents.get(operator, False))
        )

    def add(self, leaf):
        with rule("format"):
            entry = json.loads(leaf)
            require(len(leaf) <= 2**21 and fits(entry, LEAF) and canon(entry) == leaf)
            statement = entry["statement"]
            kind, actor, body = (statement[f] for f in ("type", "actor_qnft_seed_hex", "body"))
            require(fits(body, BODIES[kind]))
        follows = entry["chain_seq"] == self.seq + 1
        with rule("sequence"):
            require(follows or (self.excerpt and entry["chain_seq"] > self.seq >= 0))
        with rule("link"):
            before = self.hashes[-1] if self.hashes else bytes(32)
            require(not follows or entry["h_prev"] == before.hex())
        with rule("genesis"):
            require((kind == "genesis") == (self.seq < 0))
            if kind == "genesis":
                self.found(statement, body)
        with rule("log"):
            require(statement["log"] == self.id)
        by_operator = actor == qnft("operator", "", self.line[0])
        with rule("actor"):
            agent = None if by_operator else self.agents[actor]
        with rule("key"):
            if kind == "succession" and by_operator:
                require(statement["key"] == body["successors"][-1]["key"])
            else:
                require(statement["key"] == (agent.key if agent else self.line[-1]))
        with rule("signature"):
            check_signature(statement["key"], tagged("signature", canon(statement)), entry["sig"])
        with rule("counter"):
            skipped = statement["n"] - self.counters[actor] - 1
            require(skipped == 0 or (self.excerpt and skipped > 0))
        with rule("rights"):
            require(by_operator == (kind in OPERATORS))
            require(by_operator or self.may(agent, actor, kind, body))
        with rule("roles"):
            if "sealed_roles" in body and not self.excerpt:
                require(body["sealed_roles"] in self.sealed and not body["roles"])
        with rule("served"):
            self.note_served(entry, actor, kind, body)
        self.apply(statement, actor, kind, body)
        if kind in ("grant", "revocation") and not self.excerpt:
            with rule("rights"):
                require(any(other.principal and other.key for other in self.agents.values()))
        self.seq, self.counters[actor] = entry["chain_seq"], statement["n"]
        self.hashes.append(sha256(b"\0" + leaf))
        self.statements.append(statement)

    def found(self, statement, body):
        first = body["operator"]
        require(first == self.trusted or operator_name(first) == self.name)
        self.id, self.line = qnft(body["name"], first, body["cause"]), [first]
        require(statement["log"] == self.id)
        self.keys.add(first)
        self.register(body["principal"], "", statement["key"], "principal", True)

    def register(self, name, cause, key, tier, may_publish):
        agent = qnft(name, self.id, cause)
        with rule("actor"):
            require(all(other.name != name for who, other in self.agents.items() if who != agent))
        if agent not in self.agents or self.agents[agent].key != key:
            self.claim(key)
        principal = tier == "principal"
        self.agents[agent] = SimpleNamespace(
            name=name, key=key, principal=principal, publishes=may_publish or principal
        )

    def claim(self, key):
        with rule("key"):
            require(key not in self.keys)
        self.keys.add(key)

    def may(self, agent, actor, kind, body):
        if agent.principal:
            return True
        if kind == "revocation":
            return body["agent"] == actor
        if kind == "erasure":
            return all(self.own(id).author == actor for id in body["engrams"])
        if kind in ("write", "reclassification") and body["visibility_class"] in PUBLIC:
            return agent.publishes
        if kind == "reclassification":
            return agent.publishes or self.own(body["engram"]).author == actor
        return kind not in PRINCIPALS

    def own(self, engram):
        with rule("engram"):
            require(not self.engrams[engram].erased)
            return self.engrams[engram]

    def note_served(self, entry, actor, kind, body):
        require(("served" in entry) == (kind == "read"))
        served, peers = entry.get("served", {}), entry.get("peers", {})
        others = served.keys() - {self.id}
        require("sizes" not in entry or (kind == "read" and len(entry["sizes"]) == len(others)))
        require("peers" not in entry or "peers" in body)
        under = [(tenant, peer) for peer, tenants in peers.items() for tenant in tenants or ()]
        operators = dict(under)
        require(len(operators) == len(under) and operators.keys() <= others)
        for tenant, engrams in served.items():
            operator = operators.get(tenant)
            require(self.operators.setdefault(tenant, operator) == operator)
            for engram in engrams:
                require((engram in self.engrams) == (tenant == self.id))
                require(self.owners.setdefault(engram, tenant) == tenant)
            self.served[actor].update(engrams)

    def apply(self, statement, actor, kind, body):
        if kind == "grant":
            self.register(*(body[f] for f in ("name", "cause", "key", "tier", "may_publish")))
        elif kind == "rotation":
            self.claim(body["key"])
            self.agents[actor].key = body["key"]
        elif kind == "revocation":
            with rule("actor"):
                self.agents[body["agent"]].key = None
        elif kind == "policy":
            self.opted_in = body["opted_in"]
        elif kind == "federation":
            self.consents[body["operator"]] = body["consents"]
        elif kind == "succession":
            for successor in body["successors"]:
                self.claim(successor["key"])
            with rule("succession"):
                self.line = extend_line(self.line, body["successors"])
        elif kind == "roles":
            self.sealed.add(commitment(body["salt"], body["names"]))
        elif kind == "write":
            self.write(statement_id(statement), actor, body)
        elif kind == "reclassification":
            self.own(body["engram"]).visibility = body["visibility_class"]
        elif kind in ("erasure", "expiry"):
            for engram in body["engrams"]:
                self.own(engram).erased = True
        elif kind == "tenant-erasure":
            for engram in self.engrams.values():
                engram.erased = True
        elif kind == "notice":
            with rule("engram"):
                require(set(body["cited"]) <= self.engrams.keys())
            if "by_operator" in body:
                with rule("notice"):
                    require((body["by_log"], body["by_engram"]) not in self.told)
                self.told.add((body["by_log"], body["by_engram"]))

    def write(self, engram, actor, body):
        parents = [] if self.excerpt else body["parent_chain"]
        with rule("parent"):
            require(len(set(parents)) == len(parents))
            for parent in parents:
                own = self.engrams.get(parent)
                require(parent in self.served[actor] or (own and own.author == actor))
                require(not (own and own.no_read))
        self.cited.update(parent for parent in parents if parent not in self.engrams)
        self.engrams[engram] = SimpleNamespace(
            author=actor,
            visibility=body["visibility_class"],
            commitment=body["commitment"],
            no_read="no_read" in body,
            erased=False,
        )

    def check_prefix(self, earlier):
        with rule("history"):
            require(earlier.origin == self.origin and earlier.size <= len(self.hashes))
            require(earlier.root == merkle_root(self.hashes[: earlier.size]))


class Excerpt(Log):
    """Some entries of another tenant's log, under this line of keys, shown to this operator."""

    def __init__(self, line, note, entries, reader):
        super().__init__(line[0], operator_name(line[0]), excerpt=True)
        self.checkpoint, self.was_open = Checkpoint(note.encode()), set()
        self.checkpoint.check_signed(self.name, line[-1])
        size = self.checkpoint.size
        for entry in entries:
            try:
                self.add(entry["leaf"].encode())
            except Broken as error:
                raise ValueError from error
            root = root_from(self.hashes[-1], self.seq, size, entry["proof"])
            require(root == self.checkpoint.root)
            self.was_open.update(id for id in self.engrams if self.is_open(id, reader))
        require(self.line[0] == line[0] and self.checkpoint.origin == self.origin)


# A bundle's rules


def read_excerpts(data, log, peer_keys):
    groups = []
    head = {"kind": "log", "checkpoint": str, "operator?": ID, "successors?": SUCCESSORS}
    with rule("format"):
        for record in map(json.loads, lines(data)):
            if fits(record, head):
                groups.append((record, []))
            else:
                require(fits(record, QUOTED))
                groups[-1][1].append(record)
    with rule("proof"):
        require(len(groups) <= len(log.cited))
    for record, entries in groups:
        line = log.line
        with rule("peer"):
            if first := record.get("operator"):
                require(first in peer_keys and first != log.line[0])
                line = extend_line([first], record.get("successors", ()))
        with rule("proof"):
            excerpt = Excerpt(line, record["checkpoint"], entries, log.line[0])
        yield excerpt


def check_consent(log, excerpts):
    shown = {(id, part.id, part.line[0]) for part in excerpts for id in part.was_open}
    for parent in log.cited:
        owner = log.owners[parent]
        require((parent, owner, log.operators[owner] or log.line[0]) in shown)


def check_texts(data, log):
    last = -1
    for text in map(json.loads, lines(data)):
        require(fits(text, {"content": dict, "salt": ID, "seq": count}) and text["seq"] > last)
        last = text["seq"]
        statement = log.statements[last]
        require(statement["type"] in ("write", "step"))
        require(commitment(text["salt"], text["content"]) == statement["body"]["commitment"])


def verify(folder, vkey, since=None, peer_keys=(), witnesses=(), quorum=None):
    """Return the number of entries, or raise Broken."""
    with rule("checkpoint"):
        name, trusted = parse_vkey(vkey)
        checkpoint = Checkpoint((folder / "checkpoint").read_bytes())
        require(any(signer == name for signer, _ in checkpoint.signatures))
        if checkpoint.under(name, trusted):
            checkpoint.check_signed(name, trusted)
    log = Log(trusted, name)
    with rule("format"):
        for leaf in lines((folder / "entries.jsonl").read_bytes()):
            log.add(leaf)
    with rule("succession"):
        require(trusted in log.line or not log.line)
    with rule("checkpoint"):
        checkpoint.check_signed(name, log.line[-1])
        require((checkpoint.origin, checkpoint.size) == (log.origin, len(log.hashes)))
        require(checkpoint.root == merkle_root(log.hashes))
        if since is not None:
            held = Checkpoint(since.encode())
            held.check_signed(name, *log.line)
            require(held.origin == log.origin)
            log.check_prefix(held)

    covered, earlier = ["texts.jsonl", "foreign.jsonl"], []
    with rule("commitment"):
        check_texts((folder / "texts.jsonl").read_bytes(), log)
    if (folder / "witnessed.jsonl").exists():
        covered.append("witnessed.jsonl")
        with rule("format"):
            for record in map(json.loads, lines((folder / "witnessed.jsonl").read_bytes())):
                require(fits(record, {"checkpoint": str}))
                earlier.append(Checkpoint(record["checkpoint"].encode()))
                log.check_prefix(earlier[-1])
        sizes = [note.size for note in earlier]
        with rule("history"):
            require(sizes == sorted(sizes))
    with rule("peer"):
        peers = {parse_vkey(key)[1] for key in peer_keys}
    with rule("format"):
        excerpts = list(read_excerpts((folder / "foreign.jsonl").read_bytes(), log, peers))
    with rule("consent"):
        check_consent(log, excerpts)

    with rule("manifest"):
        manifest = Note((folder / "manifest").read_bytes())
        manifest.check_signed(name, log.line[-1])
        first, *rest = manifest.lines
        require(first in ("engramgate bundle 1", "engramgate bundle 2"))
        digests = [f"{file} {sha256((folder / file).read_bytes()).hex()}" for file in covered]
        require(rest == [f"log {log.origin} {checkpoint.size}", *digests])

    with rule("witness"):
        given = {parse_vkey(key, b"\x04") for key in witnesses}
        for note in earlier:
            note.cosigners(given)
        needed = len({key for _, key in given}) if quorum is None else quorum
        require(len(checkpoint.cosigners(given)) >= needed)
    return checkpoint.size


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the bundle")
    parser.add_argument("vkey", help="the operator's verifier key; no key here is a file's name")
    parser.add_argument("--since", type=lambda path: Path(path).read_bytes().decode())
    parser.add_argument("--peer-key", dest="peer_keys", action="append", default=[])
    parser.add_argument("--witness", dest="witnesses", action="append", default=[])
    parser.add_argument("--quorum", type=int)
    try:
        print(f"verified {verify(**vars(parser.parse_args()))} entries")
    except Broken as error:
        sys.exit(f"failed: {error}")


if __name__ == "__main__":
    main()
