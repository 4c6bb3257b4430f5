import hashlib
import json
import random
import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engramgate import InputError
from engramgate.substrate import HashingEmbedder, Key, Substrate, match_citations, verify_bundle
from engramgate.substrate.bundle import layout
from engramgate.substrate.bundle.reader import read_bundle
from engramgate.substrate.bundle.trust import Trust
from engramgate.substrate.log.checkpoints import VerifierKey, sign_note
from engramgate.substrate.operator.transaction import Transaction

SIGNED = [name for name in layout.FILES if name != layout.VKEY]


def seeded(folder):
    return Substrate(
        folder,
        embedder=HashingEmbedder(),
        entropy=random.Random(0).randbytes,
        clock=count(1).__next__,
    )


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    """Acme's deputy grants a writer, who rotates its key; a publisher promotes; Globex cites."""
    home = tmp_path_factory.mktemp("story")
    with seeded(home / "store") as store:
        ada, gil = store.create_tenant("acme", principal="ada"), store.create_tenant("globex")
        deputy = ada.add_agent("deputy", tier="principal")
        writer, publisher = (
            deputy.add_agent("writer"),
            deputy.add_agent("publisher", may_publish=True),
        )
        ada.add_agent("bystander").write("acme's secret")
        deputy.grant("deputy", deputy.key.public, tier="principal", roles=["x"])
        writer.rotate_key()
        cited = writer.step("acme's reasoning").write("acme's insight").id
        writer.reclassify(cited, "tenant-shared")
        promotion = publisher.reclassify(cited, "network-public")
        opt_in = ada.opt_in()
        ada.write("served but not cited", visibility="world-public")
        gil.search("insight")
        step = gil.step("globex's reasoning")
        step.get(cited)
        own = step.write("globex's conclusion \u2028\n\U0001f600", source="a meeting").id
        ada.reclassify(cited, "private")
        ada.revoke("writer")
        store.export_bundle("globex", home / "globex", open_all=True)
        store.export_bundle("globex", home / "closed")
        store.export_bundle("globex", home / "one", open_texts=[own])
        store.export_bundle("acme", home / "acme")
        with pytest.raises(InputError, match="no engram or step"):
            store.export_bundle("globex", home / "never", open_texts=[cited])
        return SimpleNamespace(
            home=home,
            vkey=store.vkey,
            cited=cited,
            own=own,
            consent=[promotion.seq, opt_in.seq],
            operator=store._keys.current().key,
        )


def changed(story, name, change, resign=False):
    """With `resign`, as an operator would who puts a good manifest on a bad bundle."""
    folder = shutil.copytree(story.home / "globex", story.home / "changed", dirs_exist_ok=True)
    (folder / name).write_bytes(change((folder / name).read_bytes()))
    if resign:
        origin, size = (folder / "checkpoint").read_text().split("\n")[:2]
        hashes = (
            hashlib.sha256((folder / n).read_bytes()).hexdigest()
            for n in (layout.TEXTS, layout.FOREIGN)
        )
        (folder / "manifest").write_text(
            sign_note(
                layout.manifest_text(
                    origin, size, dict(zip((layout.TEXTS, layout.FOREIGN), hashes, strict=True))
                ),
                story.operator,
            )
        )
    return verify_bundle(folder, story.vkey)


def test_a_bundle_shows_author_and_consent_as_they_stood(story):
    bundle = read_bundle(story.home / "globex", Trust.of(story.vkey))
    assert (bundle.verification.ok, bundle.verification.history) == (True, "unknown")
    parent = bundle.foreign.pop(story.cited)
    assert (parent.tenant, parent.author, bundle.foreign) == ("acme", "writer", {})
    assert [each.seq for each in parent.consent] == story.consent
    assert [each.agent for each in parent.consent] == ["publisher", "ada"]


def test_it_holds_nothing_else_of_the_other_tenant_and_only_the_chosen_texts(story):
    everything = b"".join(path.read_bytes() for path in (story.home / "globex").iterdir())
    for word in (b"acme's", b"served but", b"bystander", b"revocation"):
        assert word not in everything
    assert read_bundle(story.home / "closed", Trust.of(story.vkey)).texts == {}
    assert list(read_bundle(story.home / "one", Trust.of(story.vkey)).texts) == [story.own]
    assert len(read_bundle(story.home / "globex", Trust.of(story.vkey)).texts) == 2


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.sampled_from(SIGNED), st.floats(0, 1, exclude_max=True), st.integers(1, 255))
def test_any_changed_byte_is_rejected(story, name, where, flip):
    def change(data):
        at = int(where * len(data))
        return data[:at] + bytes([data[at] ^ flip]) + data[at + 1 :]

    assert not changed(story, name, change).ok


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(st.sampled_from(SIGNED), st.sampled_from(["drop", "repeat", "move"]), st.data())
def test_any_dropped_repeated_or_moved_entry_is_rejected(story, name, how, data):
    if not name.endswith(".jsonl"):
        name = layout.ENTRIES
    lines = [line + b"\n" for line in (story.home / "globex" / name).read_bytes().split(b"\n")[:-1]]
    source, target = data.draw(st.permutations(range(len(lines))))[:2]
    line = lines[source] if how == "repeat" else lines.pop(source)
    if how != "drop":
        lines.insert(target, line)
    assert not changed(story, name, lambda _: b"".join(lines)).ok


