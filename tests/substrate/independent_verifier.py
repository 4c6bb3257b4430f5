"""Verify a bundle from docs/log-format.md and docs/bundle-format.md alone.

Usage: independent_verifier.py BUNDLE VERIFIER_KEY

Checks the checkpoint, Merkle root, links, genesis, signatures, opened texts and manifest.
It does not replay who held which key or right, or check schemas or the proofs in foreign.jsonl.
"""

import base64
import hashlib
import json
import sys
from contextlib import contextmanager
from pathlib import Path

from nacl.exceptions import BadSignatureError
from nacl.signing import VerifyKey


@contextmanager
def rule(name):
    """Report a false claim or unreadable input in the block as a failure of this rule."""
    try:
        yield
    except (BadSignatureError, ValueError, LookupError, TypeError, OSError):
        sys.exit(f"failed: {name}")


def require(claim):
    if not claim:
        raise ValueError


def sha256(data):
    return hashlib.sha256(data).digest()


def canon(value):
    # Equal to RFC 8785 for ASCII keys, safe integers and no floats.
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()


def lines(data):
    *whole, rest = data.split(b"\n")
    require(not rest)
    return whole


def merkle_root(hashes):
    if len(hashes) == 1:
        return hashes[0]
    left = 1 << ((len(hashes) - 1).bit_length() - 1)
    return sha256(b"\x01" + merkle_root(hashes[:left]) + merkle_root(hashes[left:]))


def parse_vkey(vkey):
    name, key_id, encoded = vkey.split("+", 2)
    key = base64.b64decode(encoded, validate=True)
    require(len(key) == 33 and key[0] == 1)
    require(key_id == sha256(name.encode() + b"\n" + key)[:4].hex())
    return name, bytes.fromhex(key_id), key[1:]


def open_note(path, name, key_id, key):
    """Return the lines of a note's text, if the given key signed it."""
    text, signatures = path.read_bytes().split(b"\n\n", 1)
    signed = False
    for line in lines(signatures):
        dash, signer, encoded = line.decode().split(" ")
        require(dash == "\u2014")
        blob = base64.b64decode(encoded, validate=True)
        if (signer, blob[:4]) == (name, key_id):
            VerifyKey(key).verify(text + b"\n", blob[4:])
            signed = True
    require(signed)
    return text.decode().split("\n")


def verify(folder, vkey):
    with rule("checkpoint"):
        name, key_id, operator = parse_vkey(vkey)
        origin, size, root = open_note(folder / "checkpoint", name, key_id, operator)
    with rule("format"):
        leaves = lines((folder / "entries.jsonl").read_bytes())

    statements, hashes, log = [], [], None
    for seq, leaf in enumerate(leaves):
        with rule("format"):
            entry = json.loads(leaf)
            require(canon(entry) == leaf)
            statement = entry["statement"]
        with rule("sequence"):
            require(entry["chain_seq"] == seq)
        with rule("link"):
            require(entry["h_prev"] == (hashes[-1] if hashes else bytes(32)).hex())
        with rule("genesis"):
            require((statement["type"] == "genesis") == (seq == 0))
            if seq == 0:
                body = statement["body"]
                require(body["operator"] == operator.hex())
                tenant = {"name": body["name"], "scope": operator.hex(), "cause": body["cause"]}
                log = sha256(b"engramgate/qnft/v1\0" + canon(tenant)).hex()
                require(statement["log"] == log)
        with rule("log"):
            require(statement["log"] == log)
        with rule("signature"):
            message = b"engramgate/signature/v1\0" + canon(statement)
            VerifyKey(bytes.fromhex(statement["key"])).verify(message, bytes.fromhex(entry["sig"]))
        statements.append(statement)
        hashes.append(sha256(b"\0" + leaf))

    with rule("checkpoint"):
        require(hashes and origin == f"{name}/{log}" and size == str(len(hashes)))
        require(root == base64.b64encode(merkle_root(hashes)).decode())

    with rule("commitment"):
        last = -1
        for line in lines((folder / "texts.jsonl").read_bytes()):
            text = json.loads(line)
            require(text["seq"] > last)
            last = text["seq"]
            statement, salt = statements[last], bytes.fromhex(text["salt"])
            require(statement["type"] in ("write", "step") and len(salt) == 32)
            digest = sha256(b"engramgate/commitment/v1\0" + salt + canon(text["content"]))
            require(digest.hex() == statement["body"]["commitment"])

    with rule("manifest"):
        first, *rest = open_note(folder / "manifest", name, key_id, operator)
        require(first in ("engramgate bundle 1", "engramgate bundle 2"))
        expected = [f"log {origin} {size}"]
        for file in ("texts.jsonl", "foreign.jsonl"):
            expected.append(f"{file} {sha256((folder / file).read_bytes()).hex()}")
        require(rest == expected)
    return len(hashes)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    print(f"verified {verify(Path(sys.argv[1]), sys.argv[2])} entries")
