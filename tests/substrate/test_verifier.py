import pytest

from engramgate import InputError
from engramgate.substrate import HashingEmbedder, Substrate, verify_log
from engramgate.substrate.log.checkpoints import VerifierKey
from engramgate.substrate.log.identity import Key


@pytest.fixture
def leaves(store, acme, globex):
    acme.write("the original insight", visibility="network-public")
    with globex.step("the reasoning") as step:
        step.search("the query")
        step.write("the conclusion", source="the source")
    return list(store.export_log("globex"))


def test_no_text_stands_in_a_log(store, leaves):
    assert b"the " not in b"".join([*leaves, *store.export_log("acme")])


def test_every_changed_byte_is_caught(store, leaves):
    checkpoint = store.checkpoint("globex")
    assert verify_log(leaves, store.vkey, checkpoint=checkpoint)
    for seq, leaf in enumerate(leaves):
        for at in range(len(leaf)):
            changed = leaf[:at] + bytes([leaf[at] ^ 1]) + leaf[at + 1 :]
            log = [*leaves[:seq], changed, *leaves[seq + 1 :]]
            assert not verify_log(log, store.vkey, checkpoint=checkpoint), (seq, at)


@pytest.mark.parametrize(
    ("change", "seq", "rule"),
    [
        (lambda log: [log[0], *log[2:]], 1, "sequence"),
        (lambda log: [*log, log[-1]], 4, "sequence"),
        (lambda log: [log[0], log[2], log[1], log[3]], 1, "sequence"),
        (lambda log: [log[0], log[1].replace(b'"time_ms":1', b'"time_ms":2'), log[2]], 2, "link"),
        (lambda log: [log[0], log[1].replace(b":", b": ", 1)], 1, "format"),
        (lambda log: [b"[" * 100_000], 0, "format"),
        (lambda log: [b'{"statement":{"body":' + b"[" * 100_000], 0, "format"),
        (lambda log: [], None, "genesis"),
    ],
)
def test_the_first_bad_entry_is_named(store, leaves, change, seq, rule):
    verdict = verify_log(change(leaves), store.vkey)
    assert (verdict.ok, verdict.seq, verdict.rule) == (False, seq, rule)


def test_a_cut_shows_only_against_a_checkpoint(store, leaves):
    alone = verify_log(leaves[:-1], store.vkey)
    assert (alone.ok, alone.history) == (True, "unknown")
    assert "unknown" in str(alone)
    held = store.checkpoint("globex")
    assert "cut" in verify_log(leaves[:-1], store.vkey, since=held).reason
    assert verify_log(leaves[:-1], store.vkey, checkpoint=held).rule == "checkpoint"
    assert verify_log(leaves, store.vkey, since=held).history == "consistent"
    assert verify_log(leaves, store.vkey, since=store.checkpoint("acme")).rule == "checkpoint"


def test_a_real_fork_shows_against_a_held_checkpoint(tmp_path):
    with Substrate(tmp_path / "a", embedder=HashingEmbedder()) as store:
        key = store.create_tenant("acme").key
        store.backup(tmp_path / "b")
    with Substrate(tmp_path / "a") as one, Substrate(tmp_path / "b") as two:
        one.agent("acme", "principal", key).write("one history")
        two.agent("acme", "principal", key).write_many(["another", "history"])
        log, own = list(two.export_log("acme")), two.checkpoint("acme")
        assert verify_log(log, one.vkey, checkpoint=own)
        assert (
            verify_log(log, one.vkey, checkpoint=own, since=one.checkpoint("acme")).rule
            == "history"
        )


def test_only_the_given_key_is_trusted(store, leaves):
    other = str(VerifierKey.of(Key.generate()))
    assert verify_log(leaves, other).rule == "genesis"
    assert verify_log(leaves, other, checkpoint=store.checkpoint("globex")).rule == "checkpoint"
    with pytest.raises(InputError, match="key"):
        verify_log(leaves, store.vkey[:-2])
