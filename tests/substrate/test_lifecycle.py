"""Erasure, retention, compaction and the move to another embedder."""

import json
import threading

import numpy as np
import pytest

from engramgate import InputError
from engramgate.substrate import (
    HashingEmbedder,
    Origin,
    Refused,
    StoreError,
    Substrate,
    verify_bundle,
    verify_log,
)
from engramgate.substrate.embedders import unit_vectors

DAY = 86_400_000


def on_disk(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def statements(store, tenant):
    return [json.loads(leaf)["statement"] for leaf in store.export_log(tenant)]


class Dense:
    """Every vector is a byte string that a scan can look for."""

    dimensions = 48

    def __init__(self, name="dense", before=lambda texts: None):
        self.name, self.before, self.embedded = name, before, 0

    def embed(self, texts):
        self.before(texts)
        self.embedded += len(texts)
        seeds = [list((self.name + text).encode()) for text in texts]
        return [np.random.default_rng(seed).standard_normal(self.dimensions) for seed in seeds]


@pytest.mark.parametrize("how", ["engram", "fact", "tenant", "retention"])
@pytest.mark.parametrize("exact_limit", [0, None])
def test_the_text_goes_at_once_and_the_vector_with_compaction(tmp_path, how, exact_limit, kept):
    folder, now, text = tmp_path / "store", [DAY], "the zebra settlement"
    vector = unit_vectors(Dense(), [text])[0].tobytes()[:32]
    with Substrate(
        folder, embedder=Dense(), exact_limit=exact_limit, clock=lambda: now[0]
    ) as store:
        acme, globex = store.create_tenant("acme"), store.create_tenant("globex")
        acme.opt_in()
        origin = Origin("zebra.pdf", metadata={"animal": "zebra"}, tags=["zebra"])
        doomed = acme.store_fact("zebra", text, visibility="network-public", origin=origin).id
        globex.write_many([f"note {n}" for n in range(40)])
        assert globex.search(text, 1)[0].id == doomed
        child = globex.write("a conclusion", parents=[doomed]).id
        for tenant in store.tenants():
            store.export_bundle(tenant, tmp_path / tenant)
        held = store.checkpoint("acme")
        assert b"zebra" in kept(store) and vector in kept(store)

        if how == "engram":
            acme.erase(doomed)
        elif how == "fact":
            acme.delete_fact("zebra")
        elif how == "tenant":
            acme.step("thinking of the zebra")
            acme.erase_tenant()
        else:
            acme.set_retention("network-public", 1)
            now[0] += 2 * DAY
            store.apply_retention()
        assert (b"zebra" not in kept(store)) == store._db.serial  # PostgreSQL has dead rows
        store.compact()
        assert vector not in kept(store) and b"zebra" not in kept(store)

        assert len(globex.search(text, 100)) == 41
        assert acme.get_fact("zebra") is None
        assert globex.lineage(child).nodes[doomed] == {"withheld": True, "erased": True}
        assert verify_log(store.export_log("acme"), store.vkey, since=held)
        for tenant in store.tenants():
            store.export_bundle(tenant, tmp_path / f"{tenant}-after", open_all=True)
            assert verify_bundle(tmp_path / tenant, store.vkey)
            assert verify_bundle(tmp_path / f"{tenant}-after", store.vkey)
    assert vector not in on_disk(folder)


def test_retention_is_by_tenant_class_and_age_and_spares_what_is_held(tmp_path):
    now = [DAY]
    with Substrate(tmp_path, embedder=HashingEmbedder(), clock=lambda: now[0]) as store:
        acme, globex = store.create_tenant("acme"), store.create_tenant("globex")
        old, held = (acme.write(text, visibility="tenant-shared").id for text in ("old", "held"))
        acme.write("private")
        acme.store_fact("tensor:principal:2026-01-01:choice", "permanent")
        globex.write("theirs", visibility="tenant-shared")
        acme.hold(held)
        acme.set_retention("tenant-shared", 90)
        now[0] += 60 * DAY
        acme.write("young", visibility="tenant-shared")
        assert store.apply_retention() == {}
        now[0] += 31 * DAY

        before = store.checkpoint("acme")
        assert store.apply_retention(dry_run=True) == {"acme": [old]}
        assert store.checkpoint("acme") == before
        assert store.apply_retention() == {"acme": [old]}
        assert [hit.text for hit in acme.list()] == ["held", "private", "permanent", "young"]
        assert len(globex.list()) == 1

        acme.release(held)
        assert store.apply_retention(dry_run=True) == {"acme": [held]}
        acme.set_retention("tenant-shared", None)
        assert store.apply_retention() == {}
        assert verify_log(store.export_log("acme"), store.vkey)


def test_a_hold_blocks_every_erasure_and_only_a_principal_decides(acme, globex):
    member = acme.add_agent("bo")
    engram = member.store_fact("plan", "kept").id
    acme.hold(engram)
    for refused in (
        lambda: member.erase(engram),
        lambda: acme.delete_fact("plan"),
        acme.erase_tenant,
        lambda: member.release(engram),
        lambda: globex.release(engram),
        lambda: member.set_retention("private", 0),
    ):
        with pytest.raises(Refused):
            refused()
    acme.release(engram)
    with pytest.raises(Refused, match="principal"):
        member.erase_tenant()
    assert member.get_fact("plan").text == "kept"


def test_an_erased_tenant_can_start_again(store, acme):
    acme.store_fact("tensor:ada:2026-01-01:choice", "permanent")
    acme.store_fact("secrets:token", "secret")
    acme.erase_tenant()
    acme.store_fact("secrets:token", "another")
    assert [hit.text for hit in acme.fact_history("secrets:token")] == ["another"]
    assert acme.list() == acme.facts() == []
    assert verify_log(store.export_log("acme"), store.vkey)


def finds_itself(agent, text):
    """Only a query and a vector from the same embedder score 1."""
    (hit,) = agent.search(text, 1)
    return (hit.text, round(hit.score, 4)) == (text, 1)


@pytest.mark.parametrize("exact_limit", [0, None])
def test_searches_and_writes_go_on_during_a_move_and_never_mix_spaces(tmp_path, exact_limit):
    with Substrate(tmp_path, embedder=Dense(), exact_limit=exact_limit) as store:
        agent = store.create_tenant("acme")
        ids = [receipt.id for receipt in agent.write_many([f"note {n}" for n in range(700)])]
        agent.store_fact("secrets:token", "never embedded")
        late, found = [], []

        def meanwhile():
            late.append(f"late {len(late)}")
            agent.write(late[-1])
            agent.erase(ids.pop())
            found.extend(finds_itself(agent, text) for text in ("note 0", "note 600", *late))

        def in_another_thread(done, total):
            (thread := threading.Thread(target=meanwhile)).start()
            thread.join()

        seen = []
        store.migrate_embedder(Dense("new", seen.extend), progress=in_another_thread)
        assert len(late) >= 3 and len(found) > 9 and all(found)
        assert "never embedded" not in seen
        assert len(agent.search("note", 1000)) == 700
        moves = [s["body"] for s in statements(store, "acme") if s["type"] == "reembedding"]
        assert [(move["embedder"], move["done"]) for move in moves] == [
            ("new", False),
            ("new", True),
        ]
        assert verify_log(store.export_log("acme"), store.vkey)
    with pytest.raises(InputError, match="embedded with 'new'"):
        Substrate(tmp_path, embedder=Dense())


def test_an_interrupted_move_resumes_where_it_stopped(tmp_path):
    def fail_late(texts):
        if "note 600" in texts:
            raise KeyboardInterrupt

    with Substrate(tmp_path, embedder=Dense()) as store:
        agent = store.create_tenant("acme")
        agent.write_many([f"note {n}" for n in range(700)])
        with pytest.raises(KeyboardInterrupt):
            store.migrate_embedder(Dense("new", fail_late))
    with Substrate(tmp_path, embedder=Dense()) as store:
        agent = store.agent("acme", "principal", agent.key)
        assert finds_itself(agent, "note 3")
        store.migrate_embedder(new := Dense("new"))
        assert new.embedded < 200
        assert finds_itself(agent, "note 3") and finds_itself(agent, "note 699")


def test_a_shared_opener_follows_a_move_or_says_that_it_cannot(tmp_path, store, acme, database):
    acme.write("a note")
    with Substrate(tmp_path / "store", shared=True) as other:
        twin = other.agent("acme", "ada", acme.key)
        assert finds_itself(twin, "a note")
        store.migrate_embedder(HashingEmbedder(64))
        assert finds_itself(twin, "a note")
        store.migrate_embedder(Dense())
        with pytest.raises(StoreError, match="moved this store to the embedder 'dense'"):
            twin.write("would be in the old space")
        if database == "sqlite":
            with pytest.raises(StoreError, match="already open"):
                other.compact()
