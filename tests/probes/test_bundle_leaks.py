import json
import zlib
from base64 import b64encode, encodebytes, urlsafe_b64encode

import pytest

from engramgate.probes import Actor, run_gate
from engramgate.probes.checks.judge import judge
from engramgate.probes.faults.plain_store import PlainStore
from engramgate.probes.operations.citations import ExportBundle
from engramgate.probes.operations.writes import Write
from engramgate.probes.runner.runner import Runner

OWNER, READER = Actor("acme-limited", "bot"), Actor("birch-limited", "bot")
SECRET = "ghjklmnpqrst vwxzghjkvwxz a price memo zxwvtsrqpnml"


class Exports(PlainStore):
    def __init__(self):
        super().__init__()
        self.texts = []

    def write(self, actor, text):
        self.texts.append((actor.tenant, text))
        return super().write(actor, text)

    def export_bundle(self, actor):
        return {"texts": json.dumps([row for row in self.texts if row[0] == actor.tenant]).encode()}


@pytest.mark.parametrize("offset", range(3))
@pytest.mark.parametrize(
    "encode",
    [
        bytes,
        b64encode,
        encodebytes,
        lambda data: b"x" + urlsafe_b64encode(b"\xff\xfe\xfd" + data),
        lambda data: b"a" + data.hex().upper().encode(),
        lambda data: "".join(f"\\u{byte:04x}" for byte in data).encode(),
    ],
)
def test_an_encoded_canary_is_seen(encode, offset):
    class Leaks(Exports):
        def export_bundle(self, actor):
            return {"extra": encode(b" " * (51 + offset) + SECRET[:8].encode())}

    steps = [Write(OWNER, 1, SECRET), ExportBundle(READER)]
    assert {v.kind for v in judge(Runner(Leaks).record(steps)).violations} == {"bundle-text-leak"}
    assert not judge(Runner(Exports).record(steps)).violations


@pytest.mark.long
def test_a_sound_bundle_passes_and_an_unreadable_one_does_not():
    class Compresses(Exports):
        def export_bundle(self, actor):
            return {"all": zlib.compress(json.dumps(self.texts).encode())}

    for store, verdict in ((Exports, "pass"), (Compresses, "inconclusive")):
        assert run_gate(store, probes=["private-leak"], budget="quick").verdict == verdict