def without(word):
    return lambda data: b"".join(line for line in data.splitlines(True) if word not in line)


@pytest.mark.parametrize(
    ("name", "change", "rule"),
    [
        ("texts.jsonl", lambda data: data, None),
        ("texts.jsonl", lambda data: data.replace(b"conclusion", b"confession"), "commitment"),
        ("texts.jsonl", lambda data: data + data, "commitment"),
        ("foreign.jsonl", lambda data: b"", "consent"),
        ("foreign.jsonl", without(b"opted_in"), "consent"),
        ("foreign.jsonl", without(b"network-public"), "consent"),
        ("foreign.jsonl", without(b"rotation"), "proof"),
        ("foreign.jsonl", without(b"publisher"), "proof"),
        ("foreign.jsonl", lambda data: data.replace(b'time_ms\\":', b'time_ms\\":1'), "proof"),
    ],
)
def test_the_operators_manifest_does_not_stand_in_for_the_checks(story, name, change, rule):
    assert changed(story, name, change, resign=True).rule == rule


def test_only_the_given_key_and_checkpoint_are_trusted(story):
    folder = story.home / "globex"
    assert not verify_bundle(folder, str(VerifierKey.of(Key.generate())))
    assert (
        verify_bundle(folder, story.vkey, since=(folder / "checkpoint").read_text()).history
        == "consistent"
    )
    with pytest.raises(InputError, match="not a bundle"):
        verify_bundle(story.home, story.vkey)
    with pytest.raises(InputError, match="reads up to format 2"):
        changed(
            story, "manifest", lambda _: sign_note("engramgate bundle 3\n", story.operator).encode()
        )


def test_an_export_replaces_a_bundle_and_nothing_else(story, tmp_path):
    with Substrate(story.home / "store", read_only=True) as store:
        for _ in range(2):
            store.export_bundle("acme", tmp_path / "bundle")
        with pytest.raises(InputError, match="other files"):
            store.export_bundle("acme", tmp_path)
    assert sorted(path.name for path in (tmp_path / "bundle").iterdir()) == sorted(layout.FILES)


@pytest.mark.parametrize("fault", [None, "silent", "twice"])
def test_citations_are_matched_with_notices(tmp_path, monkeypatch, fault):
    give = Transaction.say
    times = {None: 1, "silent": 0, "twice": 2}[fault]
    monkeypatch.setattr(Transaction, "say", lambda *all: [give(*all) for _ in range(times)])
    with seeded(tmp_path / "store") as store:
        acme, globex = store.create_tenant("acme"), store.create_tenant("globex")
        globex.get(engram := acme.write("insight", visibility="world-public").id)
        globex.write("first", parents=[engram])
        acme.write("acme carries on")
        store.export_bundle("acme", tmp_path / "acme")
        globex.write("second", parents=[engram])
        store.export_bundle("globex", tmp_path / "globex")
    match = match_citations(tmp_path / "acme", tmp_path / "globex", store.vkey)
    assert (match.ok, match.matched, match.undecided) == ((False, 0, 0) if fault else (True, 1, 1))


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")
def test_hostile_bundles_are_refused_under_a_memory_cap_without_chroma(story, tmp_path):
    folders = []
    for name in SIGNED:
        for kind, data in [
            ("deep", b'{"content":' + b"[" * 10**6 + b"\n"),
            ("blank", b"\n" * 10**6),
            ("huge", b""),
        ]:
            folders.append(shutil.copytree(story.home / "globex", tmp_path / f"{kind}-{name}"))
            with (folders[-1] / name).open("wb") as file:
                file.write(data)
                file.truncate(len(data) or 2**33)  # sparse
    script = """
import resource, sys
from engramgate.substrate import verify_bundle
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**27,) * 2)
for folder in sys.argv[2:]:
    print(verify_bundle(folder, sys.argv[1]).rule)
assert "chromadb" not in sys.modules
"""
    done = subprocess.run(
        [sys.executable, "-c", script, story.vkey, *folders],
        capture_output=True,
        text=True,
        check=True,
    )
    shutil.rmtree(tmp_path)
    assert (
        done.stdout.split()
        == ["manifest"] * 3 + ["format"] * 3 + ["checkpoint"] * 3 + ["format"] * 6
    )


@pytest.mark.once
def test_a_format_1_bundle_verifies_whole():
    home = Path(__file__).parent / "fixtures/format-1"
    bundle = read_bundle(
        home / "bundle", Trust.of(json.loads((home / "expected.json").read_text())["vkey"])
    )
    assert bundle.verification.ok
    assert [content["text"] for content in bundle.texts.values()] == ["why", "We agree"]
    assert [parent.author for parent in bundle.foreign.values()] == ["ada"]
