"""The RFC 9162 Merkle tree: roots, proofs and their checks.

A tree is given as `node(level, index)`, the hash of the complete subtree over leaves
`index * 2**level` to `(index + 1) * 2**level`. Everything here asks for O(log n) of those.
"""

from collections.abc import Callable, Sequence
from hashlib import sha256

Node = Callable[[int, int], bytes]
EMPTY_ROOT = sha256().digest()


def leaf_hash(leaf: bytes) -> bytes:
    return sha256(b"\0" + leaf).digest()


def _join(left: bytes, right: bytes) -> bytes:
    return sha256(b"\1" + left + right).digest()


def completed_by(index: int, leaf: bytes, node: Node) -> list[bytes]:
    """The subtrees that end at this new leaf hash, from level 0 upward."""
    hashes = [leaf]
    while index & 1:
        hashes.append(_join(node(len(hashes) - 1, index - 1), hashes[-1]))
        index >>= 1
    return hashes


class RunningRoot:
    """The root of a stream of leaf hashes, in O(log n) memory."""

    def __init__(self) -> None:
        self.size = 0
        self._latest: list[bytes] = []

    def add(self, leaf: bytes) -> None:
        hashes = completed_by(self.size, leaf, self._node)
        self._latest[: len(hashes)] = hashes
        self.size += 1

    def root(self) -> bytes:
        return root(self.size, self._node)

    def _node(self, level: int, index: int) -> bytes:
        # Both callers only ever ask for the latest complete subtree of a level.
        return self._latest[level]


def _split(size: int) -> int:
    return 1 << ((size - 1).bit_length() - 1)


def _span(start: int, end: int, node: Node) -> bytes:
    size = end - start
    if size & (size - 1) == 0:
        return node(size.bit_length() - 1, start // size)
    middle = start + _split(size)
    return _join(_span(start, middle, node), _span(middle, end, node))


def root(size: int, node: Node) -> bytes:
    return _span(0, size, node) if size else EMPTY_ROOT


def inclusion_proof(index: int, size: int, node: Node) -> list[bytes]:
    proof, start, end = [], 0, size
    while end - start > 1:
        middle = start + _split(end - start)
        if index < middle:
            proof.append(_span(middle, end, node))
            end = middle
        else:
            proof.append(_span(start, middle, node))
            start = middle
    return proof[::-1]


def consistency_proof(old: int, size: int, node: Node) -> list[bytes]:
    proof, start, end = [], 0, size
    while old != end:
        middle = start + _split(end - start)
        if old <= middle:
            proof.append(_span(middle, end, node))
            end = middle
        else:
            proof.append(_span(start, middle, node))
            start = middle
    if start:
        proof.append(_span(start, end, node))
    return proof[::-1]


def _climb(
    index: int, last: int, seed: bytes, proof: Sequence[bytes]
) -> tuple[bytes, bytes] | None:
    """Folds a proof up to (the root of all up to `seed`, the root of the whole tree)."""
    prefix = whole = seed
    for sibling in proof:
        if last == 0:
            return None
        if index & 1 or index == last:
            prefix, whole = _join(sibling, prefix), _join(sibling, whole)
            while index and not index & 1:
                index, last = index >> 1, last >> 1
        else:
            whole = _join(whole, sibling)
        index, last = index >> 1, last >> 1
    return None if last else (prefix, whole)


def is_included(index: int, size: int, leaf: bytes, proof: Sequence[bytes], top: bytes) -> bool:
    if not 0 <= index < size or any(len(each) != 32 for each in (leaf, *proof)):
        return False
    roots = _climb(index, size - 1, leaf, proof)
    return roots is not None and roots[1] == top


def is_consistent(old: int, size: int, old_top: bytes, top: bytes, proof: Sequence[bytes]) -> bool:
    if not 0 < old <= size:
        return False
    if old == size:
        return not proof and old_top == top
    path = [old_top, *proof] if old & (old - 1) == 0 else list(proof)
    if not proof or any(len(each) != 32 for each in path):
        return False
    index, last = old - 1, size - 1
    while index & 1:
        index, last = index >> 1, last >> 1
    return _climb(index, last, path[0], path[1:]) == (old_top, top)
