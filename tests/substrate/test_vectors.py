"""Public conformance vectors, and the fast code against a literal reading of the RFCs."""

import json
from base64 import b64decode
from hashlib import sha256

import pytest
import rfc8785
from hypothesis import given, settings
from hypothesis import strategies as st

from engramgate.substrate import Key, Refused
from engramgate.substrate.log import merkle
from engramgate.substrate.log.canonical import canonical, canonical_record
from engramgate.substrate.log.checkpoints import Checkpoint, VerifierKey, open_note
from engramgate.substrate.log.identity import signature_holds

pytestmark = pytest.mark.once


@pytest.fixture
def rows(shared_file):
    def read(name, count):
        lines = shared_file(f"vectors/{name}.jsonl").read_bytes().splitlines()
        assert len(lines) == count
        return [json.loads(line) for line in lines]

    return read


def running_root(leaves_hex):
    tree = merkle.RunningRoot()
    for leaf in leaves_hex:
        tree.add(merkle.leaf_hash(bytes.fromhex(leaf)))
    return tree.root()


def test_roots(rows):
    for row in rows("merkle_roots", 9):
        assert running_root(row["leaves_hex"]).hex() == row["root_hex"]


def test_inclusion(rows):
    for row in rows("merkle_inclusion", 98):
        proof = [b64decode(each) for each in row["proof"] or []]
        leaf, root = b64decode(row["leafHash"]), b64decode(row["root"])
        held = merkle.is_included(row["leafIdx"], row["treeSize"], leaf, proof, root)
        assert held != row["wantErr"], row["source"]


def test_consistency(rows):
    for row in rows("merkle_consistency", 98):
        proof = [b64decode(each) for each in row["proof"] or []]
        roots = b64decode(row["root1"]), b64decode(row["root2"])
        held = merkle.is_consistent(row["size1"], row["size2"], *roots, proof)
        assert held != row["wantErr"], row["source"]


def test_checkpoints(rows):
    for row in rows("checkpoints", 16):
        checkpoint = Checkpoint.open(row["note"], VerifierKey.parse(row["vkey"]))
        assert checkpoint.size == len(row["leaves_hex"])
        assert checkpoint.root == running_root(row["leaves_hex"])


def test_signed_note_and_every_change_to_it(rows):
    (row,) = rows("signed_note", 1)
    key, note = VerifierKey.parse(row["vkey"]), row["note"]
    assert str(key) == row["vkey"]
    assert open_note(note, key) == "This is an example message.\n"
    for at, char in enumerate(note):
        with pytest.raises(Refused):
            open_note(note[:at] + chr(ord(char) ^ 1) + note[at + 1 :], key)


def test_jcs(rows):
    for row in rows("jcs", 6):
        assert canonical(json.loads(row["input"])).hex() == row["output_hex"]


def test_ed25519(rows):
    for row in rows("ed25519", 5):
        secret, public, message, signature = (
            bytes.fromhex(row[f"{name}_hex"])
            for name in ("secret", "public", "message", "signature")
        )
        assert (Key(secret).public, Key(secret)._sign(message)) == (public.hex(), signature)
        assert signature_holds(public, message, signature)
        assert not signature_holds(public, message + b"x", signature)


@settings(derandomize=True, database=None, deadline=None)
@given(
    st.recursive(
        st.none() | st.booleans() | st.integers(0, 2**53 - 1) | st.text(),
        lambda inner: (
            st.lists(inner) | st.dictionaries(st.text(st.characters(codec="ascii")), inner)
        ),
        max_leaves=10,
    )
)
def test_the_fast_encoder_is_rfc_8785_on_what_statements_hold(value):
    assert canonical_record(value) == canonical(value) == rfc8785.dumps(value)


def literal_root(leaves):
    if len(leaves) == 1:
        return sha256(b"\0" + leaves[0]).digest()
    k = max(2**power for power in range(8) if 2**power < len(leaves))
    return sha256(b"\1" + literal_root(leaves[:k]) + literal_root(leaves[k:])).digest()


def test_every_proof_in_small_trees():
    leaves = [bytes([number]) for number in range(34)]

    def node(level, index):
        return literal_root(leaves[index << level : (index + 1) << level])

    for size in range(1, 35):
        top = literal_root(leaves[:size])
        assert merkle.root(size, node) == top == running_root(x.hex() for x in leaves[:size])
        for at in range(size):
            proof = merkle.inclusion_proof(at, size, node)
            assert merkle.is_included(at, size, node(0, at), proof, top)
            proof = merkle.consistency_proof(at + 1, size, node)
            assert merkle.is_consistent(at + 1, size, literal_root(leaves[: at + 1]), top, proof)
